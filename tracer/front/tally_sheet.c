#include "tracer/front/tally_sheet.h"

#include "store/writer_details.h"

/* That a block has code of a line. */
struct line_part {
    struct source_place place;
    uint32_t block;
    bool is_last; /* the block has no later line of that file */
};

struct tally_sheet {
    struct module *module;
    function_ref function;
    const struct chart *chart;
    struct chart_links links;
    chart_loop_vec loops;
    VEC(struct line_part) parts; /* by line, then block */
    const uint64_t *counts;
    VEC(uint64_t) written; /* each figure in turn */
    size_t next_figure;
};

static int compare_lines(const struct line_part *a, const struct line_part *b)
{
    if (a->place.line != b->place.line)
        return COMPARE(a->place.line, b->place.line);
    return a->place.file == b->place.file ? 0 : strcmp(a->place.file, b->place.file);
}

static int compare_parts(const void *left, const void *right)
{
    const struct line_part *a = left, *b = right;
    return compare_lines(a, b) ? compare_lines(a, b) : COMPARE(a->block, b->block);
}

/* Among the parts from `first` on, which are those of one block. */
static void mark_last_lines(struct tally_sheet *sheet, size_t first)
{
    for (size_t i = first; i < sheet->parts.count; i++) {
        struct line_part *part = &sheet->parts.items[i];
        for (size_t k = sheet->parts.count; part->is_last && k-- > first;) {
            struct source_place other = sheet->parts.items[k].place;
            part->is_last = other.line <= part->place.line || strcmp(other.file, part->place.file) != 0;
        }
    }
}

static void find_parts(struct tally_sheet *sheet, uint32_t index)
{
    const struct chart_block *block = &sheet->chart->blocks.items[index];
    struct line_part last = {.block = index};
    size_t first = sheet->parts.count;
    for (elf_addr at = block->start; at.value <= block->last.value;
         at = chart_next_address(sheet->module->image, at)) {
        struct line_part part = {source_of_address(module_source(sheet->module), at), index, true};
        if (part.place.file && part.place.line && (!last.place.file || compare_lines(&part, &last)))
            VEC_PUSH(&sheet->parts, last = part);
    }
    mark_last_lines(sheet, first);
}

struct tally_sheet *tally_sheet_new(struct module *module, function_ref function, const struct chart *chart)
{
    struct tally_sheet *sheet = NEW(struct tally_sheet);
    *sheet = (struct tally_sheet){
        .module = module, .function = function, .chart = chart, .links = chart_links_new(chart)};
    chart_find_loops(chart, &sheet->links, &sheet->loops);
    for (uint32_t block = 0; block < chart->blocks.count; block++)
        find_parts(sheet, block);
    VEC_SORT(&sheet->parts, compare_parts);
    return sheet;
}

void tally_sheet_free(struct tally_sheet *sheet)
{
    if (!sheet)
        return;
    chart_links_free(&sheet->links);
    chart_loops_free(&sheet->loops);
    VEC_FREE(&sheet->parts);
    VEC_FREE(&sheet->written);
    free(sheet);
}

static bool is_news(struct tally_sheet *sheet, uint64_t figure)
{
    if (sheet->next_figure == sheet->written.count)
        VEC_PUSH(&sheet->written, ~figure);
    uint64_t *written = &sheet->written.items[sheet->next_figure++];
    bool differs = *written != figure;
    *written = figure;
    return differs;
}

static struct code_place place_of(const struct tally_sheet *sheet, elf_addr address)
{
    struct source_place place = source_of_address(module_source(sheet->module), address);
    return (struct code_place){sheet->function, address, place.file, place.line};
}

static uint64_t sum_of(const struct tally_sheet *sheet, const uint32_t *edges, size_t count)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += sheet->counts[edges[i]];
    return sum;
}

static uint64_t count_block(const struct tally_sheet *sheet, uint32_t index)
{
    const uint32_t *first = sheet->links.first_in + index;
    return sum_of(sheet, sheet->links.in + first[0], first[1] - first[0]);
}

static void write_block(struct tally_sheet *sheet, uint32_t index)
{
    struct writer *writer = sheet->module->ledger->writer;
    const struct chart_block *block = &sheet->chart->blocks.items[index];
    uint64_t count = count_block(sheet, index);
    if (!is_news(sheet, count))
        return;
    writer_set_block(writer, place_of(sheet, block->start), block->size, block->step_count, count);
    if (block->end == CHART_END_CALL)
        writer_set_way(writer, place_of(sheet, block->last), WAY_CALL, ELF_ADDR(0), count);
}

