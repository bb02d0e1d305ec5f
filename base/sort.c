#include "base/sort.h"

#define DIGIT_BITS 9
#define DIGITS (1U << DIGIT_BITS)

struct keyed {
    uint64_t key;
    size_t index;
};

static void sort_by_digit(const struct keyed *from, struct keyed *to, size_t count, unsigned shift)
{
    size_t places[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        places[(from[i].key >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        places[digit] += places[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[places[(from[i].key >> shift) % DIGITS]++] = from[i];
}

/* The caller frees the result. */
static struct keyed *sorted_keys(const char *items, size_t count, size_t size, sort_key *key)
{
    struct keyed *keys = alloc_resize(NULL, count, sizeof *keys);
    AUTO_FREE struct keyed *spare = alloc_resize(NULL, count, sizeof *keys);
    uint64_t varying = 0;
    for (size_t i = 0; i < count; i++) {
        keys[i] = (struct keyed){key(items + i * size), i};
        varying |= keys[i].key ^ keys[0].key;
    }
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if (!((varying >> shift) % DIGITS))
            continue;
        sort_by_digit(keys, spare, count, shift);
        struct keyed *sorted = spare;
        spare = keys;
        keys = sorted;
    }
    return keys;
}

void sort_by_key(void *items, size_t count, size_t size, sort_key *key,
                 int (*compare)(const void *, const void *))
{
    if (count < 2)
        return;
    AUTO_FREE struct keyed *keys = sorted_keys(items, count, size, key);
    AUTO_FREE char *before = alloc_copy(items, count * size);
    for (size_t i = 0, first = 0; i < count; i++) {
        memcpy((char *)items + i * size, before + keys[i].index * size, size);
        if (i + 1 < count && keys[i + 1].key == keys[i].key)
            continue;
        if (i > first && compare)
            qsort((char *)items + first * size, i + 1 - first, size, compare);
        first = i + 1;
    }
}
