/* The controller: a small process of its own that traces the target. It never waits for the disk or the
 * terminal, and when the front process goes away, for whatever reason, it puts everything back. */
#pragma once

#include "base/clock.h"
#include "patcher/selection.h"
#include "store/writer.h"

#define TICK_NS (400 * NS_PER_MS)

struct controller_options {
    enum session_counting counting;
    const struct selection *selection;
    bool edges, first_hit;
    double max_overhead_percent; /* or 0 */
    bool children;
    bool is_live;             /* counts are shown as they come, and so may ORDER_PAUSE */
    uint64_t tick_ns;         /* between two MESSAGE_TICK, or 0 for TICK_NS */
    bool launched;            /* the target is about to exec, and nothing before that is recorded */
    pid_t expected_pid;       /* otherwise the target, which is only looked at until the socket names it */
    bool expects_glibc;       /* see tracer/own_glibc.h */
    bool confirm_loaded;      /* send MESSAGE_LOADED, if the program can be seen to load nothing later */
    bool hold_loaded;         /* send that or MESSAGE_LOADING in any case */
    uint64_t timer_period_ns; /* or 0, and none of these three */
    bool timer_samples, timer_waits, timer_stacks;
};

/* The body of the controller's process. The first thing on `socket` is the target's pid; then come orders,
 * and messages go the other way (tracer/message.h). */
void controller_run(const struct controller_options *options, int socket);

/* Takes out of a process whatever a controller that died has left in it. `found` says whether there was
 * anything. A process without anything is only looked at. */
struct error *controller_repair(pid_t pid, bool *found) MUST_CHECK;
