#include "report/profile.h"

#include "image/origin.h"
#include "report/queries.h"

#include <math.h>

#define FEWEST_SAMPLES_IN_RATIO 20

static void read_session(void *context, struct query *row)
{
    struct profile *profile = context;
    const char *counting = row_keep(&profile->owned, row, 11, "none");
    const char *stacks = row_keep(&profile->owned, row, 17, "none"),
               *off_cpu = row_keep(&profile->owned, row, 18, "none");
    profile->session = (struct profile_session){
        .id = query_int(row, 0),
        .label = row_keep(&profile->owned, row, 1, NULL),
        .command = row_keep(&profile->owned, row, 2, ""),
        .pid = query_int(row, 3),
        .host = row_keep(&profile->owned, row, 4, "?"),
        .started_at = row_keep(&profile->owned, row, 5, "?"),
        .duration_ns = query_int(row, 6),
        .exit_code = query_real(row, 7),
        .lost_samples = query_int(row, 8),
        .status = row_keep(&profile->owned, row, 9, ""),
        .attached = query_int(row, 10),
        .counted = strcmp(counting, "none") != 0 && !query_int(row, 22),
        .eager = strcmp(counting, "eager") == 0,
        .timer_sampled = strcmp(row_keep(&profile->owned, row, 12, ""), "timer") == 0,
        .selection = row_keep(&profile->owned, row, 13, NULL),
        .filter = row_keep(&profile->owned, row, 14, NULL),
        .data_filter = row_keep(&profile->owned, row, 15, NULL),
        .filtered_in_kernel = query_int(row, 16),
        .stacks = strcmp(stacks, "none") != 0 ? stacks : NULL,
        .has_off_cpu = strcmp(off_cpu, "none") != 0,
        .off_cpu_by_timer = strcmp(off_cpu, "timer") == 0,
        .system_wide = query_int(row, 19),
        .is_stat = query_int(row, 20),
        .has_edges = query_int(row, 21),
        .is_first_hit = query_int(row, 22),
        .parts = query_int(row, 23),
    };
}

static void read_event(void *context, struct query *row)
{
    struct profile *profile = context;
    VEC_PUSH(&profile->events, (struct profile_event){
                                   .id = query_int(row, 0),
                                   .name = row_keep(&profile->owned, row, 1, "?"),
                                   .is_clock = query_int(row, 2),
                                   .is_time_base = query_type(row, 3) != VALUE_NULL,
                                   .ns_per_event = query_real(row, 3),
                                   .samples = query_int(row, 4),
                                   .per_sample = query_real(row, 5),
                                   .truncated_samples = query_int(row, 6),
                                   .is_data_filtered = query_int(row, 7),
                                   .has_fixed_period = query_int(row, 8),
                               });
}

static void read_counter(void *context, struct query *row)
{
    struct profile *profile = context;
    struct profile_counter counter = {
        .name = row_keep(&profile->owned, row, 0, "?"),
        .unit = row_keep(&profile->owned, row, 1, NULL),
        .value = query_real(row, 2),
        .raw_value = query_int(row, 3),
        .enabled_ns = query_int(row, 4),
        .running_ns = query_int(row, 5),
        .runs = query_int(row, 6),
        .deviation = query_real(row, 7),
    };
    VEC_PUSH(&profile->counters, counter);
}

static void read_blocked(void *context, struct query *row)
{
    struct profile *profile = context;
    profile->waits = query_int(row, 0);
    profile->blocked_ns = query_real(row, 1);
}

static void read_note(void *context, struct query *row)
{
    struct profile *profile = context;
    struct profile_note note = {row_keep(&profile->owned, row, 0, ""), query_int(row, 1) != 0};
    VEC_PUSH(&profile->notes, note);
}

static struct error *warn_of_damage(struct store *store, struct profile *profile)
{
    char *warning = NULL;
    TRY(store_doubt_session(store, profile->session.id, &warning));
    if (warning)
        VEC_PUSH(&profile->notes, (struct profile_note){holdings_add(&profile->owned, warning), true});
    return NULL;
}

static void read_reason(void *context, struct query *row)
{
    struct profile *profile = context;
    struct profile_reason reason = {row_keep(&profile->owned, row, 0, NULL), query_int(row, 1),
                                    row_keep(&profile->owned, row, 3, "?"), query_int(row, 2)};
    if (reason.why)
        VEC_PUSH(&profile->uncounted, reason);
    else
        profile->functions_watched = reason.functions;
}

