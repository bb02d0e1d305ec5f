/* The tree is built from the root down, by sorting each node's paths by their next step. A branch below the
 * floor is never entered, so a million different stacks cost little more than the steps that they have in
 * common. */
#include "report/stacks/tree.h"

#include <math.h>

#define LONGEST_TAIL 7
#define FIRST_FLOOR 1e-2
#define LAST_FLOOR 2e-6

/* How far a path has been followed. */
struct cursor {
    uint32_t path;
    uint32_t step, steps_left;
    routine_id next; /* 0 at the end */
};

struct range {
    uint32_t start, count; /* in `cursors` */
};

struct branch {
    struct weight weight;
    uint32_t size, end; /* of its range */
};

struct builder {
    struct tree *tree;
    const struct paths *paths;
    VEC(struct cursor) cursors;
    struct cursor *spare;
    VEC(struct range) ranges; /* by node */
    struct branch *branches;  /* of the node in hand, by routine */
    VEC(routine_id) met;      /* those that are in use */
    double least;             /* the floor, as an amount */
};

static void place_cursors(struct builder *builder)
{
    const struct tree_options *options = &builder->tree->options;
    VEC_RESERVE(&builder->cursors, builder->paths->list.count + 1);
    VEC_EACH (path, &builder->paths->list) {
        uint32_t count = path_step_count(path), step = options->is_inverted ? 0 : count - 1;
        if (options->focus &&
            !focus_find_step(options->focus, builder->paths, path, !options->is_inverted, &step))
            continue;
        uint32_t index = (uint32_t)(path - builder->paths->list.items);
        VEC_PUSH(&builder->cursors,
                 (struct cursor){index, step, options->is_inverted ? count - step : step + 1, 0});
        weight_add(&builder->tree->nodes.items[0].total, path->weight);
    }
    builder->spare = alloc_zeroed(builder->cursors.count + 1, sizeof *builder->spare);
}

static routine_id advance(const struct builder *builder, struct cursor *cursor, const struct path *path)
{
    if (cursor->steps_left == 0)
        return 0;
    routine_id routine = path_step(builder->paths, path, cursor->step);
    cursor->steps_left--;
    cursor->step += builder->tree->options.is_inverted ? 1 : UINT32_MAX;
    return routine;
}

static void weigh_branches(struct builder *builder, struct range range, bool by_owner)
{
    const struct paths *paths = builder->paths;
    for (uint32_t i = range.start; i < range.start + range.count; i++) {
        struct cursor *cursor = &builder->cursors.items[i];
        const struct path *path = &paths->list.items[cursor->path];
        cursor->next = by_owner ? paths->owners.items[path->owner].routine : advance(builder, cursor, path);
        struct branch *branch = &builder->branches[cursor->next];
        if (branch->size++ == 0)
            VEC_PUSH(&builder->met, cursor->next);
        weight_add(&branch->weight, path->weight);
    }
}

static void sort_into_branches(struct builder *builder, struct range range)
{
    uint32_t start = range.start;
    VEC_EACH (routine, &builder->met) {
        builder->branches[*routine].end = start;
        start += builder->branches[*routine].size;
    }
    struct cursor *cursors = builder->cursors.items;
    if (builder->met.count == 1) {
        builder->branches[builder->met.items[0]].end = start;
        return;
    }
    for (uint32_t i = range.start; i < start; i++)
        builder->spare[builder->branches[cursors[i].next].end++] = cursors[i];
    memcpy(cursors + range.start, builder->spare + range.start, range.count * sizeof *cursors);
}

static void add_children(struct builder *builder, uint32_t parent)
{
    struct tree *tree = builder->tree;
    tree->nodes.items[parent].first_child = (uint32_t)tree->nodes.count;
    VEC_EACH (routine, &builder->met) {
        struct branch branch = builder->branches[*routine];
        struct tree_node *node = &tree->nodes.items[parent];
        builder->branches[*routine] = (struct branch){0};
        if (*routine == 0) {
            node->self = branch.weight;
        } else if (branch.weight.amount < builder->least) {
            weight_add(&node->folded, branch.weight);
            node->folded_count++;
        } else {
            node->child_count++;
            VEC_PUSH(&tree->nodes, (struct tree_node){.routine = *routine,
                                                      .parent = parent,
                                                      .depth = node->depth + 1,
                                                      .total = branch.weight});
            VEC_PUSH(&builder->ranges, (struct range){branch.end - branch.size, branch.size});
        }
    }
    builder->met.count = 0;
}

static void grow(struct tree *tree)
{
    struct builder builder = {.tree = tree, .paths = tree->paths};
    builder.branches = alloc_zeroed(tree->paths->routines.count, sizeof *builder.branches);
    VEC_PUSH(&tree->nodes, (struct tree_node){0});
    place_cursors(&builder);
    builder.least = tree->floor * tree->nodes.items[0].total.amount * (1 - 1e-12);
    VEC_PUSH(&builder.ranges, (struct range){0, (uint32_t)builder.cursors.count});
    for (uint32_t node = 0; node < tree->nodes.count; node++) {
        weigh_branches(&builder, builder.ranges.items[node], node == 0 && tree->options.has_owners);
        sort_into_branches(&builder, builder.ranges.items[node]);
        add_children(&builder, node);
    }
    VEC_FREE(&builder.cursors);
    VEC_FREE(&builder.ranges);
    VEC_FREE(&builder.met);
    free(builder.spare);
    free(builder.branches);
}

