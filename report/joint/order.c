#include "report/joint/order.h"

#include "report/text/suggestion.h"

#include <errno.h>
#include <math.h>

struct order {
    enum order_key {
        BY_TIME,
        BY_TOTAL,
        BY_CALLS,
        BY_SAMPLES,
        BY_OVERHEAD,
        BY_FIRST_HIT,
        BY_EVENT,
        BY_RATIO,
        BY_FUNCTION,
        BY_MODULE,
    } key;
    bool per_call;
    size_t event; /* or ratio */
    const struct profile *profile;
};

static const struct {
    const char *name;
    struct order order;
} columns[] = {
    {"self", {.key = BY_TIME}},
    {"self_ns", {.key = BY_TIME}},
    {"self_ns_per", {.key = BY_TIME}},
    {"time", {.key = BY_TIME}},
    {"share", {.key = BY_TIME}},
    {"per-call", {.key = BY_TIME, .per_call = true}},
    {"self/call", {.key = BY_TIME, .per_call = true}},
    {"time/call", {.key = BY_TIME, .per_call = true}},
    {"self_ns_per_call", {.key = BY_TIME, .per_call = true}},
    {"total", {.key = BY_TOTAL}},
    {"total_ns", {.key = BY_TOTAL}},
    {"total_ns_per", {.key = BY_TOTAL}},
    {"total/call", {.key = BY_TOTAL, .per_call = true}},
    {"total_ns_per_call", {.key = BY_TOTAL, .per_call = true}},
    {"calls", {.key = BY_CALLS}},
    {"calls_at_least", {.key = BY_CALLS}},
    {"calls_per", {.key = BY_CALLS}},
    {"samples", {.key = BY_SAMPLES}},
    {"overhead", {.key = BY_OVERHEAD}},
    {"overhead_ns", {.key = BY_OVERHEAD}},
    {"first_hit", {.key = BY_FIRST_HIT}},
    {"first_hit_ns", {.key = BY_FIRST_HIT}},
    {"first hit", {.key = BY_FIRST_HIT}},
    {"first-hit", {.key = BY_FIRST_HIT}},
    {"function", {.key = BY_FUNCTION}},
    {"name", {.key = BY_FUNCTION}},
    {"module", {.key = BY_MODULE}},
};

static bool parse_event(const struct profile *profile, const char *column, struct order *order)
{
    for (size_t i = 0; i < profile->events.count; i++) {
        const struct profile_event *event = &profile->events.items[i];
        if (strncasecmp(column, event->name, strlen(event->name)) != 0)
            continue;
        const char *rest = column + strlen(event->name);
        bool per_call = strcmp(rest, "/call") == 0 || strcmp(rest, "_per_call") == 0;
        if (per_call || !*rest || strcmp(rest, "_per") == 0) {
            *order = (struct order){profile_event_is_extra(event) ? BY_EVENT : BY_TIME, per_call, i, profile};
            return true;
        }
    }
    return false;
}

static bool parse_ratio(const struct profile *profile, const char *column, struct order *order)
{
    for (size_t i = 0; i < profile->ratios.count; i++) {
        const struct ratio *ratio = profile->ratios.items[i].ratio;
        if (strcasecmp(column, ratio->heading) == 0 || strcasecmp(column, ratio->key) == 0) {
            *order = (struct order){BY_RATIO, false, i, profile};
            return true;
        }
    }
    return false;
}

static char *suggest_column(const struct profile *profile, const char *typed)
{
    AUTO_GUESS struct guess guess = {.typed = typed};
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        guess_offer(&guess, columns[i].name, strlen(columns[i].name));
    VEC_EACH (event, &profile->events) {
        AUTO_FREE char *per_call = text_format("%s/call", event->name);
        guess_offer(&guess, event->name, strlen(event->name));
        guess_offer(&guess, per_call, strlen(per_call));
    }
    VEC_EACH (ratio, &profile->ratios)
        guess_offer(&guess, ratio->ratio->key, strlen(ratio->ratio->key));
    return suggestion_aside(&guess);
}

static struct error *parse_order(const struct profile *profile, const char *column, struct order *order)
{
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        if (strcasecmp(column, columns[i].name) == 0) {
            *order = columns[i].order;
            return NULL;
        }
    }
    if (parse_event(profile, column, order) || parse_ratio(profile, column, order))
        return NULL;
    AUTO_FREE char *aside = suggest_column(profile, column);
    return error_coded(EINVAL,
                       "cannot sort by '%s'%s; use self, total, calls, self/call, total/call, samples, "
                       "overhead, first_hit, function, module, or a sampled event as EVENT or EVENT/call",
                       column, aside);
}

