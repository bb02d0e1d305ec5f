/* Private to the control-flow graphs: a function's instructions in a row, and what needs more than one of
 * them to know. */
#pragma once

#include "base/bitset.h"
#include "image/blocks.h"
#include "image/x86_64/code.h"

struct block_reader {
    struct image *image;
    struct transfers *transfers;
    struct map returning; /* by a function's entry: whether it may return */
    struct bitset used;   /* the addresses that code refers to, from when a table has no other end */
};

struct listed {
    uint64_t at;
    const uint8_t *code;
    struct x86_shape shape;
    bool begins_block, ends_block;
    bool is_landing_pad;
    bool stops; /* the next instruction does not run after it */
};

typedef VEC(struct listed) listed_vec; /* by address */
typedef VEC(uint64_t) target_vec;

static inline uint64_t listed_end(const struct listed *listed)
{
    return listed->at + listed->shape.length;
}

static inline uint64_t listed_target(const struct listed *listed)
{
    return x86_target(listed->code, &listed->shape, listed->at);
}

/* The instruction that starts there, or NULL. */
static inline struct listed *listing_at(const listed_vec *listing, uint64_t address)
{
    size_t index = VEC_PARTITION_POINT(listing, listed, listed->at < address);
    return index < listing->count && listing->items[index].at == address ? &listing->items[index] : NULL;
}

/* listing.c: the function and its cold parts, with their landing pads. False if some bytes do not decode. */
bool listing_read(struct block_reader *reader, const struct image_function *function, listed_vec *listing);
/* Whether an indirect jump without a table looks like one. */
bool listing_is_tail_call(const listed_vec *listing, const struct listed *jump);

/* switches.c: adds the entries of the table that an indirect jump goes through, if it is seen to have one. */
void switch_targets(struct block_reader *reader, const listed_vec *listing, const struct listed *jump,
                    target_vec *targets);

/* returning.c: false only if the call or tail jump is known never to come back. */
bool transfer_may_return(struct block_reader *reader, const struct transfer *transfer);
