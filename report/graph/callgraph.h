/* The exact edges of -g, with the sampled time that went along each. */
#pragma once

#include "report/stacks/paths.h"
#include "report/stacks/ranking.h"

enum arc_kind {
    ARC_CALL,
    ARC_TAIL,
    ARC_AFAR,   /* tail jumps by unknown functions, after a call by the caller */
    ARC_EITHER, /* calls and jumps that cannot be told apart */
    /* These have only time. */
    ARC_UNSPLIT, /* it went along one of several chains of arcs, which are therefore partial */
    ARC_SAMPLED, /* no edge leads from the one frame to the other */
};

/* A sum that takes each path once. */
struct inclusive {
    struct weight weight;
    const struct path *last_path;
    bool is_partial; /* more samples may belong to it */
};

/* All edges of one kind between two functions. */
struct arc {
    routine_id caller, callee;
    enum arc_kind kind;
    int64_t calls; /* a lower bound if the callee's are */
    struct inclusive total;
    /* Of the total, what was in no other call of the callee. Over its callers, this adds up to its own total.
     */
    double outermost;
    bool nests; /* one of its calls may be inside another, so the total is not theirs summed */
};

typedef VEC(uint32_t) index_vec;

struct graph_node {
    index_vec in, out; /* of arcs */
    struct weight self;
    struct inclusive total;    /* with what it reached by tail jumps */
    struct inclusive on_stack; /* without */
    uint32_t level;            /* the most frames outside it on a stack, for the order of equals */
    uint32_t cycle;            /* counts from 1; 0 is none */
};

/* Two or more functions, each of which leads to all the others by counted edges. */
struct cycle {
    index_vec members; /* routines */
    struct inclusive total;
    int64_t calls_in, calls_within;
    bool has_all_calls;
};

struct arc_site {
    routine_id caller;
    int64_t address; /* of the call; 0 if it is not known */
    uint32_t arc;
};

enum graph_side {
    SIDE_CALLERS = 1,
    SIDE_CALLEES = 2,
    SIDE_BOTH = 3,
};

struct callgraph {
    struct paths *paths;
    bool has_totals;
    VEC(struct graph_node) nodes; /* by routine */
    VEC(struct arc) arcs;
    struct map arc_by_ends;
    VEC(struct arc_site) sites; /* of all arcs but ARC_TAIL, by caller and address */
    VEC(struct cycle) cycles;
    index_vec entries; /* the routines to show, in order */
    bool is_picked;    /* by a pattern */
};

/* Loads the paths too. Every function that ran is an entry. */
struct error *callgraph_load(struct store *store, const struct metric *metric, enum ranking ranking,
                             struct callgraph *graph) MUST_CHECK;
/* Keeps the entries that match the pattern best, which may be none. */
struct error *callgraph_pick(struct callgraph *graph, const char *option, const char *pattern,
                             bool wants_one) MUST_CHECK;
void callgraph_free(struct callgraph *graph);
/* One side is a flat list for the only entry. `rows` limits the entries, or if they were picked, each one's
 * callers and callees; 0 is all. */
void callgraph_print(const struct callgraph *graph, enum graph_side sides, size_t rows,
                     enum table_format format, FILE *out);

/* Finds or adds it. */
uint32_t callgraph_arc(struct callgraph *graph, routine_id caller, routine_id callee, enum arc_kind kind);
bool callgraph_is_recursive(const struct callgraph *graph, const struct arc *arc);
/* Whether the sum is a lower bound, be it for a filter. */
bool callgraph_is_partial(const struct callgraph *graph, const struct inclusive *sum);
/* The steps of loading. */
void callgraph_find_cycles(struct callgraph *graph);
void callgraph_weigh(struct callgraph *graph);

static inline bool arc_is_counted(const struct arc *arc)
{
    return arc->kind < ARC_UNSPLIT;
}