static bool has_first_hits(const struct profile *profile)
{
    VEC_EACH (function, &profile->functions)
        if (!isnan(function->first_hit_ns))
            return true;
    return profile->session.is_first_hit;
}

static struct error *check_order(const struct profile *profile, const char *column, struct order order)
{
    if ((order.key == BY_CALLS || order.per_call) && !profile->session.counted)
        return error_coded(EINVAL, "cannot sort by %s: the session has no counts; record without %s", column,
                           profile->session.is_first_hit ? "--first-hit" : "--no-count");
    if (order.key == BY_FIRST_HIT && !has_first_hits(profile))
        return error_coded(
            EINVAL, "cannot sort by %s: the session has no first hits; record with --first-hit", column);
    if ((order.key == BY_TIME || order.key == BY_TOTAL || order.key == BY_SAMPLES ||
         order.key == BY_OVERHEAD) &&
        !profile->time_event)
        return error_coded(
            EINVAL, "cannot sort by %s: the session has no samples; record without --no-sample", column);
    if (order.key == BY_TOTAL && !profile->session.stacks)
        return error_coded(
            EINVAL, "cannot sort by %s: the session has no stacks; record without --stacks none", column);
    return NULL;
}

/* What is unknown comes out below everything that is known. */
static double value_of(const struct profile_function *function, const struct order *order)
{
    if (order->key == BY_SAMPLES)
        return (double)function->time.samples;
    if (order->key == BY_OVERHEAD)
        return function->overhead_ns >= 0 ? function->overhead_ns : -1;
    if (order->key == BY_FIRST_HIT)
        return isnan(function->first_hit_ns) ? -HUGE_VAL : -function->first_hit_ns;
    if (order->key == BY_RATIO)
        return fmax(profile_ratio_of(order->profile, &order->profile->ratios.items[order->event], function),
                    -1);
    double amount = order->key == BY_TOTAL ? function->total.amount : function->time.amount;
    if (order->key == BY_EVENT)
        amount = function->events[order->event].amount;
    if (!order->per_call)
        return amount;
    return function->why_uncounted || function->calls <= 0 ? -1 : amount / (double)function->calls;
}

static int compare_by_key(const struct profile_function *a, const struct profile_function *b,
                          const struct order *order)
{
    switch (order->key) {
    case BY_FUNCTION:
        return strcmp(a->name, b->name);
    case BY_MODULE:
        return strcmp(a->module, b->module);
    case BY_CALLS:
        return COMPARE(b->calls, a->calls);
    default:
        return COMPARE(value_of(b, order), value_of(a, order));
    }
}

static int compare_functions(const void *first, const void *second, void *order)
{
    static const struct order tie_breakers[] = {
        {.key = BY_TIME}, {.key = BY_TOTAL}, {.key = BY_CALLS}, {.key = BY_FUNCTION}};
    const struct profile_function *a = first, *b = second;
    int result = compare_by_key(a, b, order);
    for (size_t i = 0; !result && i < COUNT_OF(tie_breakers); i++)
        result = compare_by_key(a, b, &tie_breakers[i]);
    return result ? result : COMPARE(a->id, b->id);
}

struct error *profile_sort(struct profile *profile, const char *column)
{
    struct order order = {.key = profile->session.is_first_hit ? BY_FIRST_HIT : BY_TIME};
    if (column) {
        TRY(parse_order(profile, column, &order));
        TRY(check_order(profile, column, order));
    }
    profile->is_by_first_hit = order.key == BY_FIRST_HIT;
    if (profile->functions.count > 1)
        qsort_r(profile->functions.items, profile->functions.count, sizeof *profile->functions.items,
                compare_functions, &order);
    return NULL;
}

size_t profile_put_own_hits_first(struct profile *profile)
{
    AUTO_VEC VEC(struct profile_function) others = {0};
    size_t own = 0;
    VEC_EACH (function, &profile->functions) {
        if (function->is_in_system_library || isnan(function->first_hit_ns))
            VEC_PUSH(&others, *function);
        else
            profile->functions.items[own++] = *function;
    }
    for (size_t i = 0; i < others.count; i++)
        profile->functions.items[own + i] = others.items[i];
    return own ? own : profile->functions.count;
}
