/* The mappings that tripline adds to a target and leaves there: the journal, the home, stubs' arenas. */
#pragma once

#include "tracer/control/remote.h"

/* Maps the journal and the home, unless an earlier attach has. */
struct error *reserve_journal(struct remote *remote) MUST_CHECK;

/* Whether a stub at `start` reaches the module, and the module it. */
bool reserve_reaches(const struct module *module, run_addr start);
/* Takes `size` bytes in reach of the module, from a new arena if need be. A size of 0 only makes sure that
 * there is one. */
struct error *reserve_stub(struct thread *thread, const struct module *module, uint64_t size,
                           run_addr *start) MUST_CHECK;
bool reserve_holds(const struct space *space, run_addr address);

static inline run_addr home_slab(const struct journal *journal)
{
    return run_plus(journal->header.home, HOME_SLAB);
}

#define HOME_FIELD(journal, field) run_plus((journal)->header.home, offsetof(struct home_state, field))
