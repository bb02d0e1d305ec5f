/* To a system call, the timer sampler's interrupt looks like a signal: a wait fails, and a long transfer ends
 * early. A program without handlers does not expect that, so we have the call done again or completed.
 *
 * The thread is followed to the end of that, and is not interrupted meanwhile. */
#pragma once

#include "tracer/control/model.h"

/* At the pause that the sampler asked for. */
void mending_begin(struct thread *thread);
/* At any later stop, before anything else is done. Returns whether the call has just been completed. */
bool mending_follow(struct thread *thread, bool is_syscall_stop);
