/* Calls the user's routines, by way of one of ours that saves everything. */
#include "patcher/x86_64/point.h"
#include "patcher/x86_64/snippet.h"

static void put_hook(struct writer *out, elf_addr at, run_addr point)
{
    mark(out, MARK_OVERHEAD, at);
    put_skip_red_zone(out);
    PUT(out, 0xff, 0x35, 2, 0, 0, 0, OP_HOP, WORD); /* push [rip+2], and step over that address */
    put(out, &point.value, WORD);
    mark_pushed(out, MARK_OVERHEAD, RED_ZONE + WORD);
    put_far_call(out, out->place->hooks.routine);
    put_move_stack(out, RED_ZONE + WORD);
}

void put_hooks(struct writer *out, struct point point)
{
    static const enum tripline_kind kinds[] = {[POINT_ENTRY] = TRIPLINE_ENTRY,
                                               [POINT_EXIT] = TRIPLINE_EXIT,
                                               [POINT_LOOP] = TRIPLINE_LOOP,
                                               [POINT_CALL] = TRIPLINE_CALL};
    const struct hook_place *place = &out->place->hooks;
    if (!place->points.value || point.kind == POINT_USDT)
        return;
    size_t index = point.kind >= POINT_LOOP ? FIRST_STATION_POINT + point.index : point.kind == POINT_EXIT;
    VEC_EACH (hook, place->all) {
        if (!(out->plan->site->hooks >> (hook - place->all->items) & 1))
            continue;
        if (hook->routines[kinds[point.kind]])
            put_hook(out, point.at, run_plus(place->points, index * POINT_BYTES));
        index += plan_point_count(out->plan);
    }
}
