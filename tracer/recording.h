/* One recording, from start to end, as the front process runs it. */
#pragma once

#include "base/proc.h"
#include "patcher/selection.h"
#include "tracer/recorder.h"

struct recording_options {
    struct recorder_options recorder;
    struct selection selection;
    const char *output;   /* may hold %p, %h and %q{VAR}; NULL to store nothing */
    char *const *command; /* or NULL, to attach to `pid` */
    pid_t pid;            /* with neither, the whole system is recorded until it is told to stop */
    const pid_vec *crew;  /* NULL, or all that are recorded together (tracer/crew.h). %p is the first */
    uint64_t duration_ns; /* or 0 */
    uint64_t frame_ns;    /* the interval of the recorder's feed, if it has one */
    /* NULL, or called once every process has been forked, and so threads may be started. */
    void (*started)(pid_t pid);
    /* Called once, without a command, when all is armed. */
    void (*armed)(pid_t pid, const char *command);
    /* NULL, or called after each commit but the last. */
    void (*committed)(const struct recorder_totals *totals);
    /* NULL, or called before the last, unless a launched command is still running. */
    void (*finishing)(void);
};

struct recording_result {
    char *path; /* of the database; the caller frees it */
    bool stored;
    struct recorder_totals totals;
    bool was_interrupted, has_target_ended; /* by a signal; by its own exit */
    int status;                             /* of a launched command */
    int killed_by;                          /* the signal that ended it, or 0 */
    char *unmatched; /* NULL, or the line about a pattern that never matched anything; the caller frees it */
};

/* A launched command is always waited for, also after an error. An error whose code is LAUNCH_NOT_FOUND or
 * LAUNCH_CANNOT_RUN says that it could not be started. */
struct error *recording_run(const struct recording_options *options,
                            struct recording_result *result) MUST_CHECK;
