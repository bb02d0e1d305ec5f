#include "patcher/where/callgraph.h"

#define NO_LINK 0

/* Functions are numbered through the whole program. */
typedef VEC(uint32_t) node_vec;

struct call {
    uint32_t callee;
    elf_addr site;
    const char *unbound; /* if not NULL there is no callee, only this symbol */
};

typedef VEC(struct call) call_vec;

/* An edge in the list of those that end at one node. */
struct caller {
    uint32_t node;
    uint32_t next; /* an index plus one, or NO_LINK */
    elf_addr site;
};

struct callers {
    uint32_t *first; /* for each node: as `next` */
    VEC(struct caller) all;
};

enum reach {
    REACH_UNKNOWN,
    REACH_NO,
    REACH_YES,
};

/* What is known about one pattern. */
struct answers {
    uint8_t *reach;          /* for each node: an enum reach */
    struct callers explored; /* the edges that the searches for `reach` have followed */
    uint32_t *depth;
};

struct callgraph {
    struct program program;
    node_vec firsts;     /* the first node of each member, then the number of nodes */
    struct map bindings; /* by where a member keeps a symbol's name: a node_vec */
    struct map answers;  /* by the hash of a pattern */
    struct callers callers;
};

static size_t count_nodes(const struct callgraph *graph)
{
    return graph->firsts.items[graph->firsts.count - 1];
}

struct callgraph *callgraph_open(struct program program)
{
    struct callgraph *graph = NEW(struct callgraph);
    graph->program = program;
    VEC_PUSH(&graph->firsts, 0);
    VEC_EACH (member, &program.members)
        VEC_PUSH(&graph->firsts, (uint32_t)(count_nodes(graph) + member->study->function_count));
    return graph;
}

static void callers_free(struct callers *callers)
{
    free(callers->first);
    VEC_FREE(&callers->all);
}

void callgraph_close(struct callgraph *graph)
{
    if (!graph)
        return;
    MAP_EACH (entry, &graph->bindings) {
        VEC_FREE((node_vec *)entry->value.pointer);
        free(entry->value.pointer);
    }
    MAP_EACH (entry, &graph->answers) {
        struct answers *answers = entry->value.pointer;
        free(answers->reach);
        callers_free(&answers->explored);
        free(answers->depth);
        free(answers);
    }
    map_free(&graph->bindings);
    map_free(&graph->answers);
    callers_free(&graph->callers);
    VEC_FREE(&graph->firsts);
    program_free(&graph->program);
    free(graph);
}

const struct program *callgraph_program(const struct callgraph *graph)
{
    return &graph->program;
}

static uint32_t node_in(const struct callgraph *graph, size_t member, const struct image_function *function)
{
    return graph->firsts.items[member] +
           (uint32_t)(function - graph->program.members.items[member].study->functions);
}

static uint32_t node_of(const struct callgraph *graph, struct candidate candidate)
{
    return node_in(graph, program_find(&graph->program, candidate.study), candidate.function);
}

static size_t member_of(const struct callgraph *graph, uint32_t node)
{
    return VEC_PARTITION_POINT(&graph->firsts, first, *first <= node) - 1;
}

static struct candidate candidate_at(const struct callgraph *graph, uint32_t node)
{
    size_t member = member_of(graph, node);
    struct study *study = graph->program.members.items[member].study;
    return (struct candidate){study, &study->functions[node - graph->firsts.items[member]]};
}

static const node_vec *bind(struct callgraph *graph, size_t member, const char *symbol)
{
    union map_value *slot = map_put(&graph->bindings, (uintptr_t)symbol);
    if (slot->pointer)
        return slot->pointer;
    node_vec *nodes = slot->pointer = NEW(node_vec);
    AUTO_VEC function_vec functions = {0};
    size_t owner = program_bind(&graph->program, member, symbol, &functions);
    VEC_EACH (function, &functions)
        VEC_PUSH(nodes, node_in(graph, owner, *function));
    return nodes;
}

static void list_calls(struct callgraph *graph, uint32_t node, call_vec *calls)
{
    size_t member = member_of(graph, node);
    struct candidate candidate = candidate_at(graph, node);
    calls->count = 0;
    VEC_EACH (each, transfers_of(candidate.study->transfers, candidate.function)) {
        struct transfer transfer = transfers_guess(candidate.study->transfers, each);
        if (transfer.function)
            VEC_PUSH(calls, (struct call){node_in(graph, member, transfer.function), transfer.at, NULL});
        if (!transfer.symbol)
            continue;
        const node_vec *callees = bind(graph, member, transfer.symbol);
        VEC_EACH (callee, callees)
            VEC_PUSH(calls, (struct call){*callee, transfer.at, NULL});
        if (!callees->count)
            VEC_PUSH(calls, (struct call){.unbound = transfer.symbol});
    }
}

static void callers_add(struct callers *callers, uint32_t node, const struct call *call)
{
    VEC_PUSH(&callers->all, (struct caller){node, callers->first[call->callee], call->site});
    callers->first[call->callee] = (uint32_t)callers->all.count;
}

static uint64_t key_of(const struct pattern *pattern)
{
    return hash_bytes(0, pattern->text, strlen(pattern->text));
}

bool callgraph_has_room_for(const struct callgraph *graph, const struct pattern *pattern)
{
    return graph->answers.count < CALLGRAPH_PATTERNS_MAX || map_find(&graph->answers, key_of(pattern));
}

static struct answers *answers_for(struct callgraph *graph, const struct pattern *pattern)
{
    union map_value *slot = map_put(&graph->answers, key_of(pattern));
    if (!slot->pointer)
        slot->pointer = NEW(struct answers);
    return slot->pointer;
}

