/* A function's control-flow graph, over its own code and its cold parts.
 *
 * A call ends a block only if it is known not to return. Fill that nothing runs is in no block; all other
 * code is, whether or not anything is seen to lead there. Exceptions are not edges: a landing pad has none
 * that comes in. */
#pragma once

#include "image/transfers.h"

struct block {
    elf_addr start;
    uint32_t size;
    uint32_t instructions;
    uint32_t first_successor, successor_count; /* in `successors`; none is there twice */
    bool leaves;                               /* by a return or a tail jump, which may be conditional */
    bool is_landing_pad;
    bool heads_loop; /* an edge comes back to it */
    bool is_in_loop; /* it can run twice in one call */
};

struct blocks {
    VEC(struct block) all;    /* by address, so a cold part may come before the entry */
    VEC(uint32_t) successors; /* indexes of `all` */
    uint32_t entry;
    uint32_t instructions; /* with the fill between blocks */
    /* Some edges are guessed or missing: bytes do not decode, a jump lands inside an instruction, or an
     * indirect jump has no table that can be read. */
    bool is_doubtful;
};

#define AUTO_BLOCKS CLEANUP(blocks_free)

/* Reads the graphs of one image, and remembers which of its functions return. */
struct block_reader;

/* The image and its transfers must outlive it. */
struct block_reader *block_reader_open(struct image *image, struct transfers *transfers);
void block_reader_close(struct block_reader *reader);

/* There are no blocks if the first instruction does not decode. */
struct blocks blocks_read(struct block_reader *reader, const struct image_function *function);
void blocks_free(struct blocks *blocks);

/* The block that holds the address, or NULL. */
const struct block *blocks_at(const struct blocks *blocks, elf_addr address);
/* Loops that begin at the same block are one. */
uint32_t blocks_loops(const struct blocks *blocks);
/* McCabe's number: one, and one for each further way on that any block has. */
uint32_t blocks_complexity(const struct blocks *blocks);

/* The last step of blocks_read(): sets `heads_loop` and `is_in_loop`. */
void blocks_mark_loops(struct blocks *blocks);
