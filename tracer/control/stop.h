/* Turns what waitid() says about a traced thread into a typed event.
 *
 * A stop for a signal is only looked at, never collected. Should we die, the kernel then delivers the signal;
 * had we collected it, the program would lose a signal, or run on from the byte after an int3. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum stop_kind {
    STOP_GONE,    /* it has died, and is no longer ours */
    STOP_EXITING, /* it will run no more code */
    STOP_BIRTH,   /* it has made a thread or a process */
    STOP_VFORK,   /* the same, and will wait for it */
    STOP_VFORK_DONE,
    STOP_EXEC,
    STOP_PAUSE,   /* we asked for it, or it is new, or it was continued */
    STOP_GROUP,   /* job control */
    STOP_SYSCALL, /* at the start or the end of one */
    STOP_SIGNAL,
};

struct stop {
    enum stop_kind kind;
    pid_t tid;
    int signal;
};

/* Looks for a stop of one thread, or of any if `tid` is 0, without waiting. It stays there to be seen again
 * until the thread is resumed or the stop collected. */
bool stop_peek(pid_t tid, struct stop *stop);
/* The same, waiting up to `timeout_ns`. False at once for a thread that cannot stop any more. SIGCHLD must be
 * blocked. */
bool stop_await(pid_t tid, uint64_t timeout_ns, struct stop *stop);
void stop_collect(const struct stop *stop);
/* Whether the thread has died. A main thread's death is not reported until the others' are. */
bool stop_is_ruled_out(pid_t tid);
