#include "tracer/front/details.h"

#include "base/clock.h"
#include "store/writer_details.h"
#include "tracer/front/tally_sheet.h"

#define OWN_DETAILS (DETAIL_BLOCKS | DETAIL_TIME)

struct detailed {
    struct module *module;
    struct function *function;
    elf_addr entry;
    uint8_t wanted;
    char *why_no_blocks, *why_untimed;
    struct chart chart; /* without steps; empty until it has been patched */
    uint64_t *counts;   /* by edge */
    uint64_t lost_calls;
    struct tally_sheet *sheet;
    bool has_changed, has_zeroes, has_durations;
};

static struct detailed *detailed_at(struct details *details, struct catalog *catalog, uint32_t binary,
                                    elf_addr entry)
{
    struct module *module = catalog_binary(catalog, binary);
    struct function *function = module_function(module, entry);
    union map_value *known = map_put(&details->by_function, (uintptr_t)function);
    if (!known->pointer) {
        known->pointer =
            alloc_copy(&(struct detailed){.module = module, .function = function, .entry = entry},
                       sizeof(struct detailed));
        VEC_PUSH(&details->functions, known->pointer);
    }
    struct detailed *detailed = known->pointer;
    detailed->has_changed = true;
    return detailed;
}

static void hear_wanted(struct details *details, struct catalog *catalog,
                        const struct message_wanted *message)
{
    for (uint32_t i = 0; i < message->count; i++)
        if (message->functions[i].details & OWN_DETAILS)
            detailed_at(details, catalog, message->binary, message->functions[i].entry)->wanted |=
                message->functions[i].details;
}

static void refuse(char **reason, const char *why)
{
    if (!*reason)
        *reason = text_copy(why);
}

static void hear_refusal(struct details *details, struct catalog *catalog,
                         const struct message_no_details *message)
{
    struct detailed *detailed = detailed_at(details, catalog, message->binary, message->function.entry);
    if (message->function.details & DETAIL_BLOCKS)
        refuse(&detailed->why_no_blocks, message->why);
    if (message->function.details & DETAIL_TIME)
        refuse(&detailed->why_untimed, message->why);
}

/* Two copies of one file are one module here, and have the same chart. */
static void hear_chart(struct details *details, struct catalog *catalog, const struct message_chart *message)
{
    struct detailed *detailed = detailed_at(details, catalog, message->binary, message->entry);
    if (detailed->counts)
        return;
    const struct chart_edge *edges = (const struct chart_edge *)(message->blocks + message->block_count);
    for (uint32_t i = 0; i < message->block_count; i++)
        VEC_PUSH(&detailed->chart.blocks, message->blocks[i]);
    for (uint32_t i = 0; i < message->edge_count; i++)
        VEC_PUSH(&detailed->chart.edges, edges[i]);
    detailed->counts = alloc_zeroed(message->edge_count, sizeof *detailed->counts);
}

static void hear_passages(struct details *details, struct catalog *catalog,
                          const struct message_passages *message)
{
    for (const struct passage_change *change = message->changes; change < message->changes + message->count;
         change++) {
        struct detailed *detailed = detailed_at(details, catalog, change->binary, change->entry);
        if (!is_possible_change((int64_t)change->count))
            refuse(&detailed->why_no_blocks, WHY_SCRIBBLED);
        else if (change->edge < detailed->chart.edges.count)
            detailed->counts[change->edge] += change->count;
    }
}

static void hear_durations(struct details *details, struct catalog *catalog,
                           const struct message_durations *message)
{
    for (const struct duration_change *change = message->changes; change < message->changes + message->count;
         change++) {
        struct detailed *detailed = detailed_at(details, catalog, change->binary, change->entry);
        detailed->has_durations |= !change->is_lost;
        if (!is_possible_change((int64_t)change->calls))
            refuse(&detailed->why_untimed, WHY_SCRIBBLED);
        else if (change->is_lost)
            detailed->lost_calls += change->calls;
        else
            writer_add_duration(catalog->ledger->writer,
                                &(struct duration_row){function_row(detailed->function), change->low_ns,
                                                       change->high_ns, change->calls, change->total_ns,
                                                       change->max_ns});
    }
}

void details_hear(struct details *details, struct catalog *catalog, const struct message *message)
{
    const void *body = message;
    if (message->type == MESSAGE_WANTED)
        hear_wanted(details, catalog, body);
    else if (message->type == MESSAGE_NO_DETAILS)
        hear_refusal(details, catalog, body);
    else if (message->type == MESSAGE_CHART)
        hear_chart(details, catalog, body);
    else if (message->type == MESSAGE_PASSAGES)
        hear_passages(details, catalog, body);
    else
        hear_durations(details, catalog, body);
}

