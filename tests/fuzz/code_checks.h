/* What must hold of an image's flow and of its functions' graphs, whatever its bytes are. */
#pragma once

#include "image/chart_counts.h"
#include "image/x86_64/code.h"
#include "image/x86_64/prologue.h"
#include "tests/fuzz/fuzz.h"

static inline const uint8_t *check_instruction(const struct image *image, elf_addr at,
                                               struct x86_shape *shape)
{
    size_t available = 0;
    const uint8_t *code = image_bytes(image, at, &available);
    REQUIRE(code && x86_measure(code, available, shape));
    return code;
}

/* The patcher rewrites these jumps and overwrites this padding. */
static inline void check_flow(struct image *image)
{
    const struct flow *flow = image_flow(image);
    size_t count = 0, inside = 0;
    const struct flow_jump *jumps = flow_jumps_into(flow, ELF_ADDR(0), ELF_ADDR(UINT64_MAX), &count);
    for (size_t i = 0; i < count; i++) {
        struct x86_shape shape;
        const uint8_t *code = check_instruction(image, jumps[i].from, &shape);
        REQUIRE(shape.length == jumps[i].length && shape.offset_size == jumps[i].offset_size);
        REQUIRE(x86_target(code, &shape, jumps[i].from.value) == jumps[i].to.value);
        REQUIRE(!i || jumps[i - 1].to.value <= jumps[i].to.value);
    }
    const struct flow_padding *padding = flow_padding_in(flow, ELF_ADDR(0), ELF_ADDR(UINT64_MAX), &count);
    for (size_t i = 0; i < count; i++) {
        elf_addr end = elf_plus(padding[i].start, padding[i].size);
        REQUIRE(padding[i].size && (i + 1 == count || end.value <= padding[i + 1].start.value));
        REQUIRE(!flow_jumps_into(flow, padding[i].start, end, &inside));
        for (elf_addr at = padding[i].start; at.value < end.value; at.value++) {
            const struct image_function *function = image_function_at(image, at);
            REQUIRE(!function || function->address.value != at.value);
        }
    }
}

static inline void check_blocks(struct block_reader *reader, const struct image_function *function)
{
    AUTO_BLOCKS struct blocks blocks = blocks_read(reader, function);
    REQUIRE(!blocks.all.count || blocks.all.items[blocks.entry].start.value == function->address.value);
    VEC_EACH (block, &blocks.all) {
        REQUIRE(block->size && blocks_at(&blocks, block->start) == block);
        REQUIRE(block->is_in_loop || !block->heads_loop);
        for (uint32_t i = 0; i < block->successor_count; i++)
            REQUIRE(blocks.successors.items[block->first_successor + i] < blocks.all.count);
    }
    REQUIRE(blocks_loops(&blocks) <= blocks.all.count && blocks_complexity(&blocks) >= 1);
}

static inline void check_chart_counts(const struct chart *chart)
{
    CLEANUP(chart_links_free) struct chart_links links = chart_links_new(chart);
    CLEANUP(chart_loops_free) chart_loop_vec loops = {0};
    chart_find_loops(chart, &links, &loops);
    VEC_EACH (loop, &loops)
        REQUIRE(loop->trips.count && loop->head < chart->blocks.count && loop->test < chart->blocks.count);
    AUTO_FREE uint64_t *counts = alloc_zeroed(chart->edges.count, sizeof *counts);
    AUTO_FREE uint32_t *blocks = alloc_zeroed(chart->blocks.count, sizeof *blocks);
    for (size_t i = 0; i < chart->edges.count; i++)
        counts[i] = 1;
    for (uint32_t i = 0; i < chart->blocks.count; i++)
        blocks[i] = i;
    uint64_t total = chart_count_line(chart, &links, counts, blocks, chart->blocks.count);
    REQUIRE(total >= 1 && total <= chart->edges.count);
}

/* Only a block's last instruction may branch, and only to the start of a block. */
static inline void check_chart_steps(struct image *image, const struct chart *chart)
{
    VEC_EACH (step, &chart->steps) {
        struct x86_shape shape;
        const uint8_t *code = check_instruction(image, step->at, &shape);
        REQUIRE(shape.length == step->length);
        if (shape.kind != X86_PLAIN && shape.kind != X86_NOP)
            REQUIRE(chart->blocks.items[step->block].last.value == step->at.value);
        if (!shape.offset_size || x86_is_call(&shape))
            continue;
        uint64_t target = x86_target(code, &shape, step->at.value);
        uint32_t landing = chart_step_at(chart, ELF_ADDR(target));
        if (landing != CHART_OUTSIDE)
            REQUIRE(target - chart->blocks.items[chart->steps.items[landing].block].start.value <= 1);
    }
}

static inline void check_chart(struct image *image, struct block_reader *reader, const struct flow *flow,
                               const struct image_function *function)
{
    AUTO_CHART struct chart chart = {0};
    if (chart_read(reader, flow, function, &chart))
        return;
    REQUIRE(chart.blocks.items[chart.edges.items[0].to].start.value == function->address.value);
    VEC_EACH (edge, &chart.edges) {
        REQUIRE(edge->from == CHART_OUTSIDE || edge->from < chart.blocks.count);
        REQUIRE(edge->to == CHART_OUTSIDE || edge->to < chart.blocks.count);
        if (edge->kind == CHART_RETURN || (edge->kind == CHART_NOT_TAKEN && edge->to != CHART_OUTSIDE))
            REQUIRE(edge->to == edge->from + 1);
    }
    check_chart_steps(image, &chart);
    check_chart_counts(&chart);
}

static inline void check_graphs(struct image *image, struct transfers *transfers)
{
    struct block_reader *reader = block_reader_open(image, transfers);
    size_t count = 0;
    const struct image_function *functions = image_functions(image, &count);
    for (size_t i = 0; i < count; i++) {
        VEC_EACH (transfer, transfers_of(transfers, &functions[i]))
            REQUIRE(image_function_at(image, transfer->at) == &functions[i]);
        prologue_depth(image, &functions[i], &(uint64_t){0});
        check_blocks(reader, &functions[i]);
        check_chart(image, reader, image_flow(image), &functions[i]);
    }
    block_reader_close(reader);
}
