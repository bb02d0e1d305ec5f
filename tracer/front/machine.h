/* What a recording of the whole system needs that one of a process does not. */
#pragma once

#include "tracer/front/tasks.h"

/* Says what to do, if it is not allowed. */
struct error *machine_check(void) MUST_CHECK;
/* Adds every process, thread and mapping that there is now. Reads no binary. */
void machine_survey(struct tasks *tasks, struct catalog *catalog);
