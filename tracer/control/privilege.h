/* Programs that gain privileges when they start, and whether tracing would keep those from them. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whether we may trace any process, so that the kernel withholds nothing on our account. */
bool privilege_is_held(void);
/* Whether the thread would gain any by running `path`, as execveat() would find it from `directory`. */
bool privilege_gained_by(pid_t tid, int directory, const char *path);
