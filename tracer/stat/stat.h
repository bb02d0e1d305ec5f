/* Counts events in a command, a process or the whole machine, and stores their totals as a session. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct stat_options {
    VEC(const char *) events; /* each -e, which may be a list; none: the default */
    char *const *command;     /* or NULL */
    pid_t pid;                /* or 0 */
    bool system_wide, children, passes, power;
    uint32_t repeats;     /* 1 or more */
    uint64_t duration_ns; /* of each run, or 0 */
    const char *output;   /* may hold %p, %h and %q{VAR} */
    const char *label;    /* or NULL */
    /* Called once, when counting has begun without a command. `pid` is 0 for the whole machine. */
    void (*armed)(pid_t pid, const char *command);
    /* Called when the session is stored, which may be before the command ends. */
    struct error *(*stored)(void *context, const char *path, int64_t session_id);
    void (*waiting)(void);
    void *context;
};

/* Sets `status` to that of the command: of the first run that failed, if any did. An error whose code is
 * LAUNCH_NOT_FOUND or LAUNCH_CANNOT_RUN says that it could not be started. */
struct error *stat_run(const struct stat_options *options, int *status) MUST_CHECK;
