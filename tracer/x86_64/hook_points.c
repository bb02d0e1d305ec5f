/* Writes what a hook is told about each place where it runs. */
#include "image/source.h"
#include "tracer/control/outbox.h"
#include "tracer/details/hook_memory.h"

#include <cpuid.h>

#define CPUID_XSAVE_LEAF 0xd
#define XSAVE_LEAST_BYTES 576

/* Addresses are the target's. */
struct point_record {
    uint64_t state;
    run_addr function, module, file;
    uint32_t line;
    enum tripline_kind kind;
    run_addr address, counters;
    int64_t status;
    run_addr init, routine;
    uint64_t xsave_bytes;
};

_Static_assert(offsetof(struct point_record, counters) == offsetof(struct tripline_point, counters),
               "the header");
_Static_assert(offsetof(struct point_record, status) == POINT_STATUS &&
                   POINT_STATUS == sizeof(struct tripline_point),
               "point.h");
_Static_assert(offsetof(struct point_record, routine) == POINT_ROUTINE &&
                   sizeof(struct point_record) == POINT_BYTES,
               "point.h");
_Static_assert(sizeof(struct tripline_counters) <= TABLE_BYTES, "a table");

struct placing {
    struct space *space;
    const struct module *module;
    const struct plan *plan;
    run_addr start, texts_start;
    VEC(struct point_record) points;
    VEC(char) texts;
    struct map text_places; /* by hash */
};

/* 0 if the processor has no xsave. */
static uint64_t xsave_bytes(void)
{
    static uint64_t bytes; /* cpuid is slow in a virtual machine */
    unsigned size = 0, offset = 0, ecx = 0, edx = 0;
    if (bytes || !__get_cpuid(1, &size, &offset, &ecx, &edx) || !(ecx & bit_OSXSAVE))
        return bytes;
    bytes = XSAVE_LEAST_BYTES;
    for (unsigned part = 2; POINT_XSAVE_MASK >> part; part++)
        if ((POINT_XSAVE_MASK >> part & 1) &&
            __get_cpuid_count(CPUID_XSAVE_LEAF, part, &size, &offset, &ecx, &edx) && offset + size > bytes)
            bytes = offset + size;
    return bytes;
}

static run_addr text_at(struct placing *placing, const char *text)
{
    union map_value *known = map_put(&placing->text_places, hash_bytes(0, text, strlen(text)));
    if (!known->number) {
        known->number = placing->texts_start.value + placing->texts.count;
        do
            VEC_PUSH(&placing->texts, *text);
        while (*text++);
    }
    return RUN_ADDR(known->number);
}

static elf_addr first_return(const struct plan *plan)
{
    VEC_EACH (block, &plan->replica->chart.blocks)
        if (block->end == CHART_END_RETURN)
            return block->last;
    return plan->site->function->address;
}

static void describe(struct placing *placing, size_t index, struct point_record *point)
{
    const struct plan *plan = placing->plan;
    elf_addr at = index ? first_return(plan) : plan->site->function->address;
    point->kind = index ? TRIPLINE_EXIT : TRIPLINE_ENTRY;
    if (index >= FIRST_STATION_POINT) {
        const struct station *station = &plan->replica->stations.items[index - FIRST_STATION_POINT];
        at = plan->replica->chart.steps.items[station->step].at;
        point->kind = station->kind == POINT_LOOP ? TRIPLINE_LOOP : TRIPLINE_CALL;
    }
    struct source *source = placing->module->binary->source;
    struct source_place place =
        index ? source_of_address(source, at) : source_of_function(source, plan->site->function);
    point->file = text_at(placing, place.file ? place.file : "");
    point->line = place.line;
    point->address = elf_to_run(at, placing->module->bias);
}

