/* Cleaning up after a controller that was killed. */
#pragma once

#include "base/proc.h"

/* Repairs the processes and all their descendants, and adds those that needed it to `repaired`. It goes on
 * after a failure, and returns the first. */
struct error *repair_family(const pid_vec *pids, pid_vec *repaired) MUST_CHECK;
