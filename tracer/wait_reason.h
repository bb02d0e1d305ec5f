/* Why a thread is blocked, in the words that a programmer would use. */
#pragma once

#include <stddef.h>

#define WAIT_REASON_MAX 48

/* From the names of the kernel's frames, the innermost first: the system call, or else the function that
 * asked to sleep. NULL if the thread is stopped by a tracer or a signal, which is no wait. The result may
 * point into a name. */
const char *wait_reason_of_frames(const char *const *names, size_t count);
/* From /proc: the system call's number, or -1, and the wait channel, which may be "" or "0". */
void wait_reason_of_syscall(long number, const char *channel, char reason[WAIT_REASON_MAX]);
