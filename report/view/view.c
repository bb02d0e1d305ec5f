#include "report/view/view.h"

#include "report/counters.h"
#include "report/details/coverage.h"
#include "report/details/durations.h"
#include "report/details/hooks.h"
#include "report/details/loops.h"
#include "report/details/probes.h"
#include "report/graph/callgraph.h"
#include "report/joint/joint.h"
#include "report/joint/order.h"
#include "report/stacks/neighbours.h"
#include "report/stacks/tree.h"
#include "report/text/text.h"

#include <inttypes.h>

struct view {
    struct view_options options;
    enum {
        VIEW_JOINT,
        VIEW_COUNTERS,
        VIEW_BREAKDOWN,
        VIEW_TREE,
        VIEW_NEIGHBOURS,
        VIEW_GRAPH,
        VIEW_COVERAGE,
        VIEW_DURATIONS,
        VIEW_LOOPS,
        VIEW_HOOKS,
        VIEW_PROBES,
    } kind;
    struct profile profile;
    size_t listed; /* of its functions, those that the joint table may show */
    struct per_unit per;
    struct spread spread;
    struct metric metric;
    struct paths paths;
    struct focus focus;
    struct breakdown breakdown;
    struct tree tree;
    struct neighbours neighbours;
    struct callgraph graph;
    struct coverage coverage;
    struct durations durations;
    counted_loops loops;
    hook_counts hooks;
    probe_lines probes;
};

static struct error *choose_counters(struct view *view)
{
    const struct view_options *options = &view->options;
    view->kind = VIEW_COUNTERS;
    if (view_stack_option(options) || options->has_grouping || options->off_cpu || options->event ||
        options->sort || options->per || view_takes_patterns(options))
        return error_new("session %" PRId64
                         " is from 'tripline stat', and has only totals; use 'tripline record' for this view",
                         view->profile.session.id);
    return NULL;
}

static struct error *needs_samples(const struct view *view, const char *option)
{
    if (view->metric.event || view->metric.is_off_cpu)
        return NULL;
    bool is_list = view_stack_option(&view->options) && !view_wants_tree(&view->options);
    return error_new("%s needs samples, and session %" PRId64 " has none; record without --no-sample%s",
                     option, view->profile.session.id, is_list ? ", or with -g" : "");
}

static struct error *load_stack_view(struct view *view, struct store *store)
{
    const struct view_options *options = &view->options;
    const char *option = view_stack_option(options),
               *subject = options->callers ? options->callers : options->callees;
    TRY(needs_samples(view, option));
    if (!view->profile.session.stacks)
        return error_new("%s needs stacks, and session %" PRId64 " has none; record without --stacks none",
                         option, view->profile.session.id);
    bool is_inverted = options->inverted || options->callers,
         has_self = options->tree && !is_inverted && !options->off_cpu;
    enum ranking ranking = RANK_BY_MAIN;
    TRY(ranking_parse(options->sort, &view->metric,
                      RANKINGS(RANK_BY_TOTAL) | RANKINGS(RANK_BY_CALLS) | RANKINGS(RANK_BY_MODULE) |
                          (has_self ? RANKINGS(RANK_BY_SELF) : 0),
                      &ranking));
    TRY(paths_load(store, &view->metric, options->without_inlined ? DETAIL_FUNCTIONS : DETAIL_ALL,
                   options->grouping.owner, &view->paths));
    if (subject)
        TRY(focus_find(store, &view->paths, option, subject, &view->focus));
    view->kind = view_wants_tree(options) ? VIEW_TREE : VIEW_NEIGHBOURS;
    if (view->kind == VIEW_NEIGHBOURS) {
        view->neighbours =
            (struct neighbours){.paths = &view->paths, .focus = &view->focus, .are_callers = is_inverted};
        neighbours_find(&view->neighbours, ranking);
        return NULL;
    }
    /* -n alone says how much to show. */
    double percent = options->has_percent_limit ? options->percent_limit
                     : options->has_rows        ? 0
                                                : DEFAULT_PERCENT_LIMIT;
    struct tree_options shape = {
        .is_inverted = is_inverted,
        .has_owners = options->grouping.owner != SPLIT_NONE,
        .focus = subject ? &view->focus : NULL,
        .floor = percent / 100,
        .most_nodes = options->rows,
        .trims_tails =
            is_inverted && options->format == FORMAT_TABLE && !(options->has_rows && !options->rows),
        .ranking = ranking,
    };
    tree_build(&view->paths, shape, &view->tree);
    return NULL;
}

