/* A session's stacks in memory, each with the weight of its samples or waits. Trees, callers, callees and
 * breakdowns are all sums over these. */
#pragma once

#include "base/map.h"
#include "report/holdings.h"
#include "report/metric.h"
#include "store/stacks.h"

typedef uint32_t routine_id; /* an index in `routines`; 0 is none */

/* What a step of a path names. */
struct routine {
    enum routine_kind {
        ROUTINE_FUNCTION,
        ROUTINE_INLINED,   /* all copies of one function in one holder */
        ROUTINE_TRUNCATED, /* stands for the callers that a stack lacks */
        ROUTINE_REASON,    /* why a thread waited */
        ROUTINE_OWNER,
    } kind;
    const char *name;
    routine_id holder; /* the function whose code it is: for a function, itself */
    /* Of the holder. What is no code has NULL and 0. */
    const char *module, *module_path;
    int64_t function_id, module_id;
    /* Only of a function. */
    const char *symbol;
    int64_t address;
    double calls; /* or NAN */
    int64_t calls_at_least;
    bool also_inlined;
};

/* A thread or a process. */
struct owner {
    int64_t pid, tid, thread_id; /* the last two are 0 for a process; `tid` also for its shared counters */
    const char *name, *command;
    const char *part;      /* in a sum, or NULL */
    bool calls_are_shared; /* its process did not count by thread */
    routine_id routine;
};

struct path {
    struct stored_stack stack;
    uint32_t owner; /* an index in `owners`; 0 if paths are not split */
    routine_id reason;
    struct weight weight;
};

enum path_split {
    SPLIT_NONE,
    SPLIT_BY_PROCESS,
    SPLIT_BY_THREAD,
};

struct paths {
    const struct metric *metric;
    VEC(struct path) list;
    struct weight whole;
    VEC(struct routine) routines;
    VEC(struct owner) owners;
    struct stack_table table;
    VEC(routine_id) routine_of_frame;
    routine_id truncated;
    struct map routine_by_function, owner_by_thread;
    holdings owned;
    struct query *function_query;
};

struct error *paths_load(struct store *store, const struct metric *metric, enum stack_detail detail,
                         enum path_split split, struct paths *paths) MUST_CHECK;
/* Lets go of the store. Call it before closing that, even if loading failed. */
void paths_end_reading(struct paths *paths);
void paths_free(struct paths *paths);
/* Finds or adds a function that may be on no path. */
struct error *paths_routine_of(struct paths *paths, struct store *store, int64_t function_id,
                               routine_id *routine) MUST_CHECK;
uint32_t paths_owner_of(const struct paths *paths, int64_t thread_id);

static inline uint32_t path_frame_count(const struct path *path)
{
    return path->stack.leaf.count + path->stack.callers.count;
}

/* An index in the table's frames. Depth 0 is the leaf. */
static inline uint32_t path_frame(const struct paths *paths, const struct path *path, uint32_t depth)
{
    const struct stored_stack *stack = &path->stack;
    return paths->table.members
        .items[depth < stack->leaf.count ? stack->leaf.start + depth
                                         : stack->callers.start + depth - stack->leaf.count];
}

/* 0 beyond the last frame. */
static inline routine_id path_routine(const struct paths *paths, const struct path *path, uint32_t depth)
{
    return depth < path_frame_count(path) ? paths->routine_of_frame.items[path_frame(paths, path, depth)] : 0;
}

/* A path's steps are, from 0: a wait's reason, the frames, and the mark of a truncated stack. */
static inline uint32_t path_step_count(const struct path *path)
{
    return (path->reason != 0) + path_frame_count(path) + path->stack.is_truncated;
}

static inline routine_id path_step(const struct paths *paths, const struct path *path, uint32_t step)
{
    if (path->reason && step-- == 0)
        return path->reason;
    return step < path_frame_count(path) ? path_routine(paths, path, step) : paths->truncated;
}

bool routine_is_in_kernel(const struct routine *routine);
/* For people. With `with_holder`, an inlined routine says where it is. */
char *routine_label(const struct paths *paths, routine_id id, bool with_holder);
/* The columns for programs that say what a routine is. */
void routine_put_data(struct sheet sheet, const struct paths *paths, routine_id id);
