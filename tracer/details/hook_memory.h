/* Private to hooks: where things are in their mapping. */
#pragma once

#include "tracer/details/hooks.h"

#define POINTS_BYTES (UINT64_C(32) << 20)
#define TABLE_BYTES PAGE_BYTES
#define TABLES_MAX (RING_BYTES / TABLE_BYTES)

/* From the start of the mapping. With the number of hooks, it is that of the points. */
static inline uint64_t hook_offset(const hook_vec *hooks, size_t index)
{
    uint64_t offset = 0;
    for (size_t i = 0; i < index; i++)
        offset += hooks->items[i].size + PAGE_BYTES;
    return offset;
}

static inline off_t hook_tables_in_pool(const struct slab_pool *pool)
{
    return (off_t)((pool->hook_tables.slab + 1) * pool->slab_bytes - RING_BYTES);
}
