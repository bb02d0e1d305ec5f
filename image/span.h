/* Stretches of an image. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

/* ELF addresses, [start, end). */
struct span {
    uint64_t start, end;
};

typedef VEC(struct span) span_vec;

static inline bool span_has(struct span span, uint64_t address)
{
    return address >= span.start && address < span.end;
}

/* By their starts, for VEC_SORT. */
static inline int span_compare(const void *left, const void *right)
{
    return COMPARE(((const struct span *)left)->start, ((const struct span *)right)->start);
}
