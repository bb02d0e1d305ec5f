/* The user's hooks in a process. One mapping holds their code and data, then their points, then their
 * counters, which are part of the pool. It stays after detach, for a thread may be in a hook. */
#pragma once

#include "tracer/control/model.h"

/* Loads them, or notes why that cannot be done. */
void hooks_begin(struct thread *thread);
/* Writes the points of the plan's site. 0 if it has no hooks, or they cannot run, which is then reported. */
run_addr hooks_place(struct space *space, const struct module *module, const struct plan *plan);
/* Sends what has changed in the counters of the space's pool. */
void hooks_report(const struct space *space);
void hooks_free_tables(struct hook_tables *tables);

static inline bool hooks_hold(const struct space *space, run_addr address)
{
    return address.value - space->journal.header.hooks.start.value < space->journal.header.hooks.size;
}
