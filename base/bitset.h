/* A set of numbers from a fixed range. Numbers outside it are never members, and adding them does nothing. */
#pragma once

#include "base/alloc.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

struct bitset {
    uint64_t low, size;
    uint64_t *words;
};

#define AUTO_BITSET CLEANUP(bitset_free)

static inline struct bitset bitset_new(uint64_t low, uint64_t high)
{
    return (struct bitset){low, high - low, alloc_zeroed((high - low) / 64 + 1, sizeof(uint64_t))};
}

static inline void bitset_free(struct bitset *set)
{
    free(set->words);
    *set = (struct bitset){0};
}

static inline void bitset_add(struct bitset *set, uint64_t number)
{
    uint64_t index = number - set->low;
    if (index < set->size)
        set->words[index / 64] |= UINT64_C(1) << (index % 64);
}

static inline void bitset_remove(struct bitset *set, uint64_t number)
{
    uint64_t index = number - set->low;
    if (index < set->size)
        set->words[index / 64] &= ~(UINT64_C(1) << (index % 64));
}

static inline bool bitset_has(const struct bitset *set, uint64_t number)
{
    uint64_t index = number - set->low;
    return index < set->size && ((set->words[index / 64] >> (index % 64)) & 1);
}

static inline void bitset_add_range(struct bitset *set, uint64_t start, uint64_t end)
{
    for (uint64_t number = start; number < end; number++)
        bitset_add(set, number);
}

/* The lowest member in [start, end), or `end`. */
static inline uint64_t bitset_next(const struct bitset *set, uint64_t start, uint64_t end)
{
    if (end <= set->low)
        return end;
    uint64_t stop = end - set->low < set->size ? end - set->low : set->size;
    for (uint64_t index = start > set->low ? start - set->low : 0; index < stop; index = (index | 63) + 1) {
        uint64_t rest = set->words[index / 64] >> (index % 64);
        if (rest) {
            index += (uint64_t)__builtin_ctzll(rest);
            return index < stop ? set->low + index : end;
        }
    }
    return end;
}

static inline bool bitset_any(const struct bitset *set, uint64_t start, uint64_t end)
{
    return bitset_next(set, start, end) < end;
}
