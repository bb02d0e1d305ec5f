/* From an event's name to what perf_event_open() wants. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define EVENTS_MAX 4096
#define MAX_PRECISION 3 /* of precise_ip */

typedef VEC(int) cpu_list;

/* The event as one PMU knows it, where that PMU serves only some CPUs. */
struct event_variant {
    uint32_t type;
    uint64_t config, config1, config2;
    unsigned precise_ip;
    cpu_list cpus;
};

struct event {
    char *name;                  /* as typed */
    struct perf_event_attr attr; /* what to count, in which modes, and how often to sample it */
    /* None: `attr` opens on any CPU. Otherwise it is the first of these, and the event is their sum. */
    VEC(struct event_variant) variants;
    /* 0, or a number that it shares with its neighbours in the list. The first of them leads. */
    unsigned group;
    char *variable; /* of a breakpoint that has no address until a process has been looked at; or NULL */
    char *unit;     /* or NULL */
    double scale;   /* how many of those one count is */
    bool is_time_base;
    bool has_own_rate;     /* its name gave a period or a frequency */
    bool is_most_precise;  /* :P, so that precise_ip is whatever opens */
    bool is_machine_wide;  /* its PMU counts for a package or a core, and cannot follow a process */
    bool is_kernel_only;   /* it would silently count 0 in user mode */
    bool is_kernel_denied; /* only user mode is counted, for want of privilege */
};

typedef VEC(struct event) event_vec;

/* One event. An error is a bare cause, which is empty if nothing knows the name. */
struct error *event_parse(const char *text, const char *group_modifiers, struct event *event) MUST_CHECK;
/* Adds the events of a comma-separated list, but for those that are there already. */
struct error *events_parse(const char *list, event_vec *events) MUST_CHECK;
void event_free(struct event *event);
void events_free(event_vec *events);
/* How many events from this one on are scheduled together: 1 outside a group. */
size_t events_group_size(const event_vec *events, size_t leader);

/* Whether it counts nanoseconds of CPU time. */
bool event_is_clock(const struct event *event);
bool event_is_cycles(const struct event *event);
/* Whether it needs one of a PMU's counters, for which events may have to take turns. */
bool event_takes_counter(const struct event *event);
bool event_is_breakpoint(const struct event *event);
/* Whether PERF_SAMPLE_ADDR tells what it touched. A precise event that touched nothing gives 0. */
bool event_has_data_address(const struct event *event);

/* The variant that serves this CPU, or NULL. */
const struct event_variant *event_variant_on(const struct event *event, int cpu);
void event_variant_apply(const struct event_variant *variant, struct perf_event_attr *attr);
/* Turns a copy of the event's `attr` into the one for this CPU, with a breakpoint's latest address. False if
 * the event does not exist there. */
bool event_fit_cpu(const struct event *event, int cpu, struct perf_event_attr *attr);

/* A close-on-exec descriptor, or -1 and errno. `tid` 0 is the caller, and `cpu` -1 is any. */
int event_open(const struct perf_event_attr *attr, pid_t tid, int cpu);
/* The same in the group of the descriptor `leader`, or of its own if that is -1. */
int event_open_in_group(const struct perf_event_attr *attr, pid_t tid, int cpu, int leader);
