#include "image/chart_counts.h"

static uint32_t *index_edges(const struct chart *chart, bool by_target, uint32_t **first)
{
    *first = alloc_zeroed(chart->blocks.count + 2, sizeof **first);
    VEC_EACH (edge, &chart->edges)
        if ((by_target ? edge->to : edge->from) != CHART_OUTSIDE)
            (*first)[(by_target ? edge->to : edge->from) + 2]++;
    for (size_t i = 2; i < chart->blocks.count + 2; i++)
        (*first)[i] += (*first)[i - 1];
    uint32_t *edges = alloc_zeroed(chart->edges.count, sizeof *edges);
    VEC_EACH (edge, &chart->edges)
        if ((by_target ? edge->to : edge->from) != CHART_OUTSIDE)
            edges[(*first)[(by_target ? edge->to : edge->from) + 1]++] =
                (uint32_t)(edge - chart->edges.items);
    return edges;
}

struct chart_links chart_links_new(const struct chart *chart)
{
    struct chart_links links = {0};
    links.in = index_edges(chart, true, &links.first_in);
    links.out = index_edges(chart, false, &links.first_out);
    return links;
}

void chart_links_free(struct chart_links *links)
{
    free(links->first_in);
    free(links->first_out);
    free(links->in);
    free(links->out);
}

/* An edge between two blocks of the line, with what cycles have not yet taken of its count. */
struct arc {
    uint32_t from, to;
    uint64_t left;
};

typedef VEC(struct arc) arc_vec;

struct node {
    uint32_t next_arc; /* those before it are spent, or lead to no cycle */
    bool is_on_path, is_done;
};

static uint32_t place_among(const uint32_t *blocks, size_t count, uint32_t block)
{
    const VEC(const uint32_t) all = {blocks, count, count};
    size_t index = VEC_PARTITION_POINT(&all, other, *other < block);
    return index < count && blocks[index] == block ? (uint32_t)index : CHART_OUTSIDE;
}

/* The path ends in a cycle through `start`. Takes its least count from each of its arcs, and cuts it off. */
static uint64_t cancel_cycle(const arc_vec *arcs, struct node *nodes, chart_index_vec *path, uint32_t start)
{
    size_t first = path->count;
    uint64_t least = UINT64_MAX;
    do {
        const struct arc *arc = &arcs->items[nodes[path->items[--first]].next_arc];
        least = arc->left < least ? arc->left : least;
    } while (path->items[first] != start);
    for (size_t i = first; i < path->count; i++) {
        arcs->items[nodes[path->items[i]].next_arc].left -= least;
        nodes[path->items[i]].is_on_path = i == first;
    }
    path->count = first + 1;
    return least;
}

static uint64_t count_cycles_from(const arc_vec *arcs, struct node *nodes, uint32_t root)
{
    uint64_t total = 0;
    AUTO_VEC chart_index_vec path = {0};
    VEC_PUSH(&path, root);
    while (path.count) {
        uint32_t at = path.items[path.count - 1];
        struct node *node = &nodes[at];
        node->is_on_path = true;
        const struct arc *arc = node->next_arc < arcs->count ? &arcs->items[node->next_arc] : NULL;
        if (!arc || arc->from != at) {
            *node = (struct node){.next_arc = node->next_arc, .is_done = true};
            path.count--;
        } else if (!arc->left || nodes[arc->to].is_done) {
            node->next_arc++;
        } else if (nodes[arc->to].is_on_path) {
            total += cancel_cycle(arcs, nodes, &path, arc->to);
        } else {
            VEC_PUSH(&path, arc->to);
        }
    }
    return total;
}

uint64_t chart_count_line(const struct chart *chart, const struct chart_links *links, const uint64_t *counts,
                          const uint32_t *blocks, size_t block_count)
{
    uint64_t total = 0;
    AUTO_VEC arc_vec arcs = {0};
    AUTO_FREE struct node *nodes = alloc_zeroed(block_count, sizeof *nodes);
    for (uint32_t i = 0; i < block_count; i++) {
        for (uint32_t in = links->first_in[blocks[i]]; in < links->first_in[blocks[i] + 1]; in++)
            if (place_among(blocks, block_count, chart->edges.items[links->in[in]].from) == CHART_OUTSIDE)
                total += counts[links->in[in]];
        nodes[i].next_arc = (uint32_t)arcs.count;
        for (uint32_t out = links->first_out[blocks[i]]; out < links->first_out[blocks[i] + 1]; out++) {
            uint32_t to = place_among(blocks, block_count, chart->edges.items[links->out[out]].to);
            if (to != CHART_OUTSIDE)
                VEC_PUSH(&arcs, (struct arc){i, to, counts[links->out[out]]});
        }
    }
    for (uint32_t i = 0; i < block_count && arcs.count; i++)
        total += count_cycles_from(&arcs, nodes, i);
    return total;
}