static bool wants_blocks(const struct detailed *detailed)
{
    return (detailed->wanted & DETAIL_BLOCKS) && !detailed->why_no_blocks && detailed->module->image;
}

static uint64_t count_tail_calls(const struct detailed *detailed)
{
    uint64_t calls = 0;
    for (size_t i = 0; detailed->counts && i < detailed->chart.edges.count; i++)
        if (detailed->chart.edges.items[i].to == CHART_OUTSIDE)
            calls += detailed->counts[i];
    return calls;
}

bool details_saw_tail_jump(const struct details *details, const struct function *function)
{
    const struct detailed *detailed = map_pointer(&details->by_function, (uintptr_t)function);
    return detailed && count_tail_calls(detailed);
}

static void write_counts(struct detailed *detailed)
{
    struct writer *writer = detailed->module->ledger->writer;
    struct detail_row row = {.function = function_row(detailed->function),
                             .has_blocks = detailed->wanted & DETAIL_BLOCKS,
                             .is_timed = detailed->wanted & DETAIL_TIME,
                             .why_no_blocks = detailed->why_no_blocks,
                             .why_untimed = detailed->why_untimed,
                             .lost_calls = detailed->lost_calls,
                             .tail_calls = count_tail_calls(detailed)};
    writer_set_detail(writer, &row);
    if (!detailed->counts || !wants_blocks(detailed))
        return;
    if (!detailed->sheet && detailed->has_zeroes)
        writer_forget_blocks(writer, row.function);
    if (!detailed->sheet)
        detailed->sheet = tally_sheet_new(detailed->module, row.function, &detailed->chart);
    if (detailed->counts[0])
        function_keep_code(detailed->function, KEEP_SURELY);
    tally_sheet_write(detailed->sheet, detailed->counts);
}

/* Without source lines, they would only take room. */
static void write_zeroes(struct detailed *detailed)
{
    struct module *module = detailed->module;
    if (detailed->counts || !wants_blocks(detailed) ||
        !source_of_address(module_source(module), detailed->entry).file)
        return;
    const struct image_function *code = image_function_at(module->image, detailed->entry);
    AUTO_CHART struct chart chart = {0};
    if (!code || chart_read(module_blocks(module), NULL, code, &chart))
        return;
    AUTO_FREE uint64_t *zeroes = alloc_zeroed(chart.edges.count, sizeof *zeroes);
    struct tally_sheet *sheet = tally_sheet_new(module, function_row(detailed->function), &chart);
    tally_sheet_write(sheet, zeroes);
    tally_sheet_free(sheet);
    detailed->has_zeroes = true;
}

void details_write(struct details *details, uint64_t deadline_ns)
{
    VEC_EACH (item, &details->functions) {
        struct detailed *detailed = *item;
        uint64_t calls = (uint64_t)function_calls(detailed->function);
        if (detailed->counts && detailed->counts[0] != calls) {
            detailed->counts[0] = calls;
            detailed->has_changed = true;
        }
        /* A function that has only probes or hooks may have a chart too. */
        if (detailed->has_changed && detailed->wanted)
            write_counts(detailed);
        detailed->has_changed = false;
    }
    for (; details->described < details->functions.count && clock_now_ns() < deadline_ns;
         details->described++)
        write_zeroes(details->functions.items[details->described]);
}

struct detail_totals details_total(const struct details *details, enum detail kind)
{
    struct detail_totals totals = {0};
    VEC_EACH (item, &details->functions) {
        const struct detailed *detailed = *item;
        if (!(detailed->wanted & kind))
            continue;
        totals.named++;
        if (function_is_counted(detailed->function) && function_calls(detailed->function) <= 0)
            continue;
        totals.called++;
        if ((kind == DETAIL_BLOCKS ? detailed->why_no_blocks : detailed->why_untimed) ||
            !function_is_counted(detailed->function))
            totals.refused++;
        else if (kind == DETAIL_TIME && !detailed->has_durations && count_tail_calls(detailed))
            totals.jumpers++;
    }
    return totals;
}

void details_free(struct details *details)
{
    VEC_EACH (item, &details->functions) {
        struct detailed *detailed = *item;
        tally_sheet_free(detailed->sheet);
        chart_free(&detailed->chart);
        free(detailed->counts);
        free(detailed->why_no_blocks);
        free(detailed->why_untimed);
        free(detailed);
    }
    VEC_FREE(&details->functions);
    map_free(&details->by_function);
}
