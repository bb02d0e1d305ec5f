/* Go preempts a goroutine with SIGURG, but only if the signal finds it in code that Go knows. A goroutine
 * that never leaves its replicas would hold up the collector for ever. */
#pragma once

#include "tracer/control/model.h"

/* Before the first replica of a Go function. */
void preemption_begin(struct space *space);
/* Takes a thread that has stopped for SIGURG to where the handler can use it. False if it has stopped for
 * something else on the way: the signal is then pending again, and the main loop will hear of that stop. */
bool preemption_prepare(struct thread *thread, const siginfo_t *info);
