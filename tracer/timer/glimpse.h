/* Blocked time without perf events: look at every thread on a timer, through /proc. Interrupting a blocked
 * thread would give all its registers, but would make some system calls fail.
 *
 * The scheduler says how long a thread has run or waited for a CPU, so the rest of the time it was blocked.
 * That goes to the wait in which it is next seen. */
#pragma once

#include "tracer/control/model.h"

void glimpse_all(struct controller *controller);
/* Tells the front process how much longer the thread's wait has lasted. */
void glimpse_report(struct thread *thread);