static void read_probe(void *context, struct query *row)
{
    struct profile *profile = context;
    VEC_PUSH(&profile->probes,
             (struct profile_probe){row_keep(&profile->owned, row, 0, "?"), query_int(row, 1),
                                    query_int(row, 2), row_keep(&profile->owned, row, 3, NULL)});
}

static void add_refusal(struct profile *profile, struct profile_details *details,
                        const struct profile_function *function, const char *why)
{
    size_t at = 0;
    while (at < details->reasons.count && strcmp(details->reasons.items[at].why, why) != 0)
        at++;
    if (at == details->reasons.count)
        VEC_PUSH(&details->reasons,
                 (struct profile_reason){.why = holdings_add(&profile->owned, text_copy(why))});
    struct profile_reason *reason = &details->reasons.items[at];
    if (!reason->functions++ || function->calls > reason->busiest_calls) {
        reason->busiest = function->name;
        reason->busiest_calls = function->calls;
    }
    details->refused++;
}

static void read_details(struct profile *profile, const struct profile_function *function, struct query *row)
{
    const char *why_no_blocks = query_text(row, 17), *why_untimed = query_text(row, 18);
    const char *why_unhooked = query_text(row, 19);
    if (!function->calls && !function->why_uncounted)
        return;
    profile->blocks.served += function->has_blocks;
    profile->timed.served += why_untimed && !*why_untimed;
    if (why_no_blocks)
        add_refusal(profile, &profile->blocks, function, why_no_blocks);
    if (why_untimed && *why_untimed)
        add_refusal(profile, &profile->timed, function, why_untimed);
    profile->hooked.served += why_unhooked && !*why_unhooked;
    if (why_unhooked && *why_unhooked)
        add_refusal(profile, &profile->hooked, function, why_unhooked);
}

static void read_function(void *context, struct query *row)
{
    struct profile *profile = context;
    struct profile_function function = {
        .id = query_int(row, 0),
        .name = row_keep(&profile->owned, row, 1, "?"),
        .module = row_keep(&profile->owned, row, 2, ""),
        .file = row_keep(&profile->owned, row, 3, NULL),
        .line = query_int(row, 4),
        .calls = query_int(row, 5),
        .why_uncounted = row_keep(&profile->owned, row, 6, NULL),
        .also_inlined = query_int(row, 7),
        .filtered = profile->time_event && query_int(row, 9),
        .time = {query_int(row, 8), (double)query_int(row, 10)},
        .overhead_ns = query_real(row, 11),
        .first_hit_ns = query_real(row, 14),
        .is_in_system_library = origin_of(query_text(row, 15)) == ORIGIN_SYSTEM_LIBRARY,
        .total = {query_int(row, 12), (double)query_int(row, 13)},
        .has_blocks = query_int(row, 16),
    };
    read_details(profile, &function, row);
    VEC_PUSH(&profile->functions, function);
    profile->self_ns += function.time.amount;
    profile->overhead_ns += isnan(function.overhead_ns) ? 0 : function.overhead_ns;
    if ((!function.why_uncounted || profile->session.is_first_hit) && function.calls > 0) {
        profile->functions_called++;
        profile->calls = saturated_sum(profile->calls, function.calls);
    }
}

static int compare_ids(const void *a, const void *b)
{
    return COMPARE(((const struct profile_function *)a)->id, ((const struct profile_function *)b)->id);
}

const struct profile_function *profile_function_with(const struct profile *profile, int64_t id)
{
    size_t at = VEC_PARTITION_POINT(&profile->functions, function, function->id < id);
    bool is_found = at < profile->functions.count && profile->functions.items[at].id == id;
    return is_found ? &profile->functions.items[at] : NULL;
}

static void read_function_event(void *context, struct query *row)
{
    const struct profile *profile = context;
    const struct profile_function *function = profile_function_with(profile, query_int(row, 0));
    for (size_t i = 0; function && i < profile->events.count; i++)
        if (profile->events.items[i].id == query_int(row, 1))
            function->events[i] = (struct measure){query_int(row, 2), query_real(row, 3)};
}

