/* The time that threads spend blocked, from either witness.
 *
 * perf samples a thread as it leaves its CPU, then says whether it was only preempted, and later that it is
 * back. Where that is not allowed, the controller looks at the threads on a timer. */
#pragma once

#include "tracer/front/frames.h"
#include "tracer/front/tasks.h"

/* All zeroes but for the first three is a new one. */
struct waits {
    struct tasks *tasks;
    struct framer *framer;
    bool has_stacks;
    struct map by_tid, by_serial;
};

/* Any of perf's records in the window but a mapping. */
void waits_apply_record(struct waits *waits, const struct record *record);
void waits_apply_message(struct waits *waits, const struct message_wait *message);
void waits_end_thread(struct waits *waits, uint32_t serial);
/* Writes what the waits in progress have lasted until then. */
void waits_catch_up(struct waits *waits, uint64_t time_ns);
void waits_free(struct waits *waits);
