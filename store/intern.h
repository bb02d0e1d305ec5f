/* Gives each distinct run of bytes a number, counting from 1. All zeroes is an empty table. */
#pragma once

#include "base/map.h"

struct intern_table {
    struct map by_hash;
};

/* `is_new` says whether this call made the number. */
uint32_t intern_bytes(struct intern_table *table, const void *bytes, size_t size, bool *is_new);
void intern_free(struct intern_table *table);
