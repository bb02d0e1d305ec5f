/* A count, with how long it should have been counted and how long it was. When there are more events than
 * counters, the kernel lets them take turns. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define TALLY_READ_FORMAT (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

/* As read() gives it. */
struct tally {
    uint64_t raw, enabled_ns, running_ns;
};

#define TALLY_UNKNOWN ((struct tally){.enabled_ns = 1})

/* One thread's event that has a descriptor for each CPU. Each is enabled whenever the thread runs, but
 * running only while that is on its CPU. All zeroes is an empty one. */
struct split_tally {
    struct tally sum;
    uint64_t elsewhere_ns; /* on CPUs that do not have the event */
    bool has_parts;
};

static inline void tally_add(struct tally *total, struct tally part)
{
    total->raw += part.raw;
    total->enabled_ns += part.enabled_ns;
    total->running_ns += part.running_ns;
}

/* The descriptors must be stopped in the opposite order to that in which they were started. Then all of them
 * cover the shortest one's time, and the moments between them are not taken for turns. */
static inline void split_tally_add(struct split_tally *split, struct tally part, bool has_event)
{
    if (!split->has_parts || part.enabled_ns < split->sum.enabled_ns)
        split->sum.enabled_ns = part.enabled_ns;
    split->has_parts = true;
    split->sum.raw += has_event ? part.raw : 0;
    *(has_event ? &split->sum.running_ns : &split->elsewhere_ns) += part.running_ns;
}

static inline struct tally split_tally_total(const struct split_tally *split)
{
    struct tally total = split->sum;
    bool is_whole = total.running_ns + split->elsewhere_ns >= total.enabled_ns;
    total.enabled_ns = is_whole ? total.running_ns : total.enabled_ns - split->elsewhere_ns;
    return total;
}

static inline bool tally_is_scaled(struct tally tally)
{
    return tally.running_ns < tally.enabled_ns;
}

/* An event that was never due, because its threads slept, has the value 0. */
static inline bool tally_has_value(struct tally tally)
{
    return tally.running_ns || !tally.enabled_ns;
}

/* What the count would have been without turns, over what it is. */
static inline double tally_factor(struct tally tally)
{
    return tally.running_ns && tally_is_scaled(tally) ? (double)tally.enabled_ns / (double)tally.running_ns
                                                      : 1;
}
