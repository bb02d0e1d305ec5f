#include "report/advice/advice.h"

#include "base/embed.h"
#include "report/advice/wording.h"
#include "report/selector.h"

#include <inttypes.h>
#include <math.h>

EMBED(advice_common_sql, "report/advice/common.sql");
EMBED(advice_tiny_sql, "report/advice/tiny.sql");
EMBED(advice_fan_out_sql, "report/advice/fan_out.sql");
EMBED(advice_growth_sql, "report/advice/growth.sql");
EMBED(advice_blocked_sql, "report/advice/blocked.sql");
EMBED(advice_ipc_sql, "report/advice/ipc.sql");

static const struct advice_rule rules[] = {
    {"growth", "calls that outgrow their caller", advice_growth_sql},
    {"fan-out", "many calls per call", advice_fan_out_sql},
    {"tiny", "tiny functions called millions of times", advice_tiny_sql},
    {"blocked", "time mostly blocked", advice_blocked_sql},
    {"ipc", "few instructions per cycle", advice_ipc_sql},
};

struct judge {
    struct wording wording;
    const char *given; /* the table of that name in common.sql */
    struct advice *advice;
};

static bool is_ipc(const struct ratio *ratio)
{
    return ratio && strcmp(ratio->key, "ipc") == 0;
}

/* Events have more spellings than SQL should know. */
static char *ipc_events(const struct profile *profile)
{
    VEC_EACH (ratio, &profile->ratios)
        if (is_ipc(ratio->ratio))
            return text_format("%" PRId64 ", %" PRId64, profile->events.items[ratio->numerator].id,
                               profile->events.items[ratio->denominator].id);
    return text_copy("NULL, NULL");
}

static char *ipc_counters(const struct profile *profile)
{
    const struct profile_counter *first = profile->counters.items;
    VEC_EACH (above, &profile->counters)
        VEC_EACH (below, &profile->counters)
            if (is_ipc(ratio_of(above->name, below->name)) && !isnan(above->value + below->value))
                return text_format("%td, %td", above - first + 1, below - first + 1);
    return text_copy("NULL, NULL");
}

static char *given_of(const struct profile *profile)
{
    AUTO_FREE char *events = ipc_events(profile);
    AUTO_FREE char *counters = ipc_counters(profile);
    return text_format("given(session_id, instructions_event, cycles_event, instructions_counter, "
                       "cycles_counter) AS (VALUES (%" PRId64 ", %s, %s))",
                       profile->session.id, events, counters);
}

/* Adds an item for each finding, or for the first obstacle. */
static struct error *ask(struct judge *judge, const struct advice_rule *rule, enum advice_status status)
{
    const char *marker = status == ADVICE_FOUND ? "-- name: findings\n" : "-- name: obstacle\n";
    AUTO_FREE char *sql = text_format("-- name: rule\nWITH %s,\n%s\n%s", judge->given, advice_common_sql,
                                      strstr(rule->sql, marker));
    AUTO_QUERY struct query *query = NULL;
    TRY(query_named(judge->wording.store, sql, "rule", &query));
    for (bool wants_more = true; wants_more && query_next(query); wants_more = status == ADVICE_FOUND) {
        struct advice_item item = {.rule = rule, .status = status};
        TRY(wording_apply(&judge->wording, query, &item));
        VEC_PUSH(&judge->advice->items, item);
    }
    return query_error(query);
}

static struct error *apply(struct judge *judge, const struct advice_rule *rule)
{
    size_t before = judge->advice->items.count;
    TRY(ask(judge, rule, ADVICE_UNJUDGED));
    if (judge->advice->items.count == before)
        TRY(ask(judge, rule, ADVICE_FOUND));
    if (judge->advice->items.count == before)
        VEC_PUSH(&judge->advice->items,
                 (struct advice_item){.rule = rule, .status = ADVICE_CLEAR, .at_stake_ns = NAN});
    return NULL;
}

static int compare_items(const void *first, const void *second)
{
    const struct advice_item *a = first, *b = second;
    int by_stake = COMPARE(fmax(b->at_stake_ns, -1), fmax(a->at_stake_ns, -1));
    if (a->status != b->status)
        return COMPARE(a->status, b->status);
    if (by_stake)
        return by_stake;
    return a->rule != b->rule ? COMPARE(a->rule, b->rule) : COMPARE(a->function_id, b->function_id);
}

static struct error *load_profile(struct advice_source source, struct profile *profile)
{
    AUTO_STORE struct store *store = NULL;
    TRY(selector_open(source.path, source.session, &store));
    return profile_load(store, profile);
}

/* The file is read twice, as the profile must see one session, and the rules all. */
struct error *advice_load(struct advice_source source, struct advice *advice)
{
    TRY(load_profile(source, &advice->profile));
    AUTO_STORE struct store *store = NULL;
    TRY(selector_open(source.path, NULL, &store));
    AUTO_FREE char *given = given_of(&advice->profile);
    struct judge judge = {{store, source, &advice->profile.session}, given, advice};
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        TRY(apply(&judge, &rules[i]));
    VEC_SORT(&advice->items, compare_items);
    return NULL;
}

void advice_free(struct advice *advice)
{
    VEC_EACH (item, &advice->items) {
        free(item->function);
        free(item->module);
        free(item->finding);
        free(item->evidence);
        free(item->next);
    }
    VEC_FREE(&advice->items);
    profile_free(&advice->profile);
}
