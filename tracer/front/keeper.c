/* A function with samples is always stored. One that merely ran is stored only if its binary is likely to be
 * rebuilt, and only up to a bound, as a large program runs megabytes of code once. */
#include "tracer/front/keeper.h"

#include "base/clock.h"
#include "tracer/front/function.h"

#define ROOM_AT_FIRST (UINT64_C(256) << 10)
#define ROOM_PER_SAMPLE 32

static bool has_work(const struct keeper_queue *queue, uint64_t deadline_ns)
{
    return queue->done < queue->functions.count && clock_now_ns() < deadline_ns;
}

static size_t store_next(struct keeper_queue *queue)
{
    return function_store_code(queue->functions.items[queue->done++]);
}

void keeper_work(struct keeper *keeper, uint64_t samples, uint64_t deadline_ns)
{
    while (has_work(&keeper->surely, deadline_ns))
        store_next(&keeper->surely);
    while (has_work(&keeper->if_room, deadline_ns) &&
           keeper->room_used < ROOM_AT_FIRST + ROOM_PER_SAMPLE * samples)
        keeper->room_used += store_next(&keeper->if_room);
}

void keeper_free(struct keeper *keeper)
{
    VEC_FREE(&keeper->surely.functions);
    VEC_FREE(&keeper->if_room.functions);
}