static void write_way(struct tally_sheet *sheet, uint32_t index)
{
    static const enum way ways[] = {[CHART_TAKEN] = WAY_TAKEN,
                                    [CHART_NOT_TAKEN] = WAY_NOT_TAKEN,
                                    [CHART_RETURN] = WAY_RETURN,
                                    [CHART_CASE] = WAY_CASE};
    const struct chart_edge *edge = &sheet->chart->edges.items[index];
    const struct chart_block *blocks = sheet->chart->blocks.items;
    if (edge->from == CHART_OUTSIDE || edge->kind == CHART_ONWARD || edge->kind == CHART_LANDING ||
        blocks[edge->from].end == CHART_END_KERNEL || !is_news(sheet, sheet->counts[index]))
        return;
    writer_set_way(sheet->module->ledger->writer, place_of(sheet, blocks[edge->from].last), ways[edge->kind],
                   edge->to == CHART_OUTSIDE ? ELF_ADDR(0)
                                             : elf_plus(blocks[edge->to].start, edge->skips_prefix),
                   sheet->counts[index]);
}

static void write_loop(struct tally_sheet *sheet, const struct chart_loop *loop)
{
    uint64_t entries = sum_of(sheet, loop->entries.items, loop->entries.count);
    uint64_t trips = sum_of(sheet, loop->trips.items, loop->trips.count);
    if (!is_news(sheet, entries + trips))
        return;
    struct code_place head = place_of(sheet, sheet->chart->blocks.items[loop->test].last);
    head.address = sheet->chart->blocks.items[loop->head].start;
    writer_set_loop(sheet->module->ledger->writer, head, entries, trips);
}

/* A Go function starts again after it has grown its stack. */
static bool is_stack_check(const struct tally_sheet *sheet, const struct chart_loop *loop)
{
    const struct image_function *code =
        image_function_at(sheet->module->image, sheet->chart->blocks.items[loop->head].start);
    uint32_t latch = sheet->chart->edges.items[loop->trips.items[0]].from;
    return code && code->is_go && loop->head == sheet->chart->edges.items[0].to && latch &&
           sheet->chart->blocks.items[latch - 1].end == CHART_END_CALL;
}

/* A statement of several lines comes back to its first. So gcov counts a line by the blocks whose last line
 * it is, if there are any. Those may never have run, so a line counts at least as much as each other block.
 */
static uint64_t count_line(const struct tally_sheet *sheet, const struct line_part *start,
                           const struct line_part *end)
{
    bool ends_any = false;
    uint64_t most = 0;
    for (const struct line_part *part = start; part < end; part++) {
        uint64_t count = part->is_last ? 0 : count_block(sheet, part->block);
        most = count > most ? count : most;
        ends_any |= part->is_last;
    }
    AUTO_VEC chart_index_vec blocks = {0};
    for (const struct line_part *part = start; part < end; part++)
        if (part->is_last == ends_any && (part == start || part[-1].block != part->block))
            VEC_PUSH(&blocks, part->block);
    uint64_t count = chart_count_line(sheet->chart, &sheet->links, sheet->counts, blocks.items, blocks.count);
    return count > most ? count : most;
}

static void write_lines(struct tally_sheet *sheet)
{
    const struct line_part *start = sheet->parts.items;
    VEC_EACH (part, &sheet->parts) {
        if (part + 1 < sheet->parts.items + sheet->parts.count && compare_lines(part, part + 1) == 0)
            continue;
        uint64_t count = count_line(sheet, start, part + 1);
        if (is_news(sheet, count))
            writer_set_line(sheet->module->ledger->writer,
                            (struct code_place){.function = sheet->function,
                                                .file = part->place.file,
                                                .line = part->place.line},
                            count);
        start = part + 1;
    }
}

void tally_sheet_write(struct tally_sheet *sheet, const uint64_t *counts)
{
    sheet->counts = counts;
    sheet->next_figure = 0;
    for (uint32_t block = 0; block < sheet->chart->blocks.count; block++)
        write_block(sheet, block);
    for (uint32_t edge = 0; edge < sheet->chart->edges.count; edge++)
        write_way(sheet, edge);
    VEC_EACH (loop, &sheet->loops)
        if (!is_stack_check(sheet, loop))
            write_loop(sheet, loop);
    write_lines(sheet);
}