static struct error *load_graph(struct view *view, struct store *store)
{
    const struct view_options *options = &view->options;
    if (!view->profile.session.has_edges)
        return error_new("--graph needs call edges, and session %" PRId64
                         " has none; record with -g, or see the sampled stacks with --tree",
                         view->profile.session.id);
    enum ranking ranking = RANK_BY_MAIN;
    TRY(ranking_parse(options->sort, &view->metric,
                      RANKINGS(RANK_BY_TOTAL) | RANKINGS(RANK_BY_CALLS) | RANKINGS(RANK_BY_MODULE) |
                          (options->graph ? RANKINGS(RANK_BY_SELF) : 0),
                      &ranking));
    view->kind = VIEW_GRAPH;
    view->graph.paths = &view->paths;
    return callgraph_load(store, &view->metric, ranking, &view->graph);
}

static struct error *load_graph_view(struct view *view, struct store *store)
{
    const struct view_options *options = &view->options;
    TRY(load_graph(view, store));
    if (options->graph && !options->pattern_count)
        return NULL;
    const char *option = options->graph ? "--graph" : view_stack_option(options);
    const char *subject = options->graph     ? options->patterns[0]
                          : options->callers ? options->callers
                                             : options->callees;
    TRY(callgraph_pick(&view->graph, option, subject, !options->graph));
    if (view->graph.entries.count)
        return NULL;
    if (options->graph || !view->graph.has_totals)
        return focus_explain_absence(store, &view->paths, option, subject);
    /* It may exist only inlined, and then has frames but no edges. */
    paths_end_reading(&view->paths);
    paths_free(&view->paths);
    view->paths = (struct paths){0};
    return load_stack_view(view, store);
}

static bool wants_edges(const struct view *view)
{
    const struct view_options *options = &view->options;
    return options->graph || (view->profile.session.has_edges && view_stack_option(options) &&
                              !view_wants_tree(options) && !options->off_cpu);
}

static struct error *load_coverage(struct view *view, struct store *store)
{
    view->kind = VIEW_COVERAGE;
    view->coverage.profile = &view->profile;
    return coverage_load(store, view->options.patterns, view->options.pattern_count, &view->coverage);
}

static const char *only_pattern(const struct view_options *options)
{
    return options->pattern_count ? options->patterns[0] : NULL;
}

static struct error *load_durations(struct view *view, struct store *store)
{
    view->kind = VIEW_DURATIONS;
    view->durations.session = &view->profile.session;
    TRY(durations_load(store, only_pattern(&view->options), &view->durations));
    if (view->durations.timings.count || view->durations.uncalled)
        return NULL;
    return error_new("--durations needs timed functions, and session %" PRId64
                     " has none; record with --time FUNCTION",
                     view->profile.session.id);
}

static struct error *load_loops(struct view *view, struct store *store)
{
    view->kind = VIEW_LOOPS;
    return loops_load(store, &view->profile.session, only_pattern(&view->options), &view->loops);
}

static struct error *load_hooks(struct view *view, struct store *store)
{
    view->kind = VIEW_HOOKS;
    return hook_counts_load(store, &view->profile.session, only_pattern(&view->options), &view->hooks);
}

static struct error *load_probes(struct view *view, struct store *store)
{
    view->kind = VIEW_PROBES;
    return probe_lines_load(store, &view->profile, only_pattern(&view->options), &view->probes);
}

static struct grouping grouping_of(const struct view *view)
{
    if (view->options.has_grouping)
        return view->options.grouping;
    enum path_split owner = view->profile.session.system_wide ? SPLIT_BY_PROCESS : SPLIT_NONE;
    if (view->options.off_cpu)
        return (struct grouping){.owner = owner, .place = PLACE_FUNCTION, .by_reason = true};
    return (struct grouping){.owner = owner, .place = owner ? PLACE_MODULE : PLACE_FUNCTION};
}

/* In first-call order, the loader and libc's start would fill the screen. */
static struct error *load_joint(struct view *view, struct store *store)
{
    const struct view_options *options = &view->options;
    TRY(profile_sort(&view->profile, options->sort));
    bool wants_all = options->format != FORMAT_TABLE || (options->has_rows && !options->rows);
    view->listed = view->profile.is_by_first_hit && !wants_all ? profile_put_own_hits_first(&view->profile)
                                                               : view->profile.functions.count;
    if (!view->profile.session.parts)
        return NULL;
    return spread_load(store, &view->profile, rows_shown(view->listed, view_rows_wanted(options)),
                       options->sort, &view->spread);
}

