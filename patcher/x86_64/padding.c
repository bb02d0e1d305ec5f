/* Hands out the dead bytes between and inside functions. */
#include "patcher/x86_64/planner.h"

bool padding_covers(const struct planner *planner, elf_addr start, elf_addr end)
{
    size_t count = 0;
    const struct flow_padding *runs = flow_padding_in(planner->flow, start, end, &count);
    uint64_t reached = start.value;
    for (size_t i = 0; i < count && runs[i].start.value <= reached; i++)
        reached = runs[i].start.value + runs[i].size;
    return reached >= end.value;
}

/* The end of whatever is in the way of [start, end), or 0. */
static uint64_t obstacle_end(const struct planner *planner, elf_addr start, elf_addr end)
{
    size_t next = VEC_PARTITION_POINT(planner->sites, site, site->at.value + JUMP_SIZE <= start.value);
    if (next < planner->sites->count && planner->sites->items[next].at.value < end.value)
        return planner->sites->items[next].at.value + JUMP_SIZE;
    for (uint64_t past = end.value; past > start.value; past--)
        if (bitset_has(&planner->claimed, past - 1) || bitset_has(&planner->pinned, past - 1))
            return past;
    return 0;
}

bool padding_is_free(const struct planner *planner, elf_addr start, elf_addr end)
{
    return padding_covers(planner, start, end) && !obstacle_end(planner, start, end);
}

void padding_claim(struct planner *planner, elf_addr start, elf_addr end)
{
    VEC_PUSH(&planner->claims, (struct claim){start, end});
    bitset_add_range(&planner->claimed, start.value, end.value);
}

void padding_settle(struct planner *planner, bool keep)
{
    VEC_EACH (claim, &planner->claims)
        for (uint64_t at = claim->start.value; !keep && at < claim->end.value; at++)
            bitset_remove(&planner->claimed, at);
    planner->claims.count = 0;
}

static uint64_t first_room(const struct planner *planner, const struct flow_padding *run, uint64_t lowest,
                           uint64_t highest)
{
    uint64_t at = run->start.value > lowest ? run->start.value : lowest;
    while (at <= highest && at + JUMP_SIZE <= run->start.value + run->size) {
        uint64_t past = obstacle_end(planner, ELF_ADDR(at), ELF_ADDR(at + JUMP_SIZE));
        if (!past)
            return at;
        at = past;
    }
    return 0;
}

bool padding_claim_island(struct planner *planner, elf_addr origin, unsigned limits, elf_addr *island)
{
    uint64_t lowest = origin.value > -INT8_MIN ? origin.value - -INT8_MIN : 1;
    uint64_t highest = origin.value + INT8_MAX;
    size_t count = 0;
    const struct flow_padding *runs =
        flow_padding_in(planner->flow, ELF_ADDR(lowest), ELF_ADDR(highest + 1), &count);
    uint64_t best = 0, best_distance = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        if (runs[i].may_not_run && (limits & LIMIT_UNATTENDED))
            continue;
        uint64_t at = first_room(planner, &runs[i], lowest, highest);
        uint64_t distance = at > origin.value ? at - origin.value : origin.value - at;
        if (at && distance < best_distance) {
            best = at;
            best_distance = distance;
        }
    }
    if (!best)
        return false;
    *island = ELF_ADDR(best);
    padding_claim(planner, *island, elf_plus(*island, JUMP_SIZE));
    return true;
}