static void find_ratios(struct profile *profile)
{
    for (size_t above = 0; above < profile->events.count; above++) {
        for (size_t below = 0; below < profile->events.count; below++) {
            const struct ratio *ratio =
                ratio_of(profile->events.items[above].name, profile->events.items[below].name);
            if (ratio) {
                VEC_PUSH(&profile->ratios, (struct profile_ratio){ratio, above, below});
                break;
            }
        }
    }
}

static struct error *load_extra_events(struct store *store, struct profile *profile)
{
    bool wanted = false;
    VEC_EACH (event, &profile->events)
        wanted |= profile_event_is_extra(event);
    if (!wanted)
        return NULL;
    find_ratios(profile);
    VEC_EACH (function, &profile->functions)
        function->events =
            holdings_add(&profile->owned, alloc_zeroed(profile->events.count, sizeof *function->events));
    return queries_read(store, "function_events", read_function_event, profile);
}

struct error *profile_load(struct store *store, struct profile *profile)
{
    TRY(queries_read(store, "session", read_session, profile));
    if (!profile->session.status)
        return error_new("%s is damaged: the session cannot be read; use another file", store_name(store));
    TRY(queries_read(store, "events", read_event, profile));
    VEC_EACH (event, &profile->events)
        if (event->is_time_base)
            profile->time_event = event;
    TRY(queries_read(store, "counters", read_counter, profile));
    TRY(queries_read(store, "blocked", read_blocked, profile));
    TRY(warn_of_damage(store, profile));
    TRY(queries_read(store, "notes", read_note, profile));
    TRY(queries_read(store, "probes", read_probe, profile));
    TRY(queries_read(store, "reasons", read_reason, profile));
    TRY(queries_read(store, "functions", read_function, profile));
    VEC_SORT(&profile->functions, compare_ids);
    return load_extra_events(store, profile);
}

void profile_free(struct profile *profile)
{
    holdings_free(&profile->owned);
    VEC_FREE(&profile->events);
    VEC_FREE(&profile->functions);
    VEC_FREE(&profile->uncounted);
    VEC_FREE(&profile->blocks.reasons);
    VEC_FREE(&profile->timed.reasons);
    VEC_FREE(&profile->hooked.reasons);
    VEC_FREE(&profile->probes);
    VEC_FREE(&profile->ratios);
    VEC_FREE(&profile->counters);
    VEC_FREE(&profile->notes);
}

const struct profile_counter *profile_unseen_time(const struct profile *profile)
{
    VEC_EACH (counter, &profile->counters)
        if (profile->time_event && strcmp(counter->name, COUNTER_SYSTEM_TIME) == 0)
            return counter;
    return NULL;
}

bool profile_event_is_extra(const struct profile_event *event)
{
    return !event->is_time_base || !event->is_clock;
}

bool profile_event_is_filtered(const struct profile *profile, const struct profile_event *event)
{
    return profile->session.filter || event->is_data_filtered;
}

double profile_ratio_of(const struct profile *profile, const struct profile_ratio *ratio,
                        const struct profile_function *function)
{
    struct measure above = function->events[ratio->numerator], below = function->events[ratio->denominator];
    if (function->filtered || profile->events.items[ratio->numerator].is_data_filtered ||
        profile->events.items[ratio->denominator].is_data_filtered)
        return NAN;
    return above.samples < FEWEST_SAMPLES_IN_RATIO || below.samples < FEWEST_SAMPLES_IN_RATIO
               ? (double)NAN
               : above.amount / below.amount;
}

double profile_ratio_error(const struct profile_ratio *ratio, const struct profile_function *function)
{
    return hypot(measure_error(function->events[ratio->numerator]),
                 measure_error(function->events[ratio->denominator]));
}

double counter_running_share(const struct profile_counter *counter)
{
    return (double)counter->running_ns / (double)counter->enabled_ns;
}

bool counter_is_scaled(const struct profile_counter *counter)
{
    return !isnan(counter->value) && counter->running_ns < counter->enabled_ns;
}

double measure_error(struct measure measure)
{
    return measure.samples > 0 ? 1.96 / sqrt((double)measure.samples) : (double)NAN;
}

double measure_bound(double per_sample)
{
    return 3 * per_sample; /* where three samples are expected, none come one time in twenty */
}

double profile_ns_per_sample(const struct profile *profile)
{
    const struct profile_event *event = profile->time_event;
    return event ? event->per_sample * event->ns_per_event : (double)NAN;
}