static bool node_matches(const struct callgraph *graph, uint32_t node, const struct pattern *pattern)
{
    struct candidate candidate = candidate_at(graph, node);
    return pattern_matches(pattern, candidate.study->image, candidate.function, 0);
}

static bool unbound_matches(const struct callgraph *graph, const char *symbol, const struct pattern *pattern)
{
    bool may_be_there = !pattern->module;
    VEC_EACH (name, &graph->program.missing)
        may_be_there = may_be_there || pattern_matches_module(pattern, *name);
    return may_be_there && pattern_matches_name(pattern, symbol);
}

struct search {
    struct callgraph *graph;
    const struct pattern *pattern;
    uint8_t *reach;
    struct callers *explored;
    node_vec seen, found;
    call_vec calls;
};

/* Says whether the node is a match or calls one that is known. If not, queues its callees that are new. */
static bool explore(struct search *search, uint32_t node)
{
    struct callgraph *graph = search->graph;
    if (node_matches(graph, node, search->pattern))
        return true;
    list_calls(graph, node, &search->calls);
    VEC_EACH (call, &search->calls)
        if (call->unbound ? unbound_matches(graph, call->unbound, search->pattern)
                          : search->reach[call->callee] == REACH_YES)
            return true;
    VEC_EACH (call, &search->calls) {
        if (call->unbound)
            continue;
        if (search->reach[call->callee] == REACH_UNKNOWN)
            VEC_PUSH(&search->seen, call->callee);
        search->reach[call->callee] = REACH_NO;
        callers_add(search->explored, node, call);
    }
    return false;
}

/* Goes forward over all that is unknown, then back from the matches, so that cycles need no care. */
static void settle_reach(struct search *search, uint32_t start)
{
    struct callers *explored = search->explored;
    search->reach[start] = REACH_NO;
    VEC_PUSH(&search->seen, start);
    for (size_t i = 0; i < search->seen.count; i++)
        if (explore(search, search->seen.items[i]))
            VEC_PUSH(&search->found, search->seen.items[i]);
    while (search->found.count) {
        uint32_t node = search->found.items[--search->found.count];
        for (uint32_t link = explored->first[node]; link && search->reach[node] != REACH_YES;
             link = explored->all.items[link - 1].next)
            VEC_PUSH(&search->found, explored->all.items[link - 1].node);
        search->reach[node] = REACH_YES;
    }
}

bool callgraph_reaches(struct callgraph *graph, struct candidate candidate, const struct pattern *pattern)
{
    struct answers *answers = answers_for(graph, pattern);
    if (!answers->reach) {
        answers->reach = alloc_zeroed(count_nodes(graph), sizeof *answers->reach);
        answers->explored.first = alloc_zeroed(count_nodes(graph), sizeof(uint32_t));
    }
    uint32_t node = node_of(graph, candidate);
    if (answers->reach[node] == REACH_UNKNOWN) {
        struct search search = {
            .graph = graph, .pattern = pattern, .reach = answers->reach, .explored = &answers->explored};
        settle_reach(&search, node);
        VEC_FREE(&search.seen);
        VEC_FREE(&search.found);
        VEC_FREE(&search.calls);
    }
    return answers->reach[node] == REACH_YES;
}

static uint32_t *measure_depths(struct callgraph *graph, const struct pattern *pattern)
{
    uint32_t *depth = alloc_zeroed(count_nodes(graph), sizeof *depth);
    AUTO_VEC node_vec queue = {0};
    AUTO_VEC call_vec calls = {0};
    for (uint32_t node = 0; node < count_nodes(graph); node++)
        if (node_matches(graph, node, pattern))
            VEC_PUSH(&queue, node);
        else
            depth[node] = DEPTH_NONE;
    for (size_t i = 0; i < queue.count; i++) {
        list_calls(graph, queue.items[i], &calls);
        VEC_EACH (call, &calls)
            if (!call->unbound && depth[call->callee] == DEPTH_NONE) {
                depth[call->callee] = depth[queue.items[i]] + 1;
                VEC_PUSH(&queue, call->callee);
            }
    }
    return depth;
}

uint32_t callgraph_depth(struct callgraph *graph, struct candidate candidate, const struct pattern *pattern)
{
    struct answers *answers = answers_for(graph, pattern);
    if (!answers->depth)
        answers->depth = measure_depths(graph, pattern);
    return answers->depth[node_of(graph, candidate)];
}

static void find_callers(struct callgraph *graph)
{
    graph->callers.first = alloc_zeroed(count_nodes(graph), sizeof(uint32_t));
    AUTO_VEC call_vec calls = {0};
    for (uint32_t node = 0; node < count_nodes(graph); node++) {
        list_calls(graph, node, &calls);
        VEC_EACH (call, &calls)
            if (!call->unbound)
                callers_add(&graph->callers, node, call);
    }
}

bool callgraph_called_in_loop(struct callgraph *graph, struct candidate candidate)
{
    if (!graph->callers.first)
        find_callers(graph);
    for (uint32_t link = graph->callers.first[node_of(graph, candidate)]; link;) {
        const struct caller *caller = &graph->callers.all.items[link - 1];
        struct candidate from = candidate_at(graph, caller->node);
        if (study_site_is_in_loop(from.study, from.function, caller->site))
            return true;
        link = caller->next;
    }
    return false;
}

bool callgraph_has_match(struct callgraph *graph, const struct pattern *pattern)
{
    VEC_EACH (member, &graph->program.members) {
        if (pattern_matches_image(pattern, member->study->image, 0))
            return true;
        VEC_EACH (symbol, &study_dynamic(member->study)->symbols)
            if (!symbol->is_defined && unbound_matches(graph, symbol->name, pattern))
                return true;
    }
    return false;
}
