#include "report/diff/side.h"

#include "base/embed.h"
#include "report/queries.h"
#include "report/stacks/breakdown.h"

#define USUAL_NS_PER_SAMPLE 1e6

EMBED(diff_side_sql, "report/diff/side.sql");

static const struct side_module no_module = {.name = "[unknown]", .path = "", .common_name = "[unknown]"};
static const struct side_module unseen_module = {
    .name = "[kernel]", .path = "[kernel]", .common_name = "[kernel]"};

static void read_module(void *context, struct query *row)
{
    struct side *side = context;
    VEC_PUSH(&side->modules, (struct side_module){query_int(row, 0), row_keep(&side->owned, row, 1, "?"),
                                                  row_keep(&side->owned, row, 2, ""),
                                                  row_keep(&side->owned, row, 3, NULL), NULL});
}

static const struct side_module *module_with(const struct side *side, int64_t id)
{
    size_t at = VEC_PARTITION_POINT(&side->modules, module, module->id < id);
    return at < side->modules.count && side->modules.items[at].id == id ? &side->modules.items[at]
                                                                        : &no_module;
}

static void read_function(void *context, struct query *row)
{
    struct side *side = context;
    struct side_function function = {
        .id = query_int(row, 0),
        .module = module_with(side, query_int(row, 1)),
        .name = row_keep(&side->owned, row, 2, "?"),
        .symbol = row_keep(&side->owned, row, 3, NULL),
        .file = row_keep(&side->owned, row, 4, NULL),
        .address = query_int(row, 5),
        .calls = query_int(row, 6) > 0 ? query_int(row, 6) : 0,
        .why_uncounted = row_keep(&side->owned, row, 7, NULL),
        .self_ns = query_real(row, 8),
        .total_ns = query_real(row, 9),
    };
    function.is_countable = query_type(row, 5) != VALUE_NULL && function.module->name[0] != '[';
    function.is_unnamed = !function.symbol && strstr(function.name, "+0x");
    VEC_PUSH(&side->functions, function);
}

/* Otherwise a program could take any time in the kernel, and pass the gate. */
static void add_unseen(struct side *side)
{
    const struct profile_counter *unseen = profile_unseen_time(&side->profile);
    if (unseen && side_has_all_time(side))
        VEC_PUSH(&side->functions, (struct side_function){.id = INT64_MAX,
                                                          .module = &unseen_module,
                                                          .name = "[not sampled]",
                                                          .why_uncounted = "in the kernel",
                                                          .self_ns = unseen->value,
                                                          .total_ns = unseen->value,
                                                          .is_unseen = true});
}

static const struct side_function *function_with(const struct side *side, int64_t id)
{
    size_t at = VEC_PARTITION_POINT(&side->functions, function, function->id < id);
    return at < side->functions.count && side->functions.items[at].id == id ? &side->functions.items[at]
                                                                            : NULL;
}

static void read_edge(void *context, struct query *row)
{
    struct side *side = context;
    struct side_edge edge = {function_with(side, query_int(row, 0)), function_with(side, query_int(row, 1)),
                             query_int(row, 2)};
    if (edge.caller && edge.callee && edge.calls > 0)
        VEC_PUSH(&side->edges, edge);
}

static struct error *load_waits(struct store *store, struct side *side)
{
    struct metric metric;
    TRY(metric_choose(&side->profile, NULL, true, &side->per, &metric));
    CLEANUP(paths_free) struct paths paths = {0};
    CLEANUP(breakdown_free)
    struct breakdown breakdown = {.paths = &paths, .grouping = {.place = PLACE_FUNCTION, .by_reason = true}};
    struct error *error = breakdown_load(store, &metric, true, NULL, &breakdown);
    paths_end_reading(&paths);
    VEC_EACH (group, &breakdown.groups) {
        const char *reason = paths.routines.items[group->reason].name;
        VEC_PUSH(&side->waits,
                 (struct side_wait){function_with(side, paths.routines.items[group->routine].function_id),
                                    holdings_add(&side->owned, text_copy(reason ? reason : "?")),
                                    group->self.count, group->self.amount});
    }
    return error;
}

struct error *side_load(struct store *store, const char *per, struct side *side)
{
    side->path = holdings_add(&side->owned, text_copy(store_name(store)));
    TRY(profile_load(store, &side->profile));
    if (per)
        TRY(per_find(store, per, &side->per));
    TRY(queries_read_from(store, diff_side_sql, "modules", 0, read_module, side));
    TRY(queries_read_from(store, diff_side_sql, "functions", 0, read_function, side));
    add_unseen(side);
    if (side->profile.session.has_off_cpu)
        TRY(load_waits(store, side));
    return queries_read_from(store, diff_side_sql, "edges", 0, read_edge, side);
}

double side_divisor(const struct side *side)
{
    return side->per.name ? (double)side->per.calls : 1;
}

struct sampled side_sampled(const struct side *side, double ns)
{
    double each = profile_ns_per_sample(&side->profile);
    return (struct sampled){ns, each > 0 ? each : USUAL_NS_PER_SAMPLE};
}

bool side_has_all_time(const struct side *side)
{
    const struct profile_event *event = side->profile.time_event;
    return event && !profile_event_is_filtered(&side->profile, event);
}

void side_free(struct side *side)
{
    holdings_free(&side->owned);
    VEC_FREE(&side->modules);
    VEC_FREE(&side->functions);
    VEC_FREE(&side->edges);
    VEC_FREE(&side->waits);
    per_free(&side->per);
    profile_free(&side->profile);
}
