/* The counters that stubs increment.
 *
 * A stub says `inc gs:[address of the slot in the home]`, and each thread's GS base is the distance from the
 * home to a slab of its own. So counting needs no lock and no register, and a GS base of 0 is harmless. */
#pragma once

#include "tracer/control/remote.h"

/* Gives a forked child the parent's pool and slots. */
void counters_inherit(struct space *child, const struct space *parent);
void counters_free_space(struct space *space);

/* Gives a stopped thread a slab of its own. */
struct error *counters_give(struct thread *thread) MUST_CHECK;
/* Reports the thread's last counts, and frees its slab. */
void counters_take_back(struct thread *thread);
/* Has all threads count in one slab, which is put over the home. For a program that wants GS for itself. */
struct error *counters_map_shared(struct thread *thread) MUST_CHECK;

/* The first of the plan's slots: one for its entry, and one for each of its tails. */
bool counters_slot(struct space *space, const struct binary *binary, const struct plan *plan, uint32_t *slot);
/* Where the slot is in a slab. */
uint32_t counters_offset(const struct space *space, uint32_t slot);
struct counters *counters_of(struct thread *thread);
/* The thread has passed the counter once without a new call, and is at the entry again. */
void counters_discount(struct thread *thread, uint32_t slot);
/* Sends what has changed. */
void counters_report(struct space *space);
/* Says of all the space's modules that their counts are not whole. */
void counters_spoil(struct space *space, const char *why);
