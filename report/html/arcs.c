/* Every function's callers and callees. Without -g, all arcs are of the kind that only stacks show. */
#include "report/graph/row.h"
#include "report/html/parts.h"

static void put_arc(struct page *page, const struct callgraph *graph, const struct arc *arc)
{
    struct json *json = &page->json;
    json_begin(json, NULL, JSON_ROW);
    page_put_holder(page, "caller", graph->paths, arc->caller);
    page_put_holder(page, "callee", graph->paths, arc->callee);
    json_int(json, "kind", arc->kind);
    json_int(json, "calls", arc->calls);
    json_int(json, "samples", arc->total.weight.count);
    json_real(json, "amount", arc->total.weight.amount);
    json_bool(json, "isPartial", callgraph_is_partial(graph, &arc->total));
    json_bool(json, "nests", arc->nests);
    json_bool(json, "isRecursive", callgraph_is_recursive(graph, arc));
    json_end(json);
}

static void put_kinds(struct json *json)
{
    json_begin(json, "arcKinds", JSON_TABLE);
    for (enum arc_kind kind = ARC_CALL; kind <= ARC_SAMPLED; kind++) {
        json_begin(json, NULL, JSON_ROW);
        json_text(json, "key", arc_kinds[kind].key);
        json_text(json, "word", arc_kinds[kind].word);
        json_text(json, "meaning", arc_kinds[kind].meaning);
        json_bool(json, "isCounted", arc_is_counted(&(struct arc){.kind = kind}));
        json_end(json);
    }
    json_end(json);
}

/* The totals that tail jumps make greater than the joint table's. */
static void put_jumpers(struct page *page, const struct callgraph *graph)
{
    json_begin(&page->json, "jumpers", JSON_TABLE);
    VEC_EACH (id, &graph->entries) {
        const struct graph_node *node = &graph->nodes.items[*id];
        if (node->total.weight.count <= node->on_stack.weight.count)
            continue;
        json_begin(&page->json, NULL, JSON_ROW);
        page_put_holder(page, "id", graph->paths, *id);
        json_real(&page->json, "total", node->total.weight.amount);
        json_end(&page->json);
    }
    json_end(&page->json);
}

struct error *page_put_arcs(struct page *page)
{
    CLEANUP(paths_free) struct paths paths = {0};
    CLEANUP(callgraph_free) struct callgraph graph = {.paths = &paths};
    struct error *error = callgraph_load(page->store, &page->time, RANK_BY_MAIN, &graph);
    paths_end_reading(&paths);
    TRY(error);
    put_kinds(&page->json);
    put_jumpers(page, &graph);
    json_begin(&page->json, "arcs", JSON_TABLE);
    VEC_EACH (arc, &graph.arcs)
        put_arc(page, &graph, arc);
    json_end(&page->json);
    return NULL;
}
