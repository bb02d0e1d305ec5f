/* Free addresses are not all equally free. The stack grows down into the gap under it, and brk grows up into
 * the gap over the heap. The first is never used. The second is used only when nothing else is in reach, as
 * for a large program that is not position-independent, and then from its far end. */
#include "tracer/space/placement.h"

#define LOWEST_ADDRESS UINT64_C(0x20000)
#define HEAP_ROOM (UINT64_C(1) << 40)

enum rank {
    RANK_BELOW,
    RANK_ABOVE,
    RANK_IN_HEAPS_WAY,
    RANK_NONE,
};

struct search {
    const struct wish *wish;
    enum rank rank;
    struct spot spot;
};

static void consider(struct search *search, uint64_t start, uint64_t end, bool in_heaps_way)
{
    const struct wish *wish = search->wish;
    start = page_ceil(start + PAGE_BYTES > wish->low.value ? start + PAGE_BYTES : wish->low.value);
    end = page_floor(end - PAGE_BYTES < wish->high.value ? end - PAGE_BYTES : wish->high.value);
    if (end <= start || end - start < wish->least_size + wish->alignment)
        return;
    uint64_t size = end - start < wish->size ? end - start : wish->size;
    uint64_t at = end - size;
    if (wish->alignment)
        at = (at - PAGE_BYTES) / wish->alignment * wish->alignment + PAGE_BYTES;
    enum rank rank = at < wish->near.value ? RANK_BELOW : RANK_ABOVE;
    if (in_heaps_way)
        rank = RANK_IN_HEAPS_WAY;
    /* Gaps come in ascending order. */
    if (rank < search->rank || (rank == search->rank && rank != RANK_ABOVE)) {
        search->rank = rank;
        search->spot = (struct spot){RUN_ADDR(at), size};
    }
}

static void consider_gap(struct search *search, uint64_t start, uint64_t end, uint64_t heap)
{
    uint64_t heap_limit = heap + HEAP_ROOM;
    if (start < heap)
        consider(search, start, end < heap ? end : heap, false);
    if (end > heap && start < heap_limit)
        consider(search, start > heap ? start : heap, end < heap_limit ? end : heap_limit, true);
    if (end > heap_limit)
        consider(search, start > heap_limit ? start : heap_limit, end, false);
}

bool placement_find(const struct mappings *mappings, run_addr heap_start, const struct wish *wish,
                    struct spot *spot)
{
    struct search search = {.wish = wish, .rank = RANK_NONE};
    uint64_t free_from = LOWEST_ADDRESS;
    VEC_EACH (mapping, &mappings->all) {
        if (!strcmp(mapping->path, "[stack]"))
            break;
        if (mapping->start.value > free_from)
            consider_gap(&search, free_from, mapping->start.value, page_floor(heap_start.value));
        if (mapping->end.value > free_from)
            free_from = mapping->end.value;
    }
    *spot = search.spot;
    return search.rank != RANK_NONE;
}
