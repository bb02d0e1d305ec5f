/* Starting the user's command, with the streams, descriptors, environment and signal state that it would have
 * had without us. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

/* The codes of the errors that mean the command could not be started, as a shell tells them apart. */
enum {
    LAUNCH_NOT_FOUND = -127,
    LAUNCH_CANNOT_RUN = -126,
};

struct launch {
    char *const *arguments;
    char *path;
    char *interpreter;  /* of a script, or NULL */
    bool expects_glibc; /* so our own loader and libc are worth reading while it starts */
    pid_t pid;
    int channel;
};

/* Finds the program, and refuses one that cannot be recorded. */
struct error *launch_prepare(char *const *arguments, struct launch *launch) MUST_CHECK;
/* Forks. The child lets `tracer` (or 0) trace it, and waits. `ignores_children` is how we found SIGCHLD. */
struct error *launch_fork(struct launch *launch, pid_t tracer, bool ignores_children) MUST_CHECK;
/* Has the child exec, and returns when it has. */
struct error *launch_release(struct launch *launch) MUST_CHECK;
/* A child that was not released exits without running anything. */
void launch_free(struct launch *launch);
