/* What a view weighs by: the samples of one event, or blocked time. */
#pragma once

#include "report/per.h"
#include "report/profile.h"
#include "report/table/sheet.h"

struct metric {
    const struct profile *profile;
    const struct profile_event *event; /* NULL with `is_off_cpu`, or in a session without samples */
    bool is_off_cpu;
    bool is_time; /* amounts are nanoseconds, and not events */
    double scale; /* from the event's periods to amounts */
    const struct per_unit *per;
};

struct weight {
    int64_t count; /* of samples or waits */
    double amount;
    double longest; /* wait */
};

static inline void weight_add(struct weight *sum, struct weight more)
{
    sum->count = saturated_sum(sum->count, more.count);
    sum->amount += more.amount;
    if (more.longest > sum->longest)
        sum->longest = more.longest;
}

/* `event` is a name as the user typed it, or NULL for time. */
struct error *metric_choose(const struct profile *profile, const char *event, bool is_off_cpu,
                            const struct per_unit *per, struct metric *metric) MUST_CHECK;
/* With its unit, as in "1.20 s" or "3.00k page-faults", and divided as --per asks. */
char *metric_describe(const struct metric *metric, double amount);

/* These put a row's figures in columns. In a table, what has no weight is left blank. */
void metric_put_share(struct sheet sheet, const struct metric *metric, double amount, double whole);
/* `name` is the heading, and with "_ns" for time, the key. */
void metric_put_amount(struct sheet sheet, const struct metric *metric, const char *name,
                       struct weight weight);
/* The samples; or the waits with their rate, mean and maximum. A brief table has only the waits and the
 * maximum. */
void metric_put_counts(struct sheet sheet, const struct metric *metric, struct weight weight, bool is_brief);
/* NAN is unknown. Does nothing to a table if the session did not count. */
void metric_put_calls(struct sheet sheet, const struct metric *metric, const char *heading, double calls,
                      const char *if_unknown);