static struct error *load(struct view *view, struct store *store)
{
    const struct view_options *options = &view->options;
    TRY(profile_load(store, &view->profile));
    if (view->profile.session.is_stat)
        return choose_counters(view);
    TRY(metric_choose(&view->profile, options->event, options->off_cpu, &view->per, &view->metric));
    if (options->per)
        TRY(per_find(store, options->per, &view->per));
    if (options->coverage)
        return load_coverage(view, store);
    if (options->durations)
        return load_durations(view, store);
    if (options->loops)
        return load_loops(view, store);
    if (options->hooks)
        return load_hooks(view, store);
    if (options->probes)
        return load_probes(view, store);
    if (wants_edges(view))
        return load_graph_view(view, store);
    if (view_stack_option(options))
        return load_stack_view(view, store);
    struct grouping grouping = grouping_of(view);
    bool is_cpu_time =
        view->metric.is_time && !options->off_cpu && view->metric.event == view->profile.time_event;
    if (grouping.place == PLACE_FUNCTION && !grouping.owner && is_cpu_time)
        return load_joint(view, store);
    if (grouping.place > PLACE_FUNCTION)
        TRY(needs_samples(view, grouping.place == PLACE_LINE ? "--by line" : "--by instruction"));
    view->kind = VIEW_BREAKDOWN;
    view->breakdown = (struct breakdown){.paths = &view->paths, .grouping = grouping};
    return breakdown_load(store, &view->metric, !options->without_inlined, options->sort, &view->breakdown);
}

struct error *view_load(struct store *store, const struct view_options *options, struct view **view)
{
    AUTO_VIEW struct view *loaded = NEW(struct view);
    loaded->options = *options;
    struct error *error = load(loaded, store);
    paths_end_reading(&loaded->paths);
    if (!error)
        *view = TAKE(loaded);
    return error;
}

summary view_header(const struct view *view)
{
    return summary_of(&view->profile, &view->per);
}

/* What to say in place of a table without rows, or NULL. The other views have words of their own for that. */
static const char *why_empty(const struct view *view)
{
    if (view->kind == VIEW_GRAPH && !view->graph.entries.count)
        return "No function was called or sampled in this session.";
    if ((view->kind == VIEW_TREE && !view->paths.list.count) ||
        (view->kind == VIEW_BREAKDOWN && !view->breakdown.groups.count))
        return view->options.off_cpu ? "No thread blocked in this session." : "There is no sample to show.";
    return NULL;
}

static void print_joint(const struct view *view, size_t rows, enum table_format format, FILE *out)
{
    struct joint joint = {&view->profile, &view->per, rows_shown(view->listed, rows),
                          view->listed < view->profile.functions.count, &view->spread};
    if (format == FORMAT_TABLE)
        joint_print(&joint, out);
    else
        joint_print_data(&joint, format, out);
}

static enum graph_side sides_wanted(const struct view_options *options)
{
    return options->graph ? SIDE_BOTH : options->callers ? SIDE_CALLERS : SIDE_CALLEES;
}

void view_print(const struct view *view, FILE *out)
{
    enum table_format format = view->options.format;
    size_t rows = view_rows_wanted(&view->options);
    if (format == FORMAT_TABLE && why_empty(view)) {
        text_print_wrapped(out, "", why_empty(view));
        return;
    }
    switch (view->kind) {
    case VIEW_JOINT:
        print_joint(view, rows, format, out);
        break;
    case VIEW_COUNTERS:
        counters_print(&view->profile, view->options.rows, format, out);
        break;
    case VIEW_BREAKDOWN:
        breakdown_print(&view->breakdown, rows, format, out);
        break;
    case VIEW_TREE:
        tree_print(&view->tree, format, out);
        break;
    case VIEW_NEIGHBOURS:
        neighbours_print(&view->neighbours, rows, format, out);
        break;
    case VIEW_GRAPH:
        callgraph_print(&view->graph, sides_wanted(&view->options), rows, format, out);
        break;
    case VIEW_COVERAGE:
        coverage_print(&view->coverage, rows, format, out);
        break;
    case VIEW_DURATIONS:
        durations_print(&view->durations, rows, format, out);
        break;
    case VIEW_LOOPS:
        loops_print(&view->loops, rows, format, out);
        break;
    case VIEW_HOOKS:
        hook_counts_print(&view->hooks, rows, format, out);
        break;
    case VIEW_PROBES:
        probe_lines_print(&view->probes, rows, format, out);
        break;
    }
}

void view_cleanup(struct view **view)
{
    if (!*view)
        return;
    hook_counts_free(&(*view)->hooks);
    probe_lines_free(&(*view)->probes);
    loops_free(&(*view)->loops);
    durations_free(&(*view)->durations);
    coverage_free(&(*view)->coverage);
    callgraph_free(&(*view)->graph);
    neighbours_free(&(*view)->neighbours);
    tree_free(&(*view)->tree);
    breakdown_free(&(*view)->breakdown);
    focus_free(&(*view)->focus);
    paths_free(&(*view)->paths);
    spread_free(&(*view)->spread);
    per_free(&(*view)->per);
    profile_free(&(*view)->profile);
    free(*view);
}
