/* Puts sampled time on the arcs.
 *
 * If A calls B and B jumps to C, the stack has only A and C, but the edges are A to B and B to C. So each
 * pair of frames is turned into a route: from what A's call site has called, along tail jumps, to C. The
 * sample goes to the arcs and functions that every possible route has. Those that only some have get nothing,
 * and are marked partial; an ARC_UNSPLIT bridges them, so that a function's callers still have all of its
 * time. Nothing is shared out by counts. */
#include "image/image.h"
#include "report/graph/callgraph.h"

#define LONGEST_CALL 8 /* bytes, but for prefixes that compilers do not use */
#define NO_ARC UINT32_MAX

struct hop {
    uint32_t arc;
    routine_id from; /* 0 is the call site */
};

struct mark {
    uint64_t reached, leads_there; /* each holds the search for which it is true */
    struct hop hop;                /* by which it was first reached */
    const struct path *entered_on; /* the last path that was weighed into it, and by which arc */
    uint32_t entered_by;
};

struct router {
    struct callgraph *graph;
    struct map route_by_pair; /* where it starts in `routes`, plus 1 */
    index_vec routes;         /* the arcs of each, and then NO_ARC */
    struct mark *marks;       /* by routine */
    uint64_t search;
    const struct arc_site *site, *site_end;
    routine_id sole_callee; /* of the site, or 0. Jumps from afar can only have begun there */
    index_vec queue;
    VEC(struct hop) hops; /* all that the last search could take */
};

/* What a search may not use. */
struct ban {
    uint32_t arc;
    routine_id node;
};

static struct arc *arc_at(const struct router *router, uint32_t index)
{
    return &router->graph->arcs.items[index];
}

static size_t sites_before(const struct callgraph *graph, routine_id caller, int64_t address)
{
    return VEC_PARTITION_POINT(&graph->sites, site,
                               site->caller < caller || (site->caller == caller && site->address < address));
}

static void find_site(struct router *router, routine_id caller, int64_t return_address)
{
    const struct callgraph *graph = router->graph;
    size_t end = sites_before(graph, caller, return_address);
    const struct arc_site *last = end ? &graph->sites.items[end - 1] : NULL;
    bool is_near =
        last && last->caller == caller && (uint64_t)return_address - (uint64_t)last->address <= LONGEST_CALL;
    int64_t address = is_near ? last->address : 0;
    router->site = router->site_end = NULL;
    if (graph->sites.count) {
        router->site = graph->sites.items + sites_before(graph, caller, address);
        router->site_end = graph->sites.items + sites_before(graph, caller, address + 1);
    }
    size_t callees = 0;
    for (const struct arc_site *site = router->site; site != router->site_end; site++)
        if (arc_at(router, site->arc)->kind != ARC_AFAR && ++callees)
            router->sole_callee = arc_at(router, site->arc)->callee;
    /* With a selection, the site may have called others unseen. */
    if (callees != 1 || graph->paths->metric->profile->session.selection)
        router->sole_callee = 0;
}

static void take(struct router *router, struct hop hop, struct ban ban)
{
    routine_id callee = arc_at(router, hop.arc)->callee;
    if (hop.arc == ban.arc || callee == ban.node)
        return;
    VEC_PUSH(&router->hops, hop);
    if (router->marks[callee].reached == router->search)
        return;
    router->marks[callee].reached = router->search;
    router->marks[callee].hop = hop;
    VEC_PUSH(&router->queue, callee);
}

static void take_from_site(struct router *router, routine_id from, struct ban ban)
{
    for (const struct arc_site *site = router->site; site != router->site_end; site++)
        if (from == (arc_at(router, site->arc)->kind == ARC_AFAR ? router->sole_callee : 0))
            take(router, (struct hop){site->arc, from}, ban);
}

static bool can_reach(struct router *router, routine_id goal, struct ban ban)
{
    router->search++;
    router->queue.count = router->hops.count = 0;
    take_from_site(router, 0, ban);
    for (size_t i = 0; i < router->queue.count; i++) {
        routine_id from = router->queue.items[i];
        if (from == router->sole_callee)
            take_from_site(router, from, ban);
        VEC_EACH (index, &router->graph->nodes.items[from].out)
            if (arc_at(router, *index)->kind == ARC_TAIL)
                take(router, (struct hop){*index, from}, ban);
    }
    return router->marks[goal].reached == router->search;
}

