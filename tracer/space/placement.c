/* Free addresses are not all equally free. The stack grows down into the gap under it, and brk grows up into
 * the gap over the heap. Each is used only when nothing else is in reach, and then from its far end: the
 * second for a large program that is not position-independent; the first, if it is vast, for libraries that
 * have gigabytes of thread stacks or other mappings right below them. */
#include "tracer/space/placement.h"

#define LOWEST_ADDRESS UINT64_C(0x20000)
#define HEAP_ROOM (UINT64_C(1) << 40)
#define STACK_ROOM (UINT64_C(1) << 32)

enum rank {
    RANK_BELOW,
    RANK_ABOVE,
    RANK_IN_HEAPS_WAY,
    RANK_IN_STACKS_WAY,
    RANK_NONE,
};

struct search {
    const struct wish *wish;
    enum rank rank;
    struct spot spot;
};

static void consider(struct search *search, uint64_t start, uint64_t end, enum rank at_best)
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
    if (rank < at_best)
        rank = at_best;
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
        consider(search, start, end < heap ? end : heap, RANK_BELOW);
    if (end > heap && start < heap_limit)
        consider(search, start > heap ? start : heap, end < heap_limit ? end : heap_limit, RANK_IN_HEAPS_WAY);
    if (end > heap_limit)
        consider(search, start > heap_limit ? start : heap_limit, end, RANK_BELOW);
}

static void consider_stacks_gap(struct search *search, uint64_t start, uint64_t stack)
{
    uint64_t end = start + search->wish->size + search->wish->alignment + 2 * PAGE_BYTES;
    if (end + STACK_ROOM <= stack)
        consider(search, start, end, RANK_IN_STACKS_WAY);
}

bool placement_find(const struct mappings *mappings, run_addr heap_start, const struct wish *wish,
                    struct spot *spot)
{
    struct search search = {.wish = wish, .rank = RANK_NONE};
    uint64_t free_from = LOWEST_ADDRESS;
    VEC_EACH (mapping, &mappings->all) {
        if (!strcmp(mapping->path, "[stack]")) {
            consider_stacks_gap(&search, free_from, mapping->start.value);
            break;
        }
        if (mapping->start.value > free_from)
            consider_gap(&search, free_from, mapping->start.value, page_floor(heap_start.value));
        if (mapping->end.value > free_from)
            free_from = mapping->end.value;
    }
    *spot = search.spot;
    return search.rank != RANK_NONE;
}
