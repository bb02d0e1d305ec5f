/* Finds the counts that are not whole because the program has put other code over their patches. */
#pragma once

#include "tracer/control/model.h"

/* At the end of the thread's process, or of the recording. */
void audit_finally(const struct thread *thread);
/* While it runs. Code that it is just moving or unloading may pass for lost. */
void audit_so_far(const struct space *space);
