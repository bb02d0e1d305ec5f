/* Counts events without sampling them: in a process and all that it starts, or on every CPU. */
#pragma once

#include "pmu/event.h"
#include "pmu/tally.h"

struct meter;

struct meter_target {
    pid_t pid;     /* or 0 for the whole machine */
    bool at_exec;  /* it starts by itself at the process's next exec */
    bool children; /* threads are always followed */
};

/* Opens the events, stopped. They must have passed trial_open(), and outlive the meter. */
struct error *meter_open(const event_vec *events, struct meter_target target,
                         struct meter **meter) MUST_CHECK;
void meter_free(struct meter *meter);

void meter_start(const struct meter *meter);
void meter_stop(const struct meter *meter);
struct tally meter_read(const struct meter *meter, size_t event);
/* Whether threads kept starting while it was opened, so that some may be missing. */
bool meter_may_miss_threads(const struct meter *meter);
