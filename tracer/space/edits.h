/* Writes edits to a target's code, in an order that leaves it runnable if we die between any two writes. */
#pragma once

#include "patcher/stub.h"
#include "tracer/space/memory.h"

/* Makes edits to code that no thread is running. Sorts them. */
bool edits_apply(struct memory memory, edit_vec *edits);
/* Makes them, in their order, while other threads run. A thread may meet an int3 on any of them. */
bool edits_apply_live(struct memory memory, const edit_vec *edits);
/* The same for many instructions of one phase that do not depend on each other. */
bool edits_apply_guarded(struct memory memory, edit_vec *edits);
/* The doors of a replica. An int3 stands on each from the start, so that no thread gets into the original. */
bool edits_apply_doors(struct memory memory, edit_vec *edits);
/* Takes back, from code that no thread is running, those that are in place, wholly or in part. Whatever the
 * program has written over one stays. Only the first EDIT_CHECKED bytes of `after` matter. */
bool edits_undo(struct memory memory, edit_vec *edits);
#define EDIT_CHECKED 5
