/* The order of the rows of every view but the joint table. */
#pragma once

#include "report/metric.h"

enum ranking {
    RANK_BY_MAIN,
    RANK_BY_SELF,
    RANK_BY_TOTAL,
    RANK_BY_COUNT,
    RANK_BY_CALLS,
    RANK_BY_SELF_PER_CALL,
    RANK_BY_MEAN,
    RANK_BY_LONGEST,
    RANK_BY_NAME,
    RANK_BY_MODULE,
};

#define RANKINGS(ranking) (1U << (ranking))

/* What a row is ranked by. */
struct standing {
    struct weight main; /* that which its share is of */
    double self, total, calls;
    const char *name, *module; /* or NULL */
};

/* A NULL `column` is RANK_BY_MAIN. `own` is the view's RANKINGS beyond those that come with the metric. A
 * column that the view lacks is an error with the code EINVAL. */
struct error *ranking_parse(const char *column, const struct metric *metric, unsigned own,
                            enum ranking *ranking) MUST_CHECK;
/* Numbers from the largest, names from A. */
int ranking_compare(enum ranking ranking, struct standing a, struct standing b);
