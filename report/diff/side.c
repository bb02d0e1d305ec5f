#include "report/diff/side.h"

#include "base/embed.h"
#include "report/queries.h"

#define USUAL_NS_PER_SAMPLE 1e6

EMBED(diff_side_sql, "report/diff/side.sql");

static const struct side_module no_module = {.name = "[unknown]", .path = "", .common_name = "[unknown]"};

static const char *keep_text(struct side *side, struct query *row, int column, const char *otherwise)
{
    const char *text = query_text(row, column);
    if (!text)
        return otherwise;
    VEC_PUSH(&side->texts, text_copy(text));
    return side->texts.items[side->texts.count - 1];
}

static void read_module(void *context, struct query *row)
{
    struct side *side = context;
    VEC_PUSH(&side->modules,
             (struct side_module){query_int(row, 0), keep_text(side, row, 1, "?"),
                                  keep_text(side, row, 2, ""), keep_text(side, row, 3, NULL), NULL});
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
        .name = keep_text(side, row, 2, "?"),
        .symbol = keep_text(side, row, 3, NULL),
        .file = keep_text(side, row, 4, NULL),
        .address = query_int(row, 5),
        .calls = query_int(row, 6) > 0 ? query_int(row, 6) : 0,
        .why_uncounted = keep_text(side, row, 7, NULL),
        .self_ns = query_real(row, 8),
        .total_ns = query_real(row, 9),
    };
    function.is_countable = query_type(row, 5) != VALUE_NULL && function.module->name[0] != '[';
    function.is_unnamed = !function.symbol && strstr(function.name, "+0x");
    VEC_PUSH(&side->functions, function);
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

static struct error *read_rows(struct store *store, const char *name, row_reader *read, struct side *side)
{
    AUTO_QUERY struct query *query = NULL;
    TRY(query_named(store, diff_side_sql, name, &query));
    while (query_next(query))
        read(side, query);
    return query_error(query);
}

struct error *side_load(struct store *store, const char *per, struct side *side)
{
    VEC_PUSH(&side->texts, text_copy(store_name(store)));
    side->path = side->texts.items[0];
    TRY(profile_load(store, &side->profile));
    if (per)
        TRY(per_find(store, per, &side->per));
    TRY(read_rows(store, "modules", read_module, side));
    TRY(read_rows(store, "functions", read_function, side));
    return read_rows(store, "edges", read_edge, side);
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
    VEC_EACH (text, &side->texts)
        free(*text);
    VEC_FREE(&side->texts);
    VEC_FREE(&side->modules);
    VEC_FREE(&side->functions);
    VEC_FREE(&side->edges);
    per_free(&side->per);
    profile_free(&side->profile);
}
