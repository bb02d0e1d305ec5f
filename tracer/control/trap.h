#pragma once

#include "tracer/control/model.h"
#include "tracer/control/stop.h"

/* Deals with a SIGTRAP if it comes from an int3 of ours. The thread is then to be resumed without it. */
bool trap_handle(struct thread *thread, const siginfo_t *info);
