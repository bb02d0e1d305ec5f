/* Which functions the user wants counted. */
#pragma once

#include "patcher/hook.h"
#include "patcher/probe.h"
#include "patcher/where/condition.h"

struct selection {
    pattern_vec include; /* none: everything */
    pattern_vec exclude;
    pattern_vec blocks, timed; /* those among them to be looked into */
    user_probe_vec probes;     /* the functions of these two are counted whatever the rest says */
    hook_vec hooks;
    struct condition condition;  /* none if it has no text. Only a chooser applies it, and makes: */
    const struct bitset *chosen; /* NULL, or the only entries of one image that may be picked */
};

/* What is wanted of a function beyond its count. */
enum detail {
    DETAIL_BLOCKS = 1,
    DETAIL_TIME = 2,
    DETAIL_POINTS = 4, /* probes or hooks anywhere but at its entry */
};

#define WHY_NOT_SELECTED "not selected"

struct error *selection_add_condition(struct selection *selection, const char *text) MUST_CHECK;
/* Whether the user gave --include, --exclude or --where. */
bool selection_is_given(const struct selection *selection);
bool selection_picks(const struct selection *selection, struct image *image,
                     const struct image_function *function, uint64_t bias);

struct requests {
    uint8_t details; /* a set of `enum detail` */
    uint8_t hooks;   /* a bit for each */
    uint32_t probes; /* the same */
};

/* What --blocks and --time ask of a function that is picked. */
uint8_t selection_details(const struct selection *selection, struct image *image,
                          const struct image_function *function, uint64_t bias);
/* What --probe and --hook ask of any function. */
struct requests selection_requests(const struct selection *selection, struct image *image,
                                   const struct image_function *function, uint64_t bias);
/* Those of the requests that only a replica can serve. */
struct requests selection_beyond_entry(const struct selection *selection, struct requests requests);
/* Whether it has --blocks, --time, --probe or --hook. */
bool selection_wants_details(const struct selection *selection);
/* The options that made it, as one would type them; NULL if there were none. */
char *selection_describe(const struct selection *selection);
void selection_free(struct selection *selection);
