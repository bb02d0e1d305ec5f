#include "store/intern.h"

#include "base/alloc.h"

#include <stdlib.h>
#include <string.h>

struct interned {
    uint32_t number;
    size_t size;
    char bytes[];
};

uint32_t intern_bytes(struct intern_table *table, const void *bytes, size_t size, bool *is_new)
{
    /* Of two runs with one hash, the second goes under the next key. */
    for (uint64_t key = hash_bytes(0, bytes, size);; key++) {
        union map_value *slot = map_put(&table->by_hash, key);
        struct interned *known = slot->pointer;
        *is_new = !known;
        if (!known) {
            slot->pointer = known = alloc_zeroed(1, sizeof *known + size);
            known->number = (uint32_t)table->by_hash.count;
            known->size = size;
            memcpy(known->bytes, bytes, size);
        }
        if (known->size == size && memcmp(known->bytes, bytes, size) == 0)
            return known->number;
    }
}

void intern_free(struct intern_table *table)
{
    MAP_EACH (entry, &table->by_hash)
        free(entry->value.pointer);
    map_free(&table->by_hash);
}
