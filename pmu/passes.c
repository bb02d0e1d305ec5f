#include "pmu/passes.h"

#include "pmu/trial.h"

#include <errno.h>

/* The shares of the time are not exact. */
#define SHARE_SLACK 0.1

struct passes passes_begin(const event_vec *events, bool may_split)
{
    return (struct passes){.events = events,
                           .may_split = may_split,
                           .is_done = alloc_zeroed(events->count + 1, sizeof(bool)),
                           .room = SIZE_MAX};
}

void passes_free(struct passes *passes)
{
    free(TAKE(passes->is_done));
    VEC_FREE(&passes->picked);
    VEC_FREE(&passes->origins);
}

static bool has_any(const struct event *events, size_t count, bool (*is_wanted)(const struct event *))
{
    for (size_t i = 0; i < count; i++)
        if (is_wanted(&events[i]))
            return true;
    return false;
}

static bool breakpoints_fit(const event_vec *picked)
{
    AUTO_VEC event_vec breakpoints = {0};
    VEC_EACH (event, picked)
        if (event_is_breakpoint(event))
            VEC_PUSH(&breakpoints, *event);
    const struct event *culprit = NULL;
    return trial_open_together(breakpoints.items, breakpoints.count, &culprit) != ENOSPC;
}

static bool add_group(struct passes *passes, size_t first, size_t size)
{
    size_t before = passes->picked.count;
    for (size_t i = first; i < first + size; i++) {
        VEC_PUSH(&passes->picked, passes->events->items[i]);
        VEC_PUSH(&passes->origins, i);
    }
    if (!before || !passes->may_split || !has_any(&passes->events->items[first], size, event_is_breakpoint) ||
        breakpoints_fit(&passes->picked))
        return true;
    passes->picked.count = passes->origins.count = before;
    return false;
}

bool passes_all_done(const struct passes *passes)
{
    return !memchr(passes->is_done, false, passes->events->count);
}

void passes_pick(struct passes *passes)
{
    const event_vec *events = passes->events;
    passes->picked.count = passes->origins.count = 0;
    passes->is_first = !passes->has_begun || passes_all_done(passes);
    passes->has_begun = true;
    if (passes->is_first)
        memset(passes->is_done, false, events->count);
    for (size_t first = 0, size = 0, rivals = 0; first < events->count; first += size) {
        size = events_group_size(events, first);
        bool is_rival = has_any(&events->items[first], size, event_takes_counter);
        if (!passes->is_done[first] && (!is_rival || rivals < passes->room) && add_group(passes, first, size))
            rivals += is_rival;
    }
}

void passes_judge(struct passes *passes, const struct tally *tallies)
{
    const event_vec *picked = &passes->picked;
    size_t rivals = 0;
    double shares = 0;
    for (size_t first = 0; first < picked->count; first += events_group_size(picked, first))
        if (has_any(&picked->items[first], events_group_size(picked, first), event_takes_counter)) {
            rivals++;
            shares += tally_has_value(tallies[first]) ? 1 / tally_factor(tallies[first]) : 0;
        }
    for (size_t first = 0, size = 0; first < picked->count; first += size) {
        size = events_group_size(picked, first);
        bool is_done = !passes->may_split || !tally_is_scaled(tallies[first]) || rivals <= 1 ||
                       !has_any(&picked->items[first], size, event_takes_counter);
        for (size_t i = first; i < first + size; i++)
            passes->is_done[passes->origins.items[i]] = is_done;
        size_t fit = shares < 1 ? 1 : (size_t)(shares + SHARE_SLACK);
        if (!is_done)
            passes->room = fit < rivals ? fit : rivals - 1;
    }
}

bool passes_accepted(const struct passes *passes, size_t picked)
{
    return passes->is_done[passes->origins.items[picked]];
}
