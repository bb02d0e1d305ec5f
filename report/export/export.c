#include "report/export/export.h"

#include "base/embed.h"
#include "report/match.h"
#include "report/text/text.h"

#include <inttypes.h>
#include <math.h>

EMBED(export_queries_sql, "report/export/queries.sql");

static uint64_t hash_text(uint64_t seed, const char *text)
{
    return hash_bytes(seed, text, strlen(text) + 1);
}

static uint64_t key_of(const char *name, const char *module)
{
    return module ? hash_text(hash_text(0, name), module) : hash_text(0, name);
}

struct error *export_begin(struct store *store, const struct export_options *options, struct export *export)
{
    *export = (struct export){.store = store, .options = *options, .graph.paths = &export->paths};
    struct profile *profile = &export->profile;
    TRY(profile_load(store, profile));
    if (profile->session.is_stat)
        return error_new("session %" PRId64 " is from 'tripline stat', and has only totals; export one from "
                         "'tripline record'",
                         profile->session.id);
    TRY(metric_choose(profile, options->event, options->off_cpu, &export->no_unit, &export->metric));
    export->header = summary_of(profile, &export->no_unit);
    VEC_EACH (function, &profile->functions) {
        map_put(&export->namesakes, key_of(function->name, NULL))->number++;
        map_put(&export->namesakes, key_of(function->name, function->module))->number++;
    }
    return NULL;
}

void export_free(struct export *export)
{
    paths_end_reading(&export->paths);
    callgraph_free(&export->graph);
    paths_free(&export->paths);
    map_free(&export->namesakes);
    summary_free(&export->header);
    profile_free(&export->profile);
}

struct error *export_needs_figures(const struct export *export)
{
    const struct profile_session *session = &export->profile.session;
    if (session->counted || export->metric.event)
        return NULL;
    return error_new("session %" PRId64 " has neither calls nor samples; %s", session->id,
                     session->is_first_hit ? "its first hits go into --format order"
                                           : "record it with either");
}

struct error *export_load_graph(struct export *export)
{
    TRY(callgraph_load(export->store, &export->metric, RANK_BY_MAIN, &export->graph));
    struct callgraph *graph = &export->graph;
    VEC_EACH (function, &export->profile.functions) {
        routine_id id = 0;
        TRY(paths_routine_of(&export->paths, export->store, function->id, &id));
        if (id == graph->nodes.count)
            VEC_PUSH(&graph->nodes, (struct graph_node){0});
        const struct graph_node *node = &graph->nodes.items[id];
        if (function->calls > 0 && !node->in.count && !node->out.count && !node->self.count)
            VEC_PUSH(&graph->entries, id);
    }
    return NULL;
}

struct error *export_query(struct export *export, const char *name, struct query **query)
{
    return query_named(export->store, export_queries_sql, name, query);
}

void export_end_reading(struct export *export)
{
    paths_end_reading(&export->paths);
    store_end_reading(export->store);
}

void export_warn(struct export *export, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    summary_add(&export->header, EXPORT_TOPIC, true, text_vformat(format, arguments));
    va_end(arguments);
}

void export_warn_of_uncounted(struct export *export, const char *fate)
{
    const struct profile_session *session = &export->profile.session;
    int64_t count = 0;
    VEC_EACH (reason, &export->profile.uncounted)
        count += reason->functions;
    if (session->counted && session->selection)
        export_warn(export, "the calls of the functions outside the selection are unknown; %s", fate);
    else if (session->counted && count)
        export_warn(export, "the calls of %s function%s are unknown ('tripline report' says why); %s",
                    units_count(count).text, plural(count), fate);
}

void export_mute_sampling(struct export *export)
{
    static const char *const topics[] = {"Lost", "Scaled", "Filter", "Stacks", "Blocked"};
    VEC_EACH (line, &export->header)
        for (size_t i = 0; i < COUNT_OF(topics); i++)
            line->is_warning &= strcmp(line->topic, topics[i]) != 0;
}

static bool has_namesake(const struct export *export, const struct routine *routine, const char *module)
{
    const union map_value *count = map_find(&export->namesakes, key_of(routine->name, module));
    return count && count->number > (profile_function_with(&export->profile, routine->function_id) ? 1 : 0);
}

char *export_name(const struct export *export, const struct routine *routine)
{
    if (routine->kind != ROUTINE_FUNCTION || !routine->module || !has_namesake(export, routine, NULL))
        return text_harmless(routine->name);
    AUTO_FREE char *place = has_namesake(export, routine, routine->module)
                                ? function_place(routine->module, routine->address)
                                : text_copy(routine->module);
    AUTO_FREE char *name = text_format("%s@%s", routine->name, place);
    return text_harmless(name);
}

bool export_lacks_calls(const struct export *export, const struct routine *routine)
{
    return export->profile.session.counted && routine->kind == ROUTINE_FUNCTION && isnan(routine->calls);
}

int64_t export_whole(double amount)
{
    return amount >= 9e18 ? INT64_MAX : amount > 0 ? llround(amount) : 0;
}
