/* Becoming the tracer of a process. */
#pragma once

#include "tracer/control/model.h"

/* Traces a process of one thread that is about to exec, without stopping it. */
struct error *attach_before_exec(struct controller *controller, pid_t pid) MUST_CHECK;
/* Traces every thread of a running process, and returns once all are parked. `first` is one of them. After an
 * error some may be traced still. */
struct error *attach_and_park(struct controller *controller, pid_t pid, struct thread **first) MUST_CHECK;
