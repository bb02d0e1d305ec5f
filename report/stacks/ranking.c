#include "report/stacks/ranking.h"

#include "report/text/suggestion.h"
#include "report/text/text.h"

#include <errno.h>
#include <math.h>

/* A ranking's first name is the one that messages use. */
static const struct {
    enum ranking ranking;
    enum {
        ANY_METRIC,
        ON_CPU,
        OFF_CPU
    } only;
    const char *names[7];
} columns[] = {
    {RANK_BY_MAIN, ANY_METRIC, {"share", "time", "blocked"}},
    {RANK_BY_SELF, ANY_METRIC, {"self", "self_ns"}},
    {RANK_BY_TOTAL, ANY_METRIC, {"total", "total_ns"}},
    {RANK_BY_COUNT, ON_CPU, {"samples"}},
    {RANK_BY_COUNT, OFF_CPU, {"waits", "wakes/s", "wakeups", "wakeups_per_second", "count"}},
    {RANK_BY_MEAN, OFF_CPU, {"mean", "mean_ns"}},
    {RANK_BY_LONGEST, OFF_CPU, {"max", "max_ns"}},
    {RANK_BY_CALLS, ANY_METRIC, {"calls"}},
    {RANK_BY_SELF_PER_CALL, ON_CPU, {"self/call", "self_per_call", "self_ns_per_call"}},
    {RANK_BY_NAME, ANY_METRIC, {"name", "function", "thread", "process", "command"}},
    {RANK_BY_MODULE, ANY_METRIC, {"module"}},
};

struct error *ranking_parse(const char *column, const struct metric *metric, unsigned own,
                            enum ranking *ranking)
{
    *ranking = RANK_BY_MAIN;
    if (!column)
        return NULL;
    unsigned offered = own | RANKINGS(RANK_BY_MAIN) | RANKINGS(RANK_BY_COUNT) | RANKINGS(RANK_BY_MEAN) |
                       RANKINGS(RANK_BY_LONGEST) | RANKINGS(RANK_BY_NAME);
    if (!metric->profile->session.counted)
        offered &= ~(RANKINGS(RANK_BY_CALLS) | RANKINGS(RANK_BY_SELF_PER_CALL));
    AUTO_GUESS struct guess guess = {.typed = column};
    AUTO_FREE char *list = NULL;
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        if (!(offered & RANKINGS(columns[i].ranking)) ||
            columns[i].only == (metric->is_off_cpu ? ON_CPU : OFF_CPU))
            continue;
        *ranking = columns[i].ranking;
        for (const char *const *name = columns[i].names; *name; name++) {
            if (strcasecmp(column, *name) == 0)
                return NULL;
            guess_offer(&guess, *name, strlen(*name));
        }
        text_append(&list, "%s%s", list ? ", " : "", columns[i].names[0]);
    }
    AUTO_FREE char *aside = suggestion_aside(&guess);
    return error_coded(EINVAL, "cannot sort this view by '%s'%s; use one of %s", column, aside, list);
}

static double value_of(enum ranking ranking, const struct standing *row)
{
    switch (ranking) {
    case RANK_BY_SELF:
        return row->self;
    case RANK_BY_TOTAL:
        return row->total;
    case RANK_BY_COUNT:
        return (double)row->main.count;
    case RANK_BY_CALLS:
        return row->calls;
    case RANK_BY_SELF_PER_CALL:
        return row->self / row->calls;
    case RANK_BY_MEAN:
        return row->main.amount / (double)row->main.count;
    case RANK_BY_LONGEST:
        return row->main.longest;
    default:
        return row->main.amount;
    }
}

/* What is unknown comes after everything that is known. */
static int compare_by(enum ranking ranking, const struct standing *a, const struct standing *b)
{
    if (ranking == RANK_BY_NAME)
        return strcmp(a->name ? a->name : "", b->name ? b->name : "");
    if (ranking == RANK_BY_MODULE)
        return strcmp(a->module ? a->module : "", b->module ? b->module : "");
    double first = value_of(ranking, a), second = value_of(ranking, b);
    return COMPARE(isfinite(second) ? second : -1, isfinite(first) ? first : -1);
}

int ranking_compare(enum ranking ranking, struct standing a, struct standing b)
{
    const enum ranking steps[] = {ranking,       RANK_BY_MAIN, RANK_BY_TOTAL,
                                  RANK_BY_CALLS, RANK_BY_NAME, RANK_BY_MODULE};
    int result = 0;
    for (size_t i = 0; !result && i < COUNT_OF(steps); i++)
        result = compare_by(steps[i], &a, &b);
    return result;
}
