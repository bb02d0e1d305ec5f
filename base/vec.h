/* A growable array of any type. All zeroes is an empty one. Growing moves the items. */
#pragma once

#include "base/alloc.h"

#include <stdlib.h>
#include <string.h>

#define VEC(type)        \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

#define AUTO_VEC CLEANUP(cleanup_free) /* the items are a vector's first member */

// NOLINTBEGIN(bugprone-sizeof-expression): the items may well be pointers
#define VEC_ITEM_SIZE(vec) sizeof(*(vec)->items)
// NOLINTEND(bugprone-sizeof-expression)

#define VEC_RESERVE(vec, wanted) \
    ((vec)->items = vec_grow((vec)->items, &(vec)->capacity, (wanted), VEC_ITEM_SIZE(vec)))

#define VEC_PUSH(vec, ...)                             \
    do {                                               \
        typeof(*(vec)->items) pushed_ = (__VA_ARGS__); \
        VEC_RESERVE(vec, (vec)->count + 1);            \
        (vec)->items[(vec)->count++] = pushed_;        \
    } while (0)

#define VEC_INSERT(vec, index, ...)                                                                       \
    do {                                                                                                  \
        typeof(*(vec)->items) inserted_ = (__VA_ARGS__);                                                  \
        size_t at_ = (index);                                                                             \
        VEC_RESERVE(vec, (vec)->count + 1);                                                               \
        memmove((vec)->items + at_ + 1, (vec)->items + at_, ((vec)->count++ - at_) * VEC_ITEM_SIZE(vec)); \
        (vec)->items[at_] = inserted_;                                                                    \
    } while (0)

/* Keeps the order of the rest. */
#define VEC_REMOVE(vec, index)                                                                            \
    do {                                                                                                  \
        size_t at_ = (index);                                                                             \
        memmove((vec)->items + at_, (vec)->items + at_ + 1, (--(vec)->count - at_) * VEC_ITEM_SIZE(vec)); \
    } while (0)

/* Makes `to` a copy of `from`, without freeing what `to` held. */
#define VEC_CLONE(to, from)                                                           \
    do {                                                                              \
        (to)->items = alloc_copy((from)->items, (from)->count * VEC_ITEM_SIZE(from)); \
        (to)->count = (to)->capacity = (from)->count;                                 \
    } while (0)

#define VEC_SORT(vec, compare)                                              \
    do {                                                                    \
        if ((vec)->count > 1)                                               \
            qsort((vec)->items, (vec)->count, VEC_ITEM_SIZE(vec), compare); \
    } while (0)

/* In a vector sorted so that `is_before` (an expression of the pointer `item`) is true and then false: the
 * index of the first item for which it is false. */
#define VEC_PARTITION_POINT(vec, item, is_before)                 \
    ({                                                            \
        size_t low_ = 0, high_ = (vec)->count;                    \
        while (low_ < high_) {                                    \
            size_t middle_ = low_ + (high_ - low_) / 2;           \
            typeof(&*(vec)->items) item = &(vec)->items[middle_]; \
            if (is_before)                                        \
                low_ = middle_ + 1;                               \
            else                                                  \
                high_ = middle_;                                  \
        }                                                         \
        low_;                                                     \
    })

#define VEC_EACH(item, vec) \
    for (typeof(&*(vec)->items) item = (vec)->items; (item) && (item) < (vec)->items + (vec)->count; (item)++)

#define VEC_FREE(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

/* -1, 0 or 1, for the comparison functions of VEC_SORT. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
    __attribute__((returns_nonnull));
