/* What stat will count, given what the user asked for and what the machine allows. */
#pragma once

#include "pmu/sysfs.h"
#include "pmu/trial.h"
#include "tracer/stat/stat.h"

struct stat_choice {
    event_vec events;
    /* NULL, or the name for the context switches that wait() reports, where their event is denied. */
    char *switches;
    bool has_energy_events;
    name_list notes;
    trial_fds held;
};

/* The caller frees the choice, also after an error. */
struct error *stat_choose(const struct stat_options *options, struct stat_choice *choice) MUST_CHECK;
void stat_choice_free(struct stat_choice *choice);
