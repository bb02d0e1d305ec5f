#include "report/details/durations.h"

#include "report/match.h"
#include "report/queries.h"
#include "report/text/text.h"

#include <inttypes.h>
#include <math.h>

#define MOST_BARS 20
/* For bars, with those in the gaps. Few calls get few, or chance would look like modes. */
#define FEWEST_PLACES 12
#define MOST_PLACES 48
#define FINEST_BARS 8 /* to a doubling, as they are recorded */

static struct timed_function timing_of(struct query *row)
{
    return (struct timed_function){.id = query_int(row, 0),
                                   .name = row_copy(row, 1, "?"),
                                   .module = row_copy(row, 2, ""),
                                   .has_calls = query_type(row, 3) != VALUE_NULL,
                                   .calls = query_int(row, 3),
                                   .timed = query_int(row, 4),
                                   .tail_calls = query_int(row, 5),
                                   .unfinished = query_int(row, 6),
                                   .lost = query_int(row, 7),
                                   .total_ns = query_real(row, 8),
                                   .p50_ns = query_real(row, 9),
                                   .p99_ns = query_real(row, 10),
                                   .max_ns = query_real(row, 11),
                                   .why_untimed = row_copy(row, 12, NULL)};
}

struct error *timed_function_load(struct store *store, int64_t function_id, struct timed_function *timing)
{
    AUTO_QUERY struct query *row = NULL;
    TRY(queries_open(store, "timing", &row));
    query_restart_with(row, function_id);
    if (query_next(row))
        *timing = timing_of(row);
    return query_error(row);
}

void timed_function_free(struct timed_function *timing)
{
    free(timing->name);
    free(timing->module);
    free(timing->why_untimed);
    VEC_FREE(&timing->ranges);
}

static struct error *load_timings(struct store *store, const struct pattern *pattern,
                                  struct durations *durations)
{
    AUTO_QUERY struct query *row = NULL;
    TRY(queries_open(store, "timings", &row));
    while (query_next(row)) {
        bool is_uncalled = query_type(row, 3) != VALUE_NULL && !query_int(row, 3);
        if (!pattern->text && is_uncalled)
            durations->uncalled++;
        else if (!pattern->text || function_match_row(pattern, row, 13))
            VEC_PUSH(&durations->timings, timing_of(row));
    }
    return query_error(row);
}

static struct error *load_ranges(struct store *store, struct durations *durations)
{
    AUTO_QUERY struct query *row = NULL;
    TRY(queries_open(store, "durations", &row));
    VEC_EACH (timing, &durations->timings) {
        query_restart_with(row, timing->id);
        while (query_next(row))
            VEC_PUSH(&timing->ranges,
                     (struct duration_range){query_int(row, 0), query_int(row, 1), query_int(row, 2),
                                             query_int(row, 3), query_int(row, 4)});
        TRY(query_error(row));
    }
    return NULL;
}

struct error *durations_load(struct store *store, const char *name, struct durations *durations)
{
    CLEANUP(pattern_free) struct pattern pattern = {0};
    if (name)
        TRY(error_wrap(pattern_parse(name, &pattern), "--durations"));
    durations->is_narrowed = name != NULL;
    TRY(load_timings(store, &pattern, durations));
    if (name && !durations->timings.count)
        return error_new("--durations: no function that session %" PRId64
                         " timed matches '%s'; name it to 'record --time'",
                         durations->session->id, name);
    return load_ranges(store, durations);
}

void durations_free(struct durations *durations)
{
    VEC_EACH (timing, &durations->timings)
        timed_function_free(timing);
    VEC_FREE(&durations->timings);
}

/* The place of a range among all that could be recorded. */
static int64_t step_of(const struct duration_range *range)
{
    int doublings = 0;
    double fraction = frexp(fmax((double)range->low_ns, 1), &doublings);
    return (int64_t)doublings * FINEST_BARS + (int64_t)((2 * fraction - 1) * FINEST_BARS);
}

static int64_t start_of(int64_t step)
{
    double ns = ldexp(1 + (double)(step % FINEST_BARS) / FINEST_BARS, (int)(step / FINEST_BARS) - 1);
    return ns < 9e18 ? (int64_t)ceil(fmax(ns, 0)) : INT64_MAX;
}

static duration_range_vec join_ranges(const duration_range_vec *ranges, int64_t steps)
{
    duration_range_vec bars = {0};
    VEC_EACH (range, ranges) {
        int64_t first = step_of(range) / steps * steps, low_ns = range->low_ns > 0 ? start_of(first) : 0;
        int64_t end_ns = bars.count ? bars.items[bars.count - 1].high_ns : low_ns;
        if (low_ns > end_ns)
            VEC_PUSH(&bars, (struct duration_range){.low_ns = end_ns, .high_ns = low_ns});
        if (low_ns >= end_ns || !bars.count)
            VEC_PUSH(&bars, (struct duration_range){.low_ns = low_ns, .high_ns = start_of(first + steps)});
        struct duration_range *bar = &bars.items[bars.count - 1];
        bar->calls = saturated_sum(bar->calls, range->calls);
        bar->total_ns = saturated_sum(bar->total_ns, range->total_ns);
        bar->max_ns = range->max_ns;
    }
    return bars;
}

duration_range_vec timed_function_histogram(const struct timed_function *timing)
{
    const duration_range_vec *ranges = &timing->ranges;
    int64_t span = ranges->count ? step_of(&ranges->items[ranges->count - 1]) - step_of(ranges->items) : 0;
    double places = fmin(FEWEST_PLACES + sqrt(fabs((double)timing->timed)), MOST_PLACES);
    for (int64_t steps = 1;; steps *= 2) {
        duration_range_vec bars = join_ranges(ranges, steps);
        if (bars.count <= MOST_BARS && span < steps * (int64_t)places)
            return bars;
        VEC_FREE(&bars);
    }
}

static void add_ending(char **text, int64_t calls, const char *how)
{
    if (calls > 0)
        text_append(text, "; %s %s", units_count(calls).text, how);
}

char *timed_function_describe(const struct timed_function *timing)
{
    char *text =
        timing->timed
            ? text_format("p50 %s, p99 %s, max %s, of %s timed call%s", units_duration(timing->p50_ns).text,
                          units_duration(timing->p99_ns).text, units_duration(timing->max_ns).text,
                          units_count(timing->timed).text, plural(timing->timed))
            : text_copy("no call was timed");
    if (timing->why_untimed) {
        text_append(&text, "%s: %s", timing->timed ? "; others may be missing" : "", timing->why_untimed);
        return text;
    }
    add_ending(&text, timing->tail_calls, "left by a tail jump");
    add_ending(&text, timing->unfinished, "never returned");
    add_ending(&text, timing->lost, "lost");
    return text;
}

#define MEASURING "Wall time, with callees and 20-30 ns of measuring"

const char *durations_caveat(const struct profile_session *session)
{
    return session->eager ? MEASURING "."
                          : MEASURING ", and about 50 µs for each counted function that is first called "
                                      "inside; record with --eager or --include to avoid that.";
}
