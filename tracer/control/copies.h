/* A program that copies one of its functions somewhere else also copies our int3, or our jump, whose offset
 * then leads astray. Either ends in a signal, and at that point the copy can still be put right. */
#pragma once

#include "tracer/control/model.h"

/* True if the signal came of such a copy. The thread is then to be resumed without it. */
bool copies_rescue(struct thread *thread, const siginfo_t *info);