/* Its offset among the tables, or UINT64_MAX. */
static uint64_t table_for(const struct placing *placing, uint32_t hook)
{
    struct hook_tables *tables = &placing->space->pool->hook_tables;
    const struct binary *binary = placing->module->binary;
    const struct site *site = placing->plan->site;
    union map_value *known = map_put(&tables->by_site, site_key(binary, site) * HOOKS_MAX + hook);
    if (!known->number && tables->owners.count < TABLES_MAX) {
        VEC_PUSH(
            &tables->owners,
            (struct hook_change){.binary = binary->serial, .hook = hook, .entry = site->function->address});
        known->number = tables->owners.count;
    }
    return known->number ? (known->number - 1) * TABLE_BYTES : UINT64_MAX;
}

static const char *add_points(struct placing *placing, const hook_vec *hooks, uint32_t index)
{
    const struct hook *hook = &hooks->items[index];
    struct image *image = placing->module->binary->image;
    run_addr memory = placing->space->journal.header.hooks.start,
             code = run_plus(memory, hook_offset(hooks, index));
    uint64_t table = table_for(placing, index);
    if (table == UINT64_MAX)
        return "too many hooked functions have run; name fewer";
    if (hook->uses_vectors && !xsave_bytes())
        return "the hook uses vector registers, and this processor cannot save them";
    AUTO_FREE char *name = image_function_name(image, placing->plan->site->function);
    struct point_record point = {
        .function = text_at(placing, name),
        .module = text_at(placing, image_name(image)),
        .counters = run_plus(memory, hook_offset(hooks, hooks->count) + POINTS_BYTES + table),
        .status = hook->init ? 0 : POINT_READY,
        .init = run_plus(code, hook->init),
        .xsave_bytes = hook->uses_vectors ? xsave_bytes() : 0};
    for (size_t i = 0; i < plan_point_count(placing->plan); i++) {
        describe(placing, i, &point);
        point.routine = run_plus(code, hook->routines[point.kind]);
        VEC_PUSH(&placing->points, point);
    }
    return NULL;
}

static const char *write_points(struct placing *placing)
{
    struct space *space = placing->space;
    const hook_vec *hooks = &space->controller->options->selection->hooks;
    uint64_t size = (uint64_t)__builtin_popcount(placing->plan->site->hooks) *
                    plan_point_count(placing->plan) * POINT_BYTES;
    placing->start =
        run_plus(space->journal.header.hooks.start, hook_offset(hooks, hooks->count) + space->points_used);
    placing->texts_start = run_plus(placing->start, size);
    for (uint32_t i = 0; i < hooks->count; i++) {
        const char *why = placing->plan->site->hooks >> i & 1 ? add_points(placing, hooks, i) : NULL;
        if (why)
            return why;
    }
    uint64_t used = (space->points_used + size + placing->texts.count + 63) / 64 * 64;
    if (used > POINTS_BYTES)
        return "too many hooked functions have run; name fewer";
    space->points_used = used;
    return memory_write(space->memory, placing->start, placing->points.items, size) &&
                   memory_write(space->memory, placing->texts_start, placing->texts.items,
                                placing->texts.count)
               ? NULL
               : "the hook's memory could not be written to";
}

static void placing_free(struct placing *placing)
{
    VEC_FREE(&placing->points);
    VEC_FREE(&placing->texts);
    map_free(&placing->text_places);
}

run_addr hooks_place(struct space *space, const struct module *module, const struct plan *plan)
{
    const struct site *site = plan->site;
    if (!site->hooks)
        return RUN_ADDR(0);
    if (!module->binary->source)
        module->binary->source = source_open(module->binary->image);
    CLEANUP(placing_free) struct placing placing = {.space = space, .module = module, .plan = plan};
    const char *why =
        site->function->is_go ? "a goroutine's stack is too small for a hook" : space->why_no_hooks;
    why = why ? why : write_points(&placing);
    if (why && journal_is_current(&space->journal))
        outbox_refusal(space->controller, module->binary,
                       (struct wanted_function){.entry = site->function->address, .hooks = site->hooks}, why);
    return why ? RUN_ADDR(0) : placing.start;
}
