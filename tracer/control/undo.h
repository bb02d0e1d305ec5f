/* Putting a process back as it was. All of this works from the journal and the mappings alone, so it is the
 * same for a detach, for `repair`, and for an attach that finds the work of a controller that died. */
#pragma once

#include "tracer/control/model.h"

/* Loads the journal that the process has, if it has one. */
bool undo_find_journal(struct space *space, pid_t tid);
/* Whether anything in the process is still to be put back. */
bool undo_is_needed(const struct space *space, pid_t tid);

/* Puts back all that the parked threads of the space allow. `thread` is one of them. */
void undo_all(struct thread *thread);
/* For a space that is to be left: once its threads have parked, undoes all and lets them go. This may free
 * the space. One that cannot stop yet, as in vfork, is let go by a later call. */
void undo_leave_when_parked(struct space *space);
