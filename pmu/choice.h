/* What a recording will sample, given what the user asked for and what the machine allows. */
#pragma once

#include "pmu/trial.h"

#include <stdint.h>

struct choice_request {
    const char *const *lists; /* each a comma-separated list of events */
    size_t list_count;
    uint64_t frequency, period; /* 0: not given */
    bool force_timer;
};

struct choice {
    event_vec events;  /* exactly one is the time base */
    event_vec counted; /* those that this machine can count, but not sample */
    bool use_timer;    /* perf events are not to be had: the one event is a clock with a period */
    char *notice;      /* NULL, or a line on what had to be done otherwise than usual */
    trial_fds held;
};

/* The caller frees the choice, also after an error. */
struct error *choice_make(const struct choice_request *request, struct choice *choice) MUST_CHECK;
void choice_free(struct choice *choice);

const struct event *choice_time_base(const struct choice *choice);
