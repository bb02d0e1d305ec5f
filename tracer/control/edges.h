/* With -g, calls are counted by callee and return address, in a hash table at the start of each slab.
 *
 * A table begins small. The thread fills it by itself, and sends a notice when it has used up its room. We
 * then take the counts out, and give it back empty and larger, up to what the slab has. So there is no limit
 * to the number of edges. A call that finds nobody to empty the table goes to the callee's plain counter.
 *
 * No table is emptied under a thread that has found its entry and has yet to count there: before a signal
 * handler runs, or another thread's notice is served, that thread is sent back to look again. */
#pragma once

#include "tracer/control/model.h"

/* Readies the table in a fresh slab. */
void edges_begin(const struct space *space, struct counters *counters);
/* Sends what has changed. */
void edges_report(struct space *space, struct counters *counters);
/* The thread has sent the notice. False if it has to do without a table. */
bool edges_make_room(struct thread *thread);
/* Adds to an edge's count from outside. The thread is at the callee's entry. */
void edges_correct(struct thread *thread, uint32_t slot, int64_t calls);
