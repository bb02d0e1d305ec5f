/* Paths merged by their common starts. A recursive function is a node at each level, so no node counts a
 * sample twice. */
#pragma once

#include "report/stacks/focus.h"
#include "report/stacks/ranking.h"

struct tree_options {
    bool is_inverted;          /* from the leaves out */
    bool has_owners;           /* they make the first level */
    const struct focus *focus; /* NULL, or the function at which the tree starts */
    double floor;              /* lighter branches are folded; a share of the root */
    size_t most_nodes;         /* the floor is raised to keep to this; 0 is no limit */
    bool trims_tails;          /* folds the far end of a line that forks no more */
    enum ranking ranking;      /* of siblings */
};

struct tree_node {
    routine_id routine;
    uint32_t parent, depth;
    uint32_t first_child, child_count; /* siblings are adjacent */
    struct weight total;
    struct weight self;   /* of the paths that end here */
    struct weight folded; /* of the children that were left out */
    uint32_t folded_count;
};

struct tree {
    const struct paths *paths;
    struct tree_options options;
    VEC(struct tree_node) nodes; /* the first is the root, which has no routine and depth 0 */
    double floor;                /* as raised */
    bool is_cut;                 /* by `most_nodes` */
    bool is_trimmed;
};

void tree_build(const struct paths *paths, struct tree_options options, struct tree *tree);
void tree_free(struct tree *tree);
bool tree_is_last_child(const struct tree *tree, uint32_t node);
/* The next node in depth-first order; 0 after the last. Start from 0. */
uint32_t tree_next(const struct tree *tree, uint32_t node);

void tree_print(const struct tree *tree, enum table_format format, FILE *out);
