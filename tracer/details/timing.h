/* The memory in which --time works, and what is read from it. See runtime_timing.inc. */
#pragma once

#include "tracer/control/remote.h"
#include "tracer/control/resume.h"

struct clock_reading {
    uint64_t ns, ticks;
};

struct clock_reading timing_read_clocks(void);

/* Whether a thread may be in the routines that time a call or record a hit. */
static inline bool timing_is_on(const struct space *space)
{
    return space->journal.header.timing.starts.value || space->journal.header.timing.hit_bytes;
}

/* Turns timing and probes on, and gives the process an empty table of starts: at arming, and again in a
 * forked child. */
struct error *timing_begin(struct remote *remote) MUST_CHECK;
/* Finds the function's histogram in the pool, and makes sure that the process has that mapped. */
struct error *timing_place(struct thread *thread, const struct binary *binary, const struct site *site,
                           uint64_t *offset) MUST_CHECK;
/* Sends what has changed in the space's pool. */
void timing_report(const struct space *space);
void timing_free(struct histograms *histograms);

/* If the thread has faulted at the clock, turns timing off and lets it go on. */
bool timing_rescue(struct thread *thread);
/* Before a signal is delivered: its handler may leave the frame on a stack that no thread is on. */
void timing_note_signal(struct thread *thread);
/* Turns it off for a space whose threads are parked, so that its memory can go. */
void timing_stop(struct space *space, const resume_vec *points);
struct error *timing_unmap(struct remote *remote) MUST_CHECK;
