/* One row of a call graph, or of a function's callers or callees. */
#pragma once

#include "report/graph/callgraph.h"

/* By enum arc_kind. */
extern const struct arc_words {
    const char *word, *key, *meaning; /* in a table, for programs, and in the key */
} arc_kinds[ARC_SAMPLED + 1];

struct graph_row {
    const char *relation; /* to the entry */
    routine_id entry, routine;
    const struct arc *arc; /* or NULL */
    const char *label;     /* for people */
    uint32_t cycle;
    const struct inclusive *total; /* each of these three may be NULL */
    const struct weight *self;
    const int64_t *calls;
    bool has_all_calls; /* or else those are a lower bound */
    bool divides;       /* the total is that of those calls */
    double whole;       /* what its share is of; 0 for no share */
};

/* What the rows have used, and the key therefore explains. */
struct graph_marks {
    bool kinds[ARC_SAMPLED + 1];
    bool error, below, at_least, unknown, inlined, recursive, cycle, jumped, uncalled, stackless;
};

struct graph_printer {
    const struct callgraph *graph;
    enum graph_side sides;
    struct sheet sheet;
    struct graph_marks marks;
    bool has_ways, has_stars; /* whether a table needs room for them */
};

void graph_row_put(struct graph_printer *printer, const struct graph_row *row);
void graph_marks_print(const struct graph_marks *marks, FILE *out);
