/* The functions next to one function on its stacks: its callers, or its callees.
 *
 * A sample counts once for each neighbour, however often a recursion puts the two side by side. So no share
 * is above 100%, but with recursion they may add up to more. */
#pragma once

#include "report/stacks/focus.h"
#include "report/stacks/ranking.h"

struct neighbour {
    routine_id routine; /* 0 for the paths that end at the function */
    struct weight weight;
    bool is_recursive; /* on some path, the function comes again at or beyond it */
};

struct neighbours {
    const struct paths *paths;
    const struct focus *focus;
    bool are_callers;
    VEC(struct neighbour) list;
};

/* Fills in the list. */
void neighbours_find(struct neighbours *neighbours, enum ranking ranking);
void neighbours_free(struct neighbours *neighbours);
/* 0 rows is all. */
void neighbours_print(const struct neighbours *neighbours, size_t rows, enum table_format format, FILE *out);
