/* The counters that stubs increment.
 *
 * A stub says `inc gs:[address of the slot in the home]`, and each thread's GS base is the distance from the
 * home to a slab of its own. So counting needs no lock and no register, and a GS base of 0 is harmless. Slabs
 * are parts of a memfd that we hold too: we read them while the target runs, and after it has died. */
#pragma once

#include "tracer/control/remote.h"

#define COUNTERS_PATH "/memfd:tripline"
#define WHY_GS_TAKEN "the program took the GS register without a system call that tripline could see"

/* Whether each slab ends in room for probe hits, or for the counters of hooks. */
bool counters_have_rings(const struct controller *controller);
struct error *counters_create_pool(struct remote *remote) MUST_CHECK;
/* Gives a forked child the parent's pool and slots. */
void counters_inherit(struct space *child, const struct space *parent);
void counters_free_space(struct space *space);

struct error *counters_take_slab(struct slab_pool *pool, uint32_t *slab) MUST_CHECK;
/* Its address in the space's last window, which is added if need be. */
struct error *counters_slab_address(struct remote *remote, uint32_t slab, run_addr *address) MUST_CHECK;
/* Calls `visit` for each word that is not 0 in this part of the pool, with its offset from `start`. */
void counters_each(const struct slab_pool *pool, uint64_t start, uint64_t size,
                   void (*visit)(void *context, uint64_t offset, uint64_t value), void *context);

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

/* Zeroes the thread's GS base if it leads to a slab, whichever controller set it. */
void counters_clear_gs(struct thread *thread, const struct mappings *mappings);
/* Takes the slabs out of the process. No thread may have a GS base of ours. */
struct error *counters_unmap(struct remote *remote) MUST_CHECK;
