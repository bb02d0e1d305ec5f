/* Weights and calls summed by thread or process, by place in the code, by a wait's reason, or by several of
 * these. */
#pragma once

#include "report/stacks/paths.h"
#include "report/stacks/ranking.h"

enum place_kind {
    PLACE_NONE,
    PLACE_MODULE,
    PLACE_FUNCTION,
    PLACE_LINE,
    PLACE_INSTRUCTION,
};

struct grouping {
    enum path_split owner;
    enum place_kind place; /* of a wait: that of its waiter's own code */
    bool by_reason;
};

/* Adds a list such as "process,module". A mistake is an error with the code EINVAL. */
struct error *grouping_parse(const char *text, struct grouping *grouping) MUST_CHECK;

struct group {
    uint32_t owner;
    routine_id routine;        /* one that is in the place */
    struct stored_frame frame; /* the same */
    routine_id reason;         /* with `by_reason` */
    routine_id wrapper;        /* of waits, if they all have the same */
    struct weight self, total;
    const struct path *last_path; /* in the total */
    double calls;                 /* or NAN */
    /* Of waits: the callers that all of them have in common are on this path, beyond this depth. */
    const struct path *path;
    uint32_t depth, common_callers;
    bool callers_differ;
};

struct breakdown {
    struct paths *paths;
    struct grouping grouping;
    bool has_totals, has_calls;
    VEC(struct group) groups;
};

/* Fills in all but the grouping, and loads the paths. A NULL `sort` is the default order. */
struct error *breakdown_load(struct store *store, const struct metric *metric, bool with_inlined,
                             const char *sort, struct breakdown *breakdown) MUST_CHECK;
void breakdown_free(struct breakdown *breakdown);
/* 0 rows is all. */
void breakdown_print(const struct breakdown *breakdown, size_t rows, enum table_format format, FILE *out);
