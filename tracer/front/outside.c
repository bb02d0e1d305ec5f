/* Nothing stops a process at dlopen() until the kernel's filter has been told, so whatever may be unmapped
 * may hold a picked function a moment later. What stays is the program, the libraries that it needs, the
 * vdso, the break's heap and the first stack. Stubs and generated code are in none of these. */
#include "tracer/front/outside.h"

#include "base/clock.h"
#include "image/loading.h"
#include "tracer/front/data.h"
#include "tracer/front/filter.h"

#include <elf.h>

#define KERNEL_START (UINT64_C(1) << 63)
/* A patched function's islands are a short jump or two away, in bytes that seem to be another's. */
#define ISLAND_REACH 512
/* A breakpoint on data strikes one instruction late. */
#define INSTRUCTION_REACH 16
#define STAT_FLAGS 9
#define FLAG_EXITING 4

typedef VEC(struct resident) resident_vec;

void outside_free(struct outside *outside)
{
    VEC_FREE(&outside->rule.code);
    VEC_FREE(&outside->rule.data);
    VEC_FREE(&outside->residents);
}

static void add_run_ranges(const pattern_vec *filters, range_vec *ranges)
{
    VEC_EACH (pattern, filters)
        if (pattern_is_run_range(pattern))
            ranges_add(ranges, pattern->low, pattern->high);
}

static void add_shifted(range_vec *ranges, const range_vec *more, uint64_t bias)
{
    VEC_EACH (range, more)
        ranges_add(ranges, range->start + bias, range->end + bias);
}

static void subtract(range_vec *ranges, range_vec *kept)
{
    ranges_tidy(ranges);
    ranges_tidy(kept);
    ranges_subtract(ranges, kept);
}

/* While calls are counted, the kernel's time for a trap or a stub is charged to a function. */
static bool may_keep_kernel(const struct ledger *ledger)
{
    VEC_EACH (pattern, ledger->filters)
        if (pattern_is_run_range(pattern) ? pattern->high > KERNEL_START
                                          : pattern_matches_module(pattern, MODULE_KERNEL) ||
                                                pattern_matches_module(pattern, "[vsyscall]"))
            return true;
    return !ledger->filters->count || !ledger->why_no_counts;
}

void outside_everywhere(const struct ledger *ledger, struct outside *outside)
{
    if (!may_keep_kernel(ledger))
        ranges_add(&outside->rule.code, KERNEL_START, UINT64_MAX);
    if (!ledger->data_filters->count || data_filter_concerns(ledger->data_filters, NULL))
        return;
    AUTO_VEC range_vec kept = {0};
    add_run_ranges(ledger->data_filters, &kept);
    ranges_add(&outside->rule.data, 0, UINT64_MAX);
    subtract(&outside->rule.data, &kept);
}

static struct resident loaded_at(struct catalog *catalog, pid_t pid, const struct mapping *mapping)
{
    struct resident load = {0};
    if (!mapping || !mapping->executable)
        return load;
    AUTO_FREE char *path = text_format("%s%s", mapping->path, mapping->deleted ? " (deleted)" : "");
    const struct record_mapping as_record = {
        .start = mapping->start, .end = mapping->end, .file = mapping->file, .path = path};
    struct module *module = catalog_mapped(catalog, pid, &as_record, clock_now_ns());
    if (module && module->image && image_bias(module->image, mapping->start, mapping->offset, &load.bias))
        load.module = module;
    return load;
}

static bool is_same(const struct resident *a, const struct resident *b)
{
    return a->module == b->module && a->bias == b->bias;
}

static bool has_namesake(const resident_vec *loads, const struct resident *load)
{
    VEC_EACH (other, loads)
        if (!is_same(other, load) &&
            strcmp(image_soname(other->module->image), image_soname(load->module->image)) == 0)
            return true;
    return false;
}

static void add_resident(struct outside *outside, const struct resident *load)
{
    VEC_EACH (known, &outside->residents)
        if (is_same(known, load))
            return;
    if (load->module)
        VEC_PUSH(&outside->residents, *load);
}

static void find_residents(struct catalog *catalog, pid_t pid, const struct mappings *mappings,
                           struct outside *outside)
{
    struct resident program =
        loaded_at(catalog, pid, mappings_find(mappings, RUN_ADDR(proc_auxv(pid, AT_ENTRY))));
    if (!program.module)
        return;
    add_resident(outside, &program);
    AUTO_VEC resident_vec loads = {0};
    VEC_EACH (mapping, &mappings->all) {
        struct resident load = loaded_at(catalog, pid, mapping);
        if (strcmp(mapping->path, "[vdso]") == 0)
            add_resident(outside, &load);
        else if (load.module)
            VEC_PUSH(&loads, load);
    }
    for (size_t i = 0; i < outside->residents.count; i++)
        VEC_EACH (load, &loads)
            if (image_needs(outside->residents.items[i].module->image, load->module->image) &&
                !has_namesake(&loads, load))
                add_resident(outside, load);
}

