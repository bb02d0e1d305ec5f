/* A function's control flow, cut so that it can be counted: once a block is entered, each of its instructions
 * runs exactly once, unless one faults. So a call ends a block, for it may come back twice or never. Unlike
 * blocks.h, a chart guesses nothing. It has every way into the code, or it is refused. */
#pragma once

#include "image/blocks.h"
#include "image/flow.h"

#define CHART_OUTSIDE UINT32_MAX

/* How a block ends. */
enum chart_end {
    CHART_END_ONWARD, /* by running or jumping on */
    CHART_END_BRANCH,
    CHART_END_CALL,
    CHART_END_KERNEL, /* a system call or a breakpoint */
    CHART_END_SWITCH, /* an indirect jump that may stay in the function */
    CHART_END_TAIL,   /* one that does not */
    CHART_END_RETURN,
    CHART_END_TRAP,
};

struct chart_block {
    elf_addr start, last; /* of its first and last instructions */
    uint32_t size;
    uint32_t first_step, step_count;
    enum chart_end end;
};

enum chart_edge_kind {
    CHART_ENTRY,
    CHART_ONWARD,
    CHART_TAKEN,
    CHART_NOT_TAKEN,
    CHART_RETURN,  /* from the call that ends the block before */
    CHART_CASE,    /* by an indirect jump, or any other way that is not listed here */
    CHART_LANDING, /* by an exception */
};

/* An edge to the outside is a tail jump. A case comes from outside unless exactly one jump leads there. */
struct chart_edge {
    uint32_t from, to;
    enum chart_edge_kind kind;
    bool skips_prefix; /* it lands just past the `lock` that begins the block */
    bool is_unlikely;  /* a return from a function that is known not to */
};

/* An instruction. */
struct chart_step {
    elf_addr at;
    uint8_t length;
    uint32_t block;
};

struct chart {
    VEC(struct chart_block) blocks; /* by address */
    VEC(struct chart_edge) edges;   /* the entry, those of each block in turn, and last cases and landings */
    VEC(struct chart_step) steps;   /* by address. Fill that nothing runs is left out */
};

#define AUTO_CHART CLEANUP(chart_free)

/* Returns NULL, or why the flow is not certain. Without `flow` it may lack some ways in, and only serves to
 * describe a function that has not run. */
const char *chart_read(struct block_reader *reader, const struct flow *flow,
                       const struct image_function *function, struct chart *chart);
void chart_free(struct chart *chart);

/* The index of the instruction that holds the address, or CHART_OUTSIDE. */
uint32_t chart_step_at(const struct chart *chart, elf_addr address);
/* The address of the instruction after the one at `address`, within a block. */
elf_addr chart_next_address(const struct image *image, elf_addr address);

/* Whether control gets to its block by way of the original code, which a copy cannot change. */
static inline bool chart_edge_is_inlet(const struct chart_edge *edge)
{
    return edge->kind >= CHART_RETURN;
}
