/* Sorting of long vectors, several times as fast as qsort(). */
#pragma once

#include "base/vec.h"

#include <stdint.h>

typedef uint64_t sort_key(const void *item);

/* By `key`, and where that is the same by `compare`, or as they were if that is NULL. */
#define VEC_SORT_BY(vec, key, compare) \
    sort_by_key((vec)->items, (vec)->count, VEC_ITEM_SIZE(vec), key, compare)

void sort_by_key(void *items, size_t count, size_t size, sort_key *key,
                 int (*compare)(const void *, const void *));
