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
