/* From an event's name to what perf_event_open() wants. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <linux/perf_event.h>
#include <stdbool.h>
#include <sys/types.h>

struct event {
    char *name;                  /* as typed */
    struct perf_event_attr attr; /* what to count, in which modes, and how often to sample it */
    bool is_time_base;
};

typedef VEC(struct event) event_vec;

/* Takes perf's generic names, rNNNN and whatever libpfm4 knows, each with an optional :u or :k. */
struct error *event_parse(const char *name, struct event *event) MUST_CHECK;
/* Adds the events of a comma-separated list, but for those that are there already. */
struct error *events_parse(const char *list, event_vec *events) MUST_CHECK;
void events_free(event_vec *events);

/* Whether it counts nanoseconds of CPU time. */
bool event_is_clock(const struct event *event);
bool event_is_cycles(const struct event *event);
/* Whether it only ever happens in the kernel, so that it silently counts 0 in user mode. */
bool event_needs_kernel(const struct event *event);

/* A close-on-exec descriptor, or -1 and errno. `tid` 0 is the caller, and `cpu` -1 is any. */
int event_open(const struct perf_event_attr *attr, pid_t tid, int cpu);
/* Some names that this machine can sample, as a list for a message. The caller frees it. */
char *event_suggestions(void);
