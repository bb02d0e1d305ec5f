/* What a replica needs in one process, beyond what any patch does. */
#pragma once

#include "tracer/control/batch.h"

/* Finds the patch its counters and its histogram, or says why the function cannot have a replica here. */
struct error *replica_prepare(struct batch *batch, struct patch *patch) MUST_CHECK;
/* Whether the point is in a call of the function that has begun. */
bool replica_is_occupied(const struct plan *plan, elf_addr address, enum resume_kind kind);
/* Takes such a point, which is at `address`, out of the way of the doors. */
void replica_move_thread(const struct patch *patch, const struct stub *stub, const struct resume_point *point,
                         elf_addr address);
/* Takes a stopped thread that is on one of the patch's islands back to the door. */
void replica_leave_island(struct thread *thread, const struct module *module, const struct patch *patch);
