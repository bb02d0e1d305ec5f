/* The front process as a part of the user's job. It stands between the shell and a launched command, and
 * should be as good as absent: it stops when the command stops, passes on signals that were meant for the
 * command, and ends as the command ends. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

struct job {
    pid_t target; /* or 0 */
    bool launched;
    int signals; /* a signalfd */
    int exit_fd; /* readable once an attached target has exited, or -1 */
    bool has_ended;
    int status;       /* of a launched command, as a shell gives it */
    int killed_by;    /* the signal, or 0 */
    bool interrupted; /* the user has asked an attached recording to end */
};

/* Takes over the signals. The command must have been forked, so that it does not inherit that. */
struct error *job_begin(struct job *job, pid_t target, bool launched) MUST_CHECK;
/* Acts on whatever has happened, without waiting. */
void job_update(struct job *job);
/* Whether SIGINT, SIGTERM, SIGHUP or SIGQUIT has come since then. They stay blocked after job_free(). */
bool job_is_told_to_end(void);
/* Waits for a launched command, if it still runs, and reaps it. */
void job_await(struct job *job);
void job_free(struct job *job);
