/* One session's figures by function, in memory. A real number that is not known is NAN. */
#pragma once

#include "report/holdings.h"
#include "report/ratios.h"
#include "store/store.h"

#include <stdbool.h>

struct profile_session {
    int64_t id, pid, duration_ns, lost_samples;
    int64_t parts;                                        /* of a sum, or 0 */
    const char *label, *selection, *filter, *data_filter; /* or NULL */
    const char *command, *host, *started_at, *status;
    const char *stacks; /* "dwarf" or "fp"; NULL without them */
    double exit_code;
    bool attached, counted, eager, timer_sampled, filtered_in_kernel, system_wide, is_stat;
    bool has_off_cpu, off_cpu_by_timer, has_edges;
    bool is_first_hit; /* and so not `counted` */
};

struct profile_event {
    int64_t id;
    const char *name;
    bool is_clock, is_time_base, is_data_filtered, has_fixed_period;
    int64_t samples, truncated_samples;
    double per_sample;   /* the events that a sample stands for, on average */
    double ns_per_event; /* of the time base */
};

struct profile_counter {
    const char *name;
    const char *unit; /* or NULL */
    double value, deviation;
    int64_t raw_value, enabled_ns, running_ns, runs;
};

/* What the samples of one event say of one function. */
struct measure {
    int64_t samples;
    double amount;
};

struct profile_function {
    int64_t id, line;
    const char *name, *module;
    const char *file;          /* or NULL */
    const char *why_uncounted; /* or NULL; if not, `calls` is a lower bound */
    int64_t calls;
    bool also_inlined, is_in_system_library, has_blocks;
    bool filtered;        /* the measures are lower bounds */
    struct measure time;  /* in ns */
    struct measure total; /* the same, with its callees */
    double overhead_ns, first_hit_ns;
    struct measure *events; /* one for each of the profile's; NULL if it has only a clock */
};

/* Two of the profile's events, by their indexes, whose quotient means something. */
struct profile_ratio {
    const struct ratio *ratio;
    size_t numerator, denominator;
};

struct profile_note {
    const char *text;
    bool is_warning;
};

struct profile_reason {
    const char *why;
    int64_t functions;
    const char *busiest; /* of those, the one with the most calls while it was watched */
    int64_t busiest_calls;
};

/* Of the functions that ran, those that --blocks, --time or --hook named. */
struct profile_details {
    int64_t served, refused;
    VEC(struct profile_reason) reasons;
};

/* A row of the view `probes`. */
struct profile_probe {
    const char *text;
    int64_t hits, dropped;
    const char *why_incomplete; /* or NULL */
};

struct profile {
    struct profile_session session;
    VEC(struct profile_event) events;
    const struct profile_event *time_event; /* NULL if the session did not sample */
    VEC(struct profile_function) functions; /* those that were called, sampled or on a sampled stack */
    VEC(struct profile_reason) uncounted;   /* the commonest first */
    struct profile_details blocks, timed, hooked;
    VEC(struct profile_probe) probes;
    VEC(struct profile_ratio) ratios;
    VEC(struct profile_counter) counters;
    VEC(struct profile_note) notes;
    int64_t functions_watched, functions_called, calls, waits;
    double self_ns, overhead_ns, blocked_ns;
    bool is_by_first_hit; /* the order of the functions */
    holdings owned;
};

#define AUTO_PROFILE CLEANUP(profile_free)

/* After store_begin_reading() has picked the session. */
struct error *profile_load(struct store *store, struct profile *profile) MUST_CHECK;
void profile_free(struct profile *profile);
/* NULL for one that did not run. The functions must still be as they were loaded, in the order of their ids.
 */
const struct profile_function *profile_function_with(const struct profile *profile, int64_t id);

/* The time in the kernel, if the session's samples are of user mode only; otherwise NULL. */
const struct profile_counter *profile_unseen_time(const struct profile *profile);

/* Whether the event says more than the time columns do. */
bool profile_event_is_extra(const struct profile_event *event);

/* Whether a filter has dropped some of the event's samples, which makes every total a lower bound. */
bool profile_event_is_filtered(const struct profile *profile, const struct profile_event *event);

/* NAN if either event has too few samples in the function to say, or is filtered there. */
double profile_ratio_of(const struct profile *profile, const struct profile_ratio *ratio,
                        const struct profile_function *function);
/* The error of that, as a fraction of it. */
double profile_ratio_error(const struct profile_ratio *ratio, const struct profile_function *function);

double counter_running_share(const struct profile_counter *counter);
/* Whether it took turns with other events, so that its value is an estimate. */
bool counter_is_scaled(const struct profile_counter *counter);

/* Sample counts are taken as Poisson, and both of these hold with 95% confidence. */
/* The error of the amount, as a fraction of it. NAN without samples. */
double measure_error(struct measure measure);
/* An amount that a function without samples stays below. */
double measure_bound(double per_sample);
double profile_ns_per_sample(const struct profile *profile);

/* Of counts or times, which stay at INT64_MAX rather than wrap. */
static inline int64_t saturated_sum(int64_t a, int64_t b)
{
    int64_t sum = 0;
    return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}
