#include "report/graph/callgraph.h"

#include "report/match.h"
#include "report/queries.h"
#include "report/text/shorten.h"
#include "report/text/text.h"

#define MOST_LISTED 4
#define LISTED_WIDTH 60

static void add_nodes(struct callgraph *graph)
{
    while (graph->nodes.count < graph->paths->routines.count)
        VEC_PUSH(&graph->nodes, (struct graph_node){0});
}

uint32_t callgraph_arc(struct callgraph *graph, routine_id caller, routine_id callee, enum arc_kind kind)
{
    union map_value *slot =
        map_put(&graph->arc_by_ends, (uint64_t)caller << 33 | (uint64_t)callee << 3 | kind);
    if (!slot->number) {
        VEC_PUSH(&graph->nodes.items[caller].out, (uint32_t)graph->arcs.count);
        VEC_PUSH(&graph->nodes.items[callee].in, (uint32_t)graph->arcs.count);
        VEC_PUSH(&graph->arcs, (struct arc){.caller = caller, .callee = callee, .kind = kind});
        slot->number = graph->arcs.count;
    }
    return (uint32_t)slot->number - 1;
}

bool callgraph_is_recursive(const struct callgraph *graph, const struct arc *arc)
{
    uint32_t cycle = graph->nodes.items[arc->caller].cycle;
    return arc->nests || arc->caller == arc->callee ||
           (cycle && cycle == graph->nodes.items[arc->callee].cycle);
}

bool callgraph_is_partial(const struct callgraph *graph, const struct inclusive *sum)
{
    const struct metric *metric = graph->paths->metric;
    return sum->is_partial || (metric->event && profile_event_is_filtered(metric->profile, metric->event));
}

static enum arc_kind kind_of(struct query *row)
{
    if (query_type(row, 3) == VALUE_NULL)
        return ARC_EITHER;
    return query_int(row, 4) ? ARC_AFAR : query_int(row, 3) ? ARC_TAIL : ARC_CALL;
}

static int compare_sites(const void *first, const void *second)
{
    const struct arc_site *a = first, *b = second;
    return a->caller != b->caller ? COMPARE(a->caller, b->caller) : COMPARE(a->address, b->address);
}

static struct error *load_arcs(struct store *store, struct callgraph *graph)
{
    AUTO_QUERY struct query *row = NULL;
    TRY(queries_open(store, "edges", &row));
    add_nodes(graph);
    while (query_next(row)) {
        routine_id caller = 0, callee = 0;
        TRY(paths_routine_of(graph->paths, store, query_int(row, 0), &caller));
        TRY(paths_routine_of(graph->paths, store, query_int(row, 1), &callee));
        add_nodes(graph);
        uint32_t index = callgraph_arc(graph, caller, callee, kind_of(row));
        struct arc *arc = &graph->arcs.items[index];
        arc->calls = saturated_sum(arc->calls, query_int(row, 5));
        if (arc->kind != ARC_TAIL)
            VEC_PUSH(&graph->sites, (struct arc_site){caller, query_int(row, 2), index});
    }
    VEC_SORT(&graph->sites, compare_sites);
    return query_error(row);
}

struct order {
    const struct callgraph *graph;
    enum ranking ranking;
    bool of_callers;
};

static struct standing node_standing(const struct callgraph *graph, routine_id id)
{
    const struct graph_node *node = &graph->nodes.items[id];
    const struct routine *routine = &graph->paths->routines.items[id];
    struct weight main = graph->has_totals ? node->total.weight : node->self;
    return (struct standing){main,          node->self.amount, main.amount, (double)routine->calls_at_least,
                             routine->name, routine->module};
}

static int compare_nodes(const void *first, const void *second, void *context)
{
    const struct order *order = context;
    routine_id a = *(const routine_id *)first, b = *(const routine_id *)second;
    const struct graph_node *x = &order->graph->nodes.items[a], *y = &order->graph->nodes.items[b];
    if (order->ranking == RANK_BY_MAIN && x->total.weight.amount == y->total.weight.amount &&
        x->level != y->level)
        return COMPARE(x->level ? x->level : UINT32_MAX, y->level ? y->level : UINT32_MAX);
    int result =
        ranking_compare(order->ranking, node_standing(order->graph, a), node_standing(order->graph, b));
    return result ? result : COMPARE(a, b);
}

static struct standing arc_standing(const struct order *order, uint32_t index)
{
    const struct arc *arc = &order->graph->arcs.items[index];
    const struct routine *other =
        &order->graph->paths->routines.items[order->of_callers ? arc->caller : arc->callee];
    return (struct standing){arc->total.weight,  0,           arc->total.weight.amount,
                             (double)arc->calls, other->name, other->module};
}

