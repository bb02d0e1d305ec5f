/* Blocks of memory that are freed together, so that the structures which point to them need not own them. */
#pragma once

#include "base/vec.h"

typedef VEC(void *) holdings;

/* Takes the block over, and returns it. */
static inline void *holdings_add(holdings *owner, void *block)
{
    VEC_PUSH(owner, block);
    return block;
}

static inline void holdings_free(holdings *owner)
{
    VEC_EACH (block, owner)
        free(*block);
    VEC_FREE(owner);
}
