#include "tracer/front/filter.h"

static bool pattern_picks(const struct pattern *pattern, const struct filter_subject *subject)
{
    if (subject->function)
        return pattern_matches(pattern, subject->image, subject->function, 0);
    return (!pattern->module || pattern_matches_module(pattern, subject->path)) &&
           (!pattern->function || pattern_matches_name(pattern, subject->name));
}

bool filter_picks(const pattern_vec *filters, const struct filter_subject *subject)
{
    VEC_EACH (pattern, filters)
        if (!pattern->is_range && pattern_picks(pattern, subject))
            return true;
    return !filters->count;
}

bool filter_holds(const pattern_vec *filters, const char *path, elf_addr address, uint64_t size,
                  uint64_t bias)
{
    VEC_EACH (pattern, filters) {
        uint64_t start = pattern->module ? address.value : elf_to_run(address, bias).value;
        if (pattern->is_range && start >= pattern->low && start < pattern->high &&
            size <= pattern->high - start && (!pattern->module || pattern_matches_module(pattern, path)))
            return true;
    }
    return false;
}

bool filter_may_keep_in(const pattern_vec *filters, const char *path, run_addr address)
{
    VEC_EACH (pattern, filters)
        if (pattern_is_run_range(pattern) ? address.value >= pattern->low && address.value < pattern->high
                                          : pattern_matches_module(pattern, path))
            return true;
    return !filters->count;
}
