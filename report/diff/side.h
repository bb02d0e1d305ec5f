/* One of the two sessions of a diff, in memory. */
#pragma once

#include "report/diff/noise.h"
#include "report/holdings.h"
#include "report/per.h"
#include "report/profile.h"

enum side_index {
    BASE,
    NEWER,
    SIDES,
};

struct side_module {
    int64_t id;
    const char *name, *path;
    const char *build_id;    /* or NULL */
    const char *common_name; /* the same on both sides, if both have the module */
};

struct side_function {
    int64_t id, address;
    const struct side_module *module;
    const char *name;
    const char *symbol, *file; /* or NULL */
    const char *why_uncounted; /* or NULL; if not, `calls` is a lower bound */
    int64_t calls;
    double self_ns, total_ns; /* or NAN */
    bool is_countable;        /* it is not the kernel's, generated, or no function */
    bool is_unnamed;
    bool is_unseen; /* it stands for all of a kernel that was not sampled */
    size_t pair;    /* which of the diff's it is part of, from 1 */
};

struct side_edge {
    const struct side_function *caller, *callee;
    int64_t calls;
};

/* The waits of one function for one reason. */
struct side_wait {
    const struct side_function *function; /* or NULL */
    const char *reason;
    int64_t count;
    double ns;
};

struct side {
    const char *path;
    struct profile profile;
    struct per_unit per;
    VEC(struct side_module) modules;
    VEC(struct side_function) functions;
    VEC(struct side_edge) edges;
    VEC(struct side_wait) waits;
    holdings owned;
};

/* After store_begin_reading() has picked the session. `per` is a pattern as for --per, or NULL. */
struct error *side_load(struct store *store, const char *per, struct side *side) MUST_CHECK;
/* What its figures are divided by. */
double side_divisor(const struct side *side);
struct sampled side_sampled(const struct side *side, double ns);
/* Whether the time of a function that it lacks is known to be none. */
bool side_has_all_time(const struct side *side);
void side_free(struct side *side);
