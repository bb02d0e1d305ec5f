/* Events' totals over one run or several, on their way into a session. */
#pragma once

#include "pmu/event.h"
#include "pmu/tally.h"
#include "store/writer.h"

struct total {
    char *name, *unit;
    uint32_t runs, runs_with_value;
    double mean, squares; /* of the distances from the mean */
    struct tally sum;
};

typedef VEC(struct total) total_vec;

/* They are stored in the order in which they were first named. One without a run is left out. */
void totals_name(total_vec *totals, const char *name, const char *unit);
void totals_add_event(total_vec *totals, const struct event *event, struct tally tally);
/* A figure that no perf event gave; NAN if it is not known. */
void totals_add_figure(total_vec *totals, const char *name, const char *unit, double value,
                       uint64_t elapsed_ns);
void totals_store(const total_vec *totals, struct writer *writer);
void totals_free(total_vec *totals);