/* The arcs of the last search that may be on the way to the goal. Any may come before one whose jumper is
 * unknown. */
static index_vec possible_arcs(struct router *router, routine_id goal)
{
    bool is_vague = false;
    router->marks[goal].leads_there = router->search;
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (size_t i = router->hops.count; i-- > 0;) {
            struct hop hop = router->hops.items[i];
            const struct arc *arc = arc_at(router, hop.arc);
            if (router->marks[arc->callee].leads_there != router->search)
                continue;
            is_vague |= arc->kind == ARC_AFAR || arc->kind == ARC_EITHER;
            has_grown |= router->marks[hop.from].leads_there != router->search;
            router->marks[hop.from].leads_there = router->search;
        }
    }
    index_vec arcs = {0};
    VEC_EACH (hop, &router->hops)
        if (is_vague || router->marks[arc_at(router, hop->arc)->callee].leads_there == router->search)
            VEC_PUSH(&arcs, hop->arc);
    return arcs;
}

/* Marks an arc and its callee as partial, unless the route from `start` on has them. */
static void doubt(struct router *router, uint32_t index, size_t start)
{
    struct arc *arc = arc_at(router, index);
    bool has_arc = false, has_callee = false;
    for (size_t i = start; i < router->routes.count; i++) {
        has_arc |= router->routes.items[i] == index;
        has_callee |= arc_at(router, router->routes.items[i])->callee == arc->callee;
    }
    arc->total.is_partial |= !has_arc;
    router->graph->nodes.items[arc->callee].total.is_partial |= !has_callee;
}

static void add_to_route(struct router *router, routine_id caller, routine_id callee, enum arc_kind kind)
{
    VEC_PUSH(&router->routes, callgraph_arc(router->graph, caller, callee, kind));
}

/* After a search that reached the callee. */
static void add_known_route(struct router *router, routine_id caller, routine_id callee)
{
    size_t start = router->routes.count;
    AUTO_VEC index_vec possible = possible_arcs(router, callee);
    AUTO_VEC index_vec backwards = {0};
    for (routine_id at = callee; at; at = router->marks[at].hop.from)
        VEC_PUSH(&backwards, router->marks[at].hop.arc);
    bool has_choice = possible.count > backwards.count;
    for (size_t i = backwards.count; i-- > 0;) {
        routine_id next = arc_at(router, backwards.items[i])->callee;
        if (!has_choice || !can_reach(router, callee, (struct ban){.arc = backwards.items[i]}))
            VEC_PUSH(&router->routes, backwards.items[i]);
        else if (!can_reach(router, callee, (struct ban){NO_ARC, next}))
            add_to_route(router, caller, next, ARC_UNSPLIT);
        else
            continue;
        caller = next;
    }
    VEC_EACH (index, &possible)
        doubt(router, *index, start);
}

/* Adds to the hops all tail jumps that lead to the goal, from anywhere. */
static void add_jumps_to(struct router *router, routine_id goal)
{
    router->queue.count = 0;
    VEC_PUSH(&router->queue, goal);
    router->marks[goal].leads_there = router->search;
    for (size_t i = 0; i < router->queue.count; i++) {
        VEC_EACH (index, &router->graph->nodes.items[router->queue.items[i]].in) {
            const struct arc *arc = arc_at(router, *index);
            if (arc->kind != ARC_TAIL)
                continue;
            VEC_PUSH(&router->hops, (struct hop){*index, arc->caller});
            if (router->marks[arc->caller].leads_there != router->search)
                VEC_PUSH(&router->queue, arc->caller);
            router->marks[arc->caller].leads_there = router->search;
        }
    }
}

/* After a search that failed: a function on the way is not counted, or was entered before the recording or
 * in its middle. The time may belong to whatever the site did call, or to any jump to the callee. */
