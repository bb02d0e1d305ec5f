/* How long the calls of the functions that `record --time` named took. */
#pragma once

#include "report/profile.h"
#include "report/table/sheet.h"

/* The calls that took at least `low_ns`, and less than `high_ns`. */
struct duration_range {
    int64_t low_ns, high_ns, calls, total_ns, max_ns;
};

typedef VEC(struct duration_range) duration_range_vec;

/* A row of the view `timings`. */
struct timed_function {
    int64_t id;
    char *name, *module;
    char *why_untimed; /* or NULL; if not, only `timed` and the durations of those calls are known */
    bool has_calls;
    int64_t calls, timed, tail_calls, unfinished, lost;
    double total_ns, p50_ns, p99_ns, max_ns; /* NAN without a timed call */
    duration_range_vec ranges;               /* the shortest first */
};

struct durations {
    const struct profile_session *session;
    bool is_narrowed;
    VEC(struct timed_function) timings; /* the most time first */
    size_t uncalled;                    /* left out, unless they were asked for */
};

/* After store_begin_reading(). `name` is NULL for all, of which there may be none. */
struct error *durations_load(struct store *store, const char *name, struct durations *durations) MUST_CHECK;
void durations_free(struct durations *durations);
void durations_print(const struct durations *durations, size_t rows, enum table_format format, FILE *out);

/* Leaves the name NULL if --time did not name the function. Reads no ranges. */
struct error *timed_function_load(struct store *store, int64_t function_id,
                                  struct timed_function *timing) MUST_CHECK;
void timed_function_free(struct timed_function *timing);
/* Its ranges, joined until they fit a screen. One without calls stands for each gap. */
duration_range_vec timed_function_histogram(const struct timed_function *timing);
/* Its percentiles, and the calls that are not among them. */
char *timed_function_describe(const struct timed_function *timing);
/* What the figures include that the program would not have spent by itself. */
const char *durations_caveat(const struct profile_session *session);