static int compare_arcs(const void *first, const void *second, void *context)
{
    const struct order *order = context;
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    int result = ranking_compare(order->ranking, arc_standing(order, a), arc_standing(order, b));
    return result ? result : COMPARE(a, b);
}

static void sort_indexes(index_vec *indexes, int (*compare)(const void *, const void *, void *),
                         struct order order)
{
    if (indexes->count > 1)
        qsort_r(indexes->items, indexes->count, sizeof *indexes->items, compare, &order);
}

static int compare_cycles(const void *first, const void *second)
{
    const struct cycle *a = first, *b = second;
    if (a->total.weight.amount != b->total.weight.amount)
        return COMPARE(b->total.weight.amount, a->total.weight.amount);
    return a->calls_within != b->calls_within ? COMPARE(b->calls_within, a->calls_within)
                                              : COMPARE(a->members.items[0], b->members.items[0]);
}

static void put_in_order(struct callgraph *graph, enum ranking ranking)
{
    for (routine_id id = 1; id < graph->nodes.count; id++) {
        struct graph_node *node = &graph->nodes.items[id];
        if (graph->paths->routines.items[id].kind == ROUTINE_FUNCTION &&
            (node->in.count || node->out.count || node->self.count))
            VEC_PUSH(&graph->entries, id);
        sort_indexes(&node->in, compare_arcs, (struct order){graph, ranking, true});
        sort_indexes(&node->out, compare_arcs, (struct order){graph, ranking, false});
    }
    sort_indexes(&graph->entries, compare_nodes, (struct order){.graph = graph, .ranking = ranking});
    VEC_SORT(&graph->cycles, compare_cycles);
    VEC_EACH (cycle, &graph->cycles) {
        sort_indexes(&cycle->members, compare_nodes, (struct order){.graph = graph});
        VEC_EACH (member, &cycle->members)
            graph->nodes.items[*member].cycle = (uint32_t)(cycle - graph->cycles.items) + 1;
    }
}

struct error *callgraph_load(struct store *store, const struct metric *metric, enum ranking ranking,
                             struct callgraph *graph)
{
    graph->has_totals = metric->event && metric->profile->session.stacks;
    TRY(paths_load(store, metric, DETAIL_FUNCTIONS, SPLIT_NONE, graph->paths));
    TRY(load_arcs(store, graph));
    callgraph_find_cycles(graph);
    callgraph_weigh(graph);
    put_in_order(graph, ranking);
    return NULL;
}

static struct error *ambiguous(const struct callgraph *graph, const char *option, const char *pattern)
{
    AUTO_FREE char *list = text_copy("");
    for (size_t i = 0; i < graph->entries.count && i < MOST_LISTED; i++) {
        const struct routine *routine = &graph->paths->routines.items[graph->entries.items[i]];
        AUTO_FREE char *name = shorten_name(routine->name, LISTED_WIDTH);
        AUTO_FREE char *place = function_place(routine->module, routine->address);
        text_append(&list, "%s%s at %s", i ? ", " : "", name, place);
    }
    return error_new("%s '%s' is ambiguous: %s%s; name one in full, as FUNCTION@MODULE, or as "
                     "MODULE+0xADDRESS, or see them all with --graph",
                     option, pattern, list, graph->entries.count > MOST_LISTED ? ", …" : "");
}

struct error *callgraph_pick(struct callgraph *graph, const char *option, const char *pattern, bool wants_one)
{
    CLEANUP(pattern_free) struct pattern wanted = {0};
    TRY(error_wrap(pattern_parse(pattern, &wanted), "%s", option));
    enum match best = MATCH_LOOSE;
    size_t kept = 0;
    VEC_EACH (id, &graph->entries) {
        const struct routine *routine = &graph->paths->routines.items[*id];
        enum match match = function_match_at(
            &wanted, (struct function_names){routine->name, routine->symbol, routine->module_path, NULL},
            routine->module, routine->address);
        if (match > best) {
            best = match;
            kept = 0;
        }
        if (match == best)
            graph->entries.items[kept++] = *id;
    }
    graph->entries.count = kept;
    graph->is_picked = true;
    return wants_one && kept > 1 ? ambiguous(graph, option, pattern) : NULL;
}

void callgraph_free(struct callgraph *graph)
{
    VEC_EACH (node, &graph->nodes) {
        VEC_FREE(&node->in);
        VEC_FREE(&node->out);
    }
    VEC_EACH (cycle, &graph->cycles)
        VEC_FREE(&cycle->members);
    VEC_FREE(&graph->nodes);
    VEC_FREE(&graph->arcs);
    VEC_FREE(&graph->sites);
    VEC_FREE(&graph->cycles);
    VEC_FREE(&graph->entries);
    map_free(&graph->arc_by_ends);
}
