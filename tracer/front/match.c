#include "tracer/front/match.h"

#include "tracer/front/data.h"

static bool range_overlaps(const struct pattern *pattern, run_addr start, run_addr end)
{
    return pattern->low < end.value && start.value < pattern->high;
}

static bool names_whole_module(const struct pattern *pattern, const char *path)
{
    return pattern->module && !pattern->function && pattern_matches_module(pattern, path);
}

static bool match_in_waiting(struct replay *replay, const struct timeline *timeline,
                             const struct pattern *pattern)
{
    VEC_EACH (happening, &timeline->waiting) {
        struct record record;
        if (!replay_as_mapping(replay, happening, &record))
            continue;
        if (!pattern_is_run_range(pattern))
            catalog_mapped(&replay->catalog, record.tid, &record.mapping, record.time_ns);
        else if (range_overlaps(pattern, record.mapping.start, record.mapping.end))
            return true;
    }
    return false;
}

static bool match_in_processes(const struct replay *replay, const struct pattern *pattern)
{
    MAP_EACH (entry, &replay->tasks.processes) {
        const struct process *process = entry->value.pointer;
        VEC_EACH (region, &process->layout.mappings)
            if (range_overlaps(pattern, region->start, region->end))
                return true;
    }
    return false;
}

bool match_in_files(struct replay *replay, const struct timeline *timeline, const struct pattern *pattern)
{
    if (match_in_waiting(replay, timeline, pattern) ||
        (pattern_is_run_range(pattern) && match_in_processes(replay, pattern)))
        return true;
    VEC_EACH (each, &replay->catalog.modules) {
        struct module *module = *each;
        if (module->image ? pattern_matches_image(pattern, module->image, module->bias)
                          : names_whole_module(pattern, module->path))
            return true;
    }
    return false;
}

bool match_in_data(struct replay *replay, const struct timeline *timeline, const struct pattern *pattern)
{
    if (pattern_is_run_range(pattern))
        return true; /* memory may be mapped there at any time */
    match_in_waiting(replay, timeline, pattern);
    VEC_EACH (module, &replay->catalog.modules)
        if (data_pattern_matches(pattern, *module))
            return true;
    return false;
}

bool match_in_usdts(struct replay *replay, const struct timeline *timeline, const struct probe *probe,
                    const char **why)
{
    match_in_waiting(replay, timeline, &probe->pattern);
    *why = NULL;
    VEC_EACH (module, &replay->catalog.modules) {
        if (!(*module)->image)
            continue;
        VEC_EACH (usdt, image_usdts((*module)->image))
            if (probe_names_usdt(probe, usdt) && !(*why = probe_why_unreadable(probe, usdt)))
                return true;
    }
    return *why != NULL;
}

static bool picks_symbol(const struct symbol *symbol, const void *context)
{
    const struct pattern *pattern = context;
    return pattern->is_range ? range_overlaps(pattern, symbol->start, symbol->end)
                             : pattern->function && pattern_matches_name(pattern, symbol->name);
}

static bool match_in_symbols(const struct symbols *symbols, const struct pattern *pattern)
{
    VEC_EACH (symbol, &symbols->all)
        if (picks_symbol(symbol, pattern))
            return true;
    return false;
}

bool match_elsewhere(struct replay *replay, const struct pattern *pattern, bool with_kernel)
{
    if (names_whole_module(pattern, MODULE_JIT) || names_whole_module(pattern, MODULE_ANONYMOUS))
        return true;
    MAP_EACH (entry, &replay->tasks.processes)
        if (pattern_matches_module(pattern, MODULE_JIT) &&
            perf_map_any(locator_perf_map(&replay->locator, entry->value.pointer), picks_symbol, pattern))
            return true;
    if (!with_kernel || !pattern_matches_module(pattern, MODULE_KERNEL))
        return false;
    return names_whole_module(pattern, MODULE_KERNEL) ||
           match_in_symbols(kernel_symbols(&replay->locator.kernel), pattern);
}
