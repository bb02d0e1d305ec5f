/* A depth-first search finds the edges that lead back. A loop's body is whatever leads to one of those
 * without passing the head, among the blocks that the search reached from the head or only by an exception or
 * a case. */
#include "image/chart_counts.h"

struct visit {
    uint32_t opened, closed; /* in the order of the search, from 1 */
    uint32_t next_edge;
    uint32_t loop; /* the head of the last loop whose body was found to hold it, plus 1 */
};

struct search {
    const struct chart *chart;
    const struct chart_links *links;
    struct visit *visits;
    uint32_t clock, end_of_first_tree;
    chart_index_vec stack;
};

static void open_block(struct search *search, uint32_t block)
{
    if (block == CHART_OUTSIDE || search->visits[block].opened)
        return;
    search->visits[block] =
        (struct visit){.opened = ++search->clock, .next_edge = search->links->first_out[block]};
    VEC_PUSH(&search->stack, block);
}

static void search_from(struct search *search, uint32_t root)
{
    for (open_block(search, root); search->stack.count;) {
        uint32_t block = search->stack.items[search->stack.count - 1];
        struct visit *visit = &search->visits[block];
        if (visit->next_edge < search->links->first_out[block + 1]) {
            open_block(search, search->chart->edges.items[search->links->out[visit->next_edge++]].to);
        } else {
            visit->closed = ++search->clock;
            search->stack.count--;
        }
    }
}

static bool is_below(const struct search *search, uint32_t block, uint32_t head)
{
    return block != CHART_OUTSIDE && search->visits[block].opened >= search->visits[head].opened &&
           search->visits[block].closed <= search->visits[head].closed;
}

static bool is_in_body(const struct search *search, uint32_t block, uint32_t head)
{
    return block != CHART_OUTSIDE && search->visits[block].loop == head + 1;
}

/* Adds the edges into the block to the loop, or their sources to its body. */
static void look_back(struct search *search, struct chart_loop *loop, uint32_t block)
{
    for (uint32_t in = search->links->first_in[block]; in < search->links->first_in[block + 1]; in++) {
        const struct chart_edge *edge = &search->chart->edges.items[search->links->in[in]];
        bool is_adrift =
            block != loop->head && edge->kind != CHART_ENTRY &&
            (edge->from == CHART_OUTSIDE || search->visits[edge->from].opened > search->end_of_first_tree);
        if (!is_adrift && !is_below(search, edge->from, loop->head)) {
            VEC_PUSH(&loop->entries, search->links->in[in]);
            continue;
        }
        if (block == loop->head)
            VEC_PUSH(&loop->trips, search->links->in[in]);
        if (edge->from != CHART_OUTSIDE && !is_in_body(search, edge->from, loop->head)) {
            search->visits[edge->from].loop = loop->head + 1;
            VEC_PUSH(&search->stack, edge->from);
        }
    }
}

/* Adds the block's edges out of the loop, and returns whether it has any. */
static bool find_exits(const struct search *search, uint32_t head, uint32_t block, chart_index_vec *edges)
{
    bool has_any = false;
    for (uint32_t out = search->links->first_out[block]; out < search->links->first_out[block + 1]; out++) {
        if (is_in_body(search, search->chart->edges.items[search->links->out[out]].to, head))
            continue;
        has_any = true;
        VEC_PUSH(edges, search->links->out[out]);
    }
    return has_any;
}

static bool is_head(const struct search *search, uint32_t block)
{
    for (uint32_t in = search->links->first_in[block]; in < search->links->first_in[block + 1]; in++)
        if (is_below(search, search->chart->edges.items[search->links->in[in]].from, block))
            return true;
    return false;
}

static struct chart_loop read_loop(struct search *search, uint32_t head)
{
    struct chart_loop loop = {.head = head, .test = head};
    search->visits[head].loop = head + 1;
    look_back(search, &loop, head);
    while (search->stack.count)
        look_back(search, &loop, search->stack.items[--search->stack.count]);
    for (size_t i = 0, back_edges = loop.trips.count; i < back_edges; i++) {
        uint32_t latch = search->chart->edges.items[loop.trips.items[i]].from;
        if (find_exits(search, head, latch, &loop.trips))
            loop.test = latch;
    }
    return loop;
}

void chart_find_loops(const struct chart *chart, const struct chart_links *links, chart_loop_vec *loops)
{
    struct search search = {
        .chart = chart, .links = links, .visits = alloc_zeroed(chart->blocks.count, sizeof *search.visits)};
    search_from(&search, chart->edges.items[0].to);
    search.end_of_first_tree = search.clock;
    for (uint32_t block = 0; block < chart->blocks.count; block++)
        search_from(&search, block);
    for (uint32_t block = 0; block < chart->blocks.count; block++)
        if (is_head(&search, block))
            VEC_PUSH(loops, read_loop(&search, block));
    free(search.visits);
    VEC_FREE(&search.stack);
}

void chart_loops_free(chart_loop_vec *loops)
{
    VEC_EACH (loop, loops) {
        VEC_FREE(&loop->entries);
        VEC_FREE(&loop->trips);
    }
    VEC_FREE(loops);
}