static void add_unknown_route(struct router *router, routine_id caller, routine_id callee)
{
    size_t start = router->routes.count;
    add_jumps_to(router, callee);
    add_to_route(router, caller, callee, ARC_SAMPLED);
    VEC_EACH (hop, &router->hops)
        doubt(router, hop->arc, start);
}

/* Nothing jumps to the kernel, and a PLT is on the way to a function, not after it. */
static bool is_beside_edges(const struct routine *routine)
{
    return routine_is_in_kernel(routine) || strcmp(routine->name, PLT_NAME) == 0;
}

/* Where the route from a frame to the function inside it starts. */
static size_t route_of(struct router *router, uint32_t frame, routine_id callee)
{
    union map_value *slot = map_put(&router->route_by_pair, (uint64_t)frame << 32 | callee);
    if (slot->number)
        return slot->number - 1;
    const struct paths *paths = router->graph->paths;
    routine_id caller = paths->routine_of_frame.items[frame];
    slot->number = router->routes.count + 1;
    find_site(router, caller, paths->table.frames.items[frame].address);
    if (is_beside_edges(&paths->routines.items[callee]))
        add_to_route(router, caller, callee, ARC_SAMPLED);
    else if (can_reach(router, callee, (struct ban){.arc = NO_ARC}))
        add_known_route(router, caller, callee);
    else
        add_unknown_route(router, caller, callee);
    VEC_PUSH(&router->routes, NO_ARC);
    return slot->number - 1;
}

/* False if it has the path already. */
static bool include(struct inclusive *sum, const struct path *path)
{
    if (sum->last_path == path)
        return false;
    sum->last_path = path;
    weight_add(&sum->weight, path->weight);
    return true;
}

static void weigh_node(struct callgraph *graph, routine_id id, const struct path *path)
{
    struct graph_node *node = &graph->nodes.items[id];
    include(&node->total, path);
    if (node->cycle)
        include(&graph->cycles.items[node->cycle - 1].total, path);
}

/* A path is weighed from its leaf out, so each arc into a function is outside the one before. */
static void weigh_arc(struct router *router, uint32_t index, const struct path *path)
{
    struct arc *arc = arc_at(router, index);
    struct mark *callee = &router->marks[arc->callee];
    if (callee->entered_on == path)
        arc_at(router, callee->entered_by)->outermost -= path->weight.amount;
    callee->entered_on = path;
    callee->entered_by = index;
    arc->outermost += path->weight.amount;
    arc->nests |= !include(&arc->total, path);
    weigh_node(router->graph, arc->callee, path);
}

static void weigh_path(struct router *router, const struct path *path)
{
    struct callgraph *graph = router->graph;
    const struct paths *paths = graph->paths;
    uint32_t count = path_frame_count(path);
    for (uint32_t depth = 0; depth < count; depth++) {
        routine_id id = path_routine(paths, path, depth);
        struct graph_node *node = &graph->nodes.items[id];
        include(&node->on_stack, path);
        node->level = count - depth > node->level ? count - depth : node->level;
        weigh_node(graph, id, path);
        if (depth + 1 < count)
            for (size_t i = route_of(router, path_frame(paths, path, depth + 1), id);
                 router->routes.items[i] != NO_ARC; i++)
                weigh_arc(router, router->routes.items[i], path);
        else if (path->stack.is_truncated)
            weigh_arc(router, callgraph_arc(graph, paths->truncated, id, ARC_SAMPLED), path);
    }
}

void callgraph_weigh(struct callgraph *graph)
{
    struct router router = {.graph = graph, .marks = alloc_zeroed(graph->nodes.count, sizeof(struct mark))};
    VEC_EACH (path, &graph->paths->list) {
        weight_add(&graph->nodes.items[path_routine(graph->paths, path, 0)].self, path->weight);
        if (graph->has_totals)
            weigh_path(&router, path);
    }
    VEC_EACH (cycle, &graph->cycles)
        VEC_EACH (member, &cycle->members)
            cycle->total.is_partial |= graph->nodes.items[*member].total.is_partial;
    map_free(&router.route_by_pair);
    VEC_FREE(&router.routes);
    VEC_FREE(&router.queue);
    VEC_FREE(&router.hops);
    free(router.marks);
}
