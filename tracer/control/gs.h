/* The GS base, which leads each thread to its counters unless the program wants it for itself. */
#pragma once

#include "tracer/control/model.h"

/* Switches the space to shared counters, so that the program can have GS. */
void gs_give_up(struct thread *thread);
/* Does so if any of the space's stopped threads has a GS of its own. */
void gs_give_up_if_used(struct thread *thread);
/* Does so, and spoils the counts, if the stopped thread's GS is no longer what we set. Says whether it is. */
bool gs_was_taken(struct thread *thread);
/* Zeroes the thread's GS base if it leads to a slab, whichever controller set it. */
void gs_clear(struct thread *thread, const struct mappings *mappings);
