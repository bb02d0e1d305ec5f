/* Strongly connected components, in Kosaraju's two passes. Neither recurses, as a chain of calls may be as
 * long as the program has functions. */
#include "report/graph/callgraph.h"

#include <math.h>

struct visit {
    routine_id node;
    size_t next_arc;
};

/* Appends each node that is new and can be reached from `start`, after all that it leads to. */
static void finish_from(const struct callgraph *graph, routine_id start, bool *is_seen, index_vec *finished)
{
    AUTO_VEC VEC(struct visit) stack = {0};
    is_seen[start] = true;
    VEC_PUSH(&stack, (struct visit){start, 0});
    while (stack.count) {
        struct visit *top = &stack.items[stack.count - 1];
        const index_vec *out = &graph->nodes.items[top->node].out;
        if (top->next_arc == out->count) {
            VEC_PUSH(finished, top->node);
            stack.count--;
            continue;
        }
        routine_id callee = graph->arcs.items[out->items[top->next_arc++]].callee;
        if (!is_seen[callee])
            VEC_PUSH(&stack, (struct visit){callee, 0});
        is_seen[callee] = true;
    }
}

/* Takes the free nodes that lead to `root`. */
static index_vec component_of(const struct callgraph *graph, routine_id root, bool *is_free)
{
    index_vec members = {0};
    is_free[root] = false;
    VEC_PUSH(&members, root);
    for (size_t i = 0; i < members.count; i++) {
        VEC_EACH (index, &graph->nodes.items[members.items[i]].in) {
            routine_id caller = graph->arcs.items[*index].caller;
            if (is_free[caller])
                VEC_PUSH(&members, caller);
            is_free[caller] = false;
        }
    }
    return members;
}

static void add_cycle(struct callgraph *graph, index_vec members)
{
    struct cycle cycle = {.members = members, .has_all_calls = true};
    uint32_t number = (uint32_t)graph->cycles.count + 1;
    VEC_EACH (member, &members)
        graph->nodes.items[*member].cycle = number;
    VEC_EACH (member, &members) {
        cycle.has_all_calls &= !isnan(graph->paths->routines.items[*member].calls);
        VEC_EACH (index, &graph->nodes.items[*member].in) {
            struct arc *arc = &graph->arcs.items[*index];
            bool is_within = graph->nodes.items[arc->caller].cycle == number;
            int64_t *sum = is_within ? &cycle.calls_within : &cycle.calls_in;
            *sum = saturated_sum(*sum, arc->calls);
            arc->nests = is_within && arc->kind == ARC_TAIL; /* which no stack would show */
        }
    }
    VEC_PUSH(&graph->cycles, cycle);
}

void callgraph_find_cycles(struct callgraph *graph)
{
    AUTO_FREE bool *marks = alloc_zeroed(graph->nodes.count, sizeof *marks);
    AUTO_VEC index_vec finished = {0};
    for (routine_id id = 0; id < graph->nodes.count; id++)
        if (!marks[id])
            finish_from(graph, id, marks, &finished);
    for (size_t i = finished.count; i-- > 0;) {
        if (!marks[finished.items[i]])
            continue;
        index_vec members = component_of(graph, finished.items[i], marks);
        if (members.count > 1)
            add_cycle(graph, members);
        else
            VEC_FREE(&members);
    }
}
