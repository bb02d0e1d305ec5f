/* Sets of addresses, of whichever kind. A set is tidy if its ranges are in order and apart. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

struct range {
    uint64_t start, end; /* the end is not included */
};

typedef VEC(struct range) range_vec;

/* Leaves the set untidy. An empty range is not added. */
void ranges_add(range_vec *ranges, uint64_t start, uint64_t end);
void ranges_tidy(range_vec *ranges);

/* These take tidy sets, and leave them so. */
bool ranges_overlap(const range_vec *ranges, uint64_t start, uint64_t end);
void ranges_subtract(range_vec *ranges, const range_vec *holes);
void ranges_keep_largest(range_vec *ranges, size_t count);