/* The heaviest first. Of equals the earlier, so that a parent comes before its children. */
static int compare_weights(const void *first, const void *second, void *context)
{
    const struct tree_node *nodes = context;
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    int result = COMPARE(nodes[b].total.amount, nodes[a].total.amount);
    return result ? result : COMPARE(a, b);
}

/* Which nodes are left when each line that forks no more is cut after a few functions of the program. */
static bool *trim_tails(struct tree *tree)
{
    const struct tree_node *nodes = tree->nodes.items;
    size_t count = tree->nodes.count;
    AUTO_FREE bool *forks = alloc_zeroed(count, sizeof *forks); /* there or below */
    for (size_t i = count - 1; i > 0; i--)
        forks[nodes[i].parent] |= forks[i] || nodes[nodes[i].parent].child_count > 1;
    AUTO_FREE uint32_t *lengths = alloc_zeroed(count, sizeof *lengths); /* of the tail up to there */
    bool *is_kept = alloc_zeroed(count, sizeof *is_kept);
    for (size_t i = 1; i < count; i++) {
        const struct routine *routine = &tree->paths->routines.items[nodes[i].routine];
        bool counts = !forks[i] && routine->kind == ROUTINE_FUNCTION && !routine_is_in_kernel(routine);
        lengths[i] = lengths[nodes[i].parent] + counts;
        is_kept[i] = !tree->options.trims_tails || lengths[i] <= LONGEST_TAIL;
        tree->is_trimmed |= !is_kept[i];
    }
    return is_kept;
}

/* Which nodes the limit on their number leaves of those. */
static bool *choose_nodes(struct tree *tree)
{
    bool *is_kept = trim_tails(tree);
    AUTO_VEC VEC(uint32_t) order = {0};
    for (uint32_t i = 1; i < tree->nodes.count; i++)
        if (is_kept[i])
            VEC_PUSH(&order, i);
    size_t most = tree->options.most_nodes;
    if (!most || most >= order.count)
        return is_kept;
    qsort_r(order.items, order.count, sizeof *order.items, compare_weights, tree->nodes.items);
    tree->floor = tree->nodes.items[order.items[most - 1]].total.amount / tree->nodes.items[0].total.amount;
    tree->is_cut = true;
    for (size_t i = most; i < order.count; i++)
        is_kept[order.items[i]] = false;
    return is_kept;
}

static struct standing standing_of(const struct tree *tree, const struct tree_node *node)
{
    const struct routine *routine = &tree->paths->routines.items[node->routine];
    return (struct standing){node->total,    node->self.amount, node->total.amount,
                             routine->calls, routine->name,     routine->module};
}

static int compare_siblings(const void *first, const void *second, void *context)
{
    const struct tree *tree = context;
    const struct tree_node *a = first, *b = second;
    int result = ranking_compare(tree->options.ranking, standing_of(tree, a), standing_of(tree, b));
    return result ? result : COMPARE(a->routine, b->routine);
}

/* Lays the nodes out again, without those that are not kept, and with siblings in order. */
static void arrange(struct tree *tree)
{
    AUTO_FREE bool *is_kept = choose_nodes(tree);
    AUTO_FREE struct tree_node *old = alloc_copy(tree->nodes.items, tree->nodes.count * sizeof *old);
    struct tree_node *nodes = tree->nodes.items;
    uint32_t count = 1;
    for (uint32_t index = 0; index < count; index++) {
        struct tree_node *node = &nodes[index];
        uint32_t first = count;
        for (uint32_t child = node->first_child; child < node->first_child + node->child_count; child++) {
            if (is_kept[child]) {
                nodes[count] = old[child];
                nodes[count++].parent = index;
            } else {
                weight_add(&node->folded, old[child].total);
                node->folded_count++;
            }
        }
        node->first_child = first;
        node->child_count = count - first;
        qsort_r(nodes + first, node->child_count, sizeof *nodes, compare_siblings, tree);
    }
    tree->nodes.count = count;
}

void tree_build(const struct paths *paths, struct tree_options options, struct tree *tree)
{
    /* The whole tree can have millions of nodes, so for a few of them the floor is lowered only as far as
     * need be. */
    double floor = options.most_nodes ? fmax(options.floor, FIRST_FLOOR) : options.floor;
    for (;;) {
        *tree = (struct tree){.paths = paths, .options = options, .floor = floor};
        grow(tree);
        arrange(tree);
        if (tree->is_cut || floor <= options.floor)
            return;
        tree_free(tree);
        floor = floor > LAST_FLOOR ? fmax(options.floor, floor / 10) : options.floor;
    }
}

void tree_free(struct tree *tree)
{
    VEC_FREE(&tree->nodes);
}

bool tree_is_last_child(const struct tree *tree, uint32_t node)
{
    const struct tree_node *parent = &tree->nodes.items[tree->nodes.items[node].parent];
    return node + 1 == parent->first_child + parent->child_count;
}

uint32_t tree_next(const struct tree *tree, uint32_t node)
{
    if (tree->nodes.items[node].child_count)
        return tree->nodes.items[node].first_child;
    while (node && tree_is_last_child(tree, node))
        node = tree->nodes.items[node].parent;
    return node ? node + 1 : 0;
}
