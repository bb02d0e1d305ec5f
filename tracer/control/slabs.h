/* The memory that a target shares with us: a memfd, cut into slabs. We read it while the target runs, and
 * after it has died. The target can write anything there, so we read it with pread() and trust none of it. */
#pragma once

#include "tracer/control/remote.h"

/* Whether each slab ends in room for probe hits, or for the counters of hooks. */
bool slabs_have_rings(const struct controller *controller);

struct error *slabs_create_pool(struct remote *remote) MUST_CHECK;
/* Opens the thread's descriptor for writing, if it is a new, empty memfd. */
struct error *slabs_open(pid_t tid, int their_fd, int *fd) MUST_CHECK;

struct error *slabs_take(struct slab_pool *pool, uint32_t *slab) MUST_CHECK;
/* Its address in the space's last window, which is added if need be. */
struct error *slabs_address(struct remote *remote, uint32_t slab, run_addr *address) MUST_CHECK;
/* Calls `visit` for each word that is not 0 in this part of the pool, with its offset from `start`. */
void slabs_each_word(const struct slab_pool *pool, uint64_t start, uint64_t size,
                     void (*visit)(void *context, uint64_t offset, uint64_t value), void *context);

/* Whether the mapping, which may be NULL, is of slabs: ours, or those of a controller that died. */
bool slabs_are_in(const struct mapping *mapping);
/* Takes the slabs out of the process. No thread may have a GS base of ours. */
struct error *slabs_unmap(struct remote *remote) MUST_CHECK;
