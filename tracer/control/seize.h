/* PTRACE_SEIZE that cannot wait for ever.
 *
 * The kernel makes it wait while any thread of the process is in execve(), and execve() waits until the other
 * threads are gone, which those that we trace already cannot be without us. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Returns 0 or an errno value: EINTR if it has waited for a while, so serve the stops and try again. */
int seize_briefly(pid_t tid, uintptr_t options);