struct picking {
    const struct resident *resident;
    range_vec *kept;
};

static void pick_part(void *context, const struct image_function *code, struct range part)
{
    const struct picking *picking = context;
    uint64_t bias = picking->resident->bias;
    struct function *function = module_function(picking->resident->module, code->address);
    if (function_is_picked(function)) {
        ranges_add(picking->kept, part.start + bias, part.end + bias);
        return;
    }
    /* No dropped sample will come to tell that its time is unknown. */
    function_keeps_sample(function, ELF_ADDR(part.start), bias);
    function_keeps_sample(function, ELF_ADDR(part.end - 1), bias);
}

static bool picks_gaps(const struct module *module)
{
    const pattern_vec *filters = module->ledger->filters;
    return filter_picks(filters, &(struct filter_subject){.path = module->path, .name = "[plt]"}) ||
           filter_picks(filters, &(struct filter_subject){.path = module->path, .name = "[unknown]"});
}

static void add_code(const struct resident *resident, range_vec *code, range_vec *kept)
{
    const struct module *module = resident->module;
    if (picks_gaps(module))
        return;
    AUTO_VEC range_vec segments = {0};
    image_segments(module->image, true, &segments);
    add_shifted(code, &segments, resident->bias);
    image_each_part(module->image, pick_part, &(struct picking){resident, kept});
    VEC_EACH (pattern, module->ledger->filters) {
        uint64_t room = UINT64_MAX - resident->bias;
        if (pattern->is_range && pattern->module && pattern_matches_module(pattern, module->path) &&
            pattern->low < room)
            ranges_add(kept, pattern->low + resident->bias,
                       (pattern->high < room ? pattern->high : room) + resident->bias);
    }
}

static void find_code(const struct ledger *ledger, struct outside *outside)
{
    AUTO_VEC range_vec kept = {0};
    add_run_ranges(ledger->filters, &kept);
    VEC_EACH (resident, &outside->residents)
        add_code(resident, &outside->rule.code, &kept);
    uint64_t reach = ledger->why_no_counts ? INSTRUCTION_REACH : ISLAND_REACH;
    VEC_EACH (range, &kept) {
        range->start = range->start > reach ? range->start - reach : 0;
        range->end = range->end < UINT64_MAX - reach ? range->end + reach : UINT64_MAX;
    }
    subtract(&outside->rule.code, &kept);
}

static void find_data(const struct ledger *ledger, const struct mappings *mappings, struct outside *outside)
{
    AUTO_VEC range_vec kept = {0};
    add_run_ranges(ledger->data_filters, &kept);
    VEC_EACH (resident, &outside->residents) {
        AUTO_VEC range_vec segments = {0};
        image_segments(resident->module->image, false, &segments);
        add_shifted(&outside->rule.data, &segments, resident->bias);
        add_shifted(&kept, data_picked_in(resident->module), resident->bias);
    }
    VEC_EACH (mapping, &mappings->all)
        if (strcmp(mapping->path, "[heap]") == 0 || strcmp(mapping->path, "[stack]") == 0)
            ranges_add(&outside->rule.data, mapping->start.value, mapping->end.value);
    subtract(&outside->rule.data, &kept);
}

/* It may have passed the tracepoint at which the sieve forgets it. */
static bool is_exiting(pid_t pid)
{
    AUTO_FREE char *stat = proc_read(pid, "stat", NULL);
    const char *flags = proc_stat_field(stat, STAT_FLAGS);
    return !flags || strtoull(flags, NULL, 10) & FLAG_EXITING;
}

void outside_of_process(struct catalog *catalog, pid_t pid, struct outside *outside)
{
    AUTO_MAPPINGS struct mappings mappings = {0};
    AUTO_ERROR struct error *error = mappings_read(pid, &mappings);
    if (error || is_exiting(pid))
        return;
    find_residents(catalog, pid, &mappings, outside);
    if (catalog->ledger->filters->count)
        find_code(catalog->ledger, outside);
    if (catalog->ledger->data_filters->count && outside->residents.count)
        find_data(catalog->ledger, &mappings, outside);
}

bool outside_is_upset_by(const struct outside *outside, const struct record_mapping *mapping)
{
    AUTO_FREE char *path = text_copy(mapping->path);
    mapping_strip_deleted(path);
    VEC_EACH (resident, &outside->residents) {
        /* The program's text may be moved to huge pages, and stays what it was. */
        if (strcmp(path, resident->module->path) == 0 ||
            (resident == outside->residents.items && !mapping->file.inode))
            continue;
        AUTO_VEC range_vec segments = {0};
        image_segments(resident->module->image, false, &segments);
        VEC_EACH (segment, &segments)
            if (segment->start + resident->bias < mapping->end.value &&
                mapping->start.value < segment->end + resident->bias)
                return true;
    }
    return false;
}
