/* Whether an event opens here, found by opening it on tripline itself. */
#pragma once

#include "pmu/event.h"

#define AUTO_TRIAL_FDS CLEANUP(trial_fds_close)

/* Kept open: the first event of its kind makes the kernel patch itself and wait for every CPU, which must not
 * happen while a target is stopped, nor again and again. */
typedef VEC(int) trial_fds;

void trial_fds_close(trial_fds *held);

/* Returns 0 or an errno value. A period in `attr` asks whether it can be sampled. The event is made to fit
 * where that changes nothing that was asked for: :P gets its precision, a variant that only one kind of core
 * lacks is dropped, and without privilege the kernel is left out. `held` may be NULL. */
int trial_open(struct event *event, trial_fds *held);
/* The same for events that have passed alone, all at once and in their groups. Sets `culprit` on failure. */
int trial_open_together(const struct event *events, size_t count, const struct event **culprit);
/* "cannot VERB NAME: why; what to try instead" */
struct error *trial_explain(const char *verb, const struct event *event, int code) MAKES_ERROR;
/* Refuses an event whose modes leave nothing to count. */
struct error *trial_check_modes(const struct event *event) MUST_CHECK;

/* NULL if perf events can be had at all; else why not, which the caller frees. */
char *trial_why_no_events(trial_fds *held);
long kernel_setting(const char *name, long otherwise);
