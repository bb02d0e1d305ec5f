/* A signal's handler usually does not care that it has found the thread in a replica. Two do. Go preempts a
 * goroutine only in code that it knows, and glibc unwinds a cancelled thread from where it is. */
#pragma once

#include "tracer/control/model.h"

/* Takes a thread that has stopped for one of those signals to where the handler can use it. False if it has
 * stopped for something else on the way: the signal is then pending again, and the main loop will hear of
 * that stop. */
bool escort_to_handler(struct thread *thread, siginfo_t *info);
/* Whether the SIGTRAP is that of a step which the escort no longer waits for. */
bool escort_claims_trap(struct thread *thread, const siginfo_t *info);
