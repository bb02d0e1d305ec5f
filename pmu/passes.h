/* Shares events out over several runs of a command, so that none has to take turns. Breakpoints that do not
 * fit are refused when opened. How many counters are free shows only in a run: the shares of the time that
 * the events got add up to it. */
#pragma once

#include "pmu/event.h"
#include "pmu/tally.h"

struct passes {
    const event_vec *events;
    bool may_split, has_begun;
    bool *is_done; /* by event */
    size_t room;   /* how many groups or single events the counters are thought to take at once */
    /* The pass under way. Its events are shallow copies. */
    bool is_first;
    event_vec picked;
    VEC(size_t) origins;
};

/* Without `may_split`, one pass has every event, and whatever it gives is accepted. */
struct passes passes_begin(const event_vec *events, bool may_split);
void passes_free(struct passes *passes);

/* Picks the next pass. When every event is done, it starts over. */
void passes_pick(struct passes *passes);
/* Takes the tallies of the picked events. A scaled one is accepted only if it had the counters to itself. */
void passes_judge(struct passes *passes, const struct tally *tallies);
bool passes_accepted(const struct passes *passes, size_t picked);
bool passes_all_done(const struct passes *passes);
