/* Which functions the user wants counted. */
#pragma once

#include "patcher/condition.h"

struct selection {
    pattern_vec include; /* none: everything */
    pattern_vec exclude;
    struct condition condition;  /* none if it has no text. Only a chooser applies it, and makes: */
    const struct bitset *chosen; /* NULL, or the only entries of one image that may be picked */
};

#define WHY_NOT_SELECTED "not selected"

struct error *selection_add_condition(struct selection *selection, const char *text) MUST_CHECK;
/* Whether the user gave any of its options. */
bool selection_is_given(const struct selection *selection);
bool selection_picks(const struct selection *selection, struct image *image,
                     const struct image_function *function, uint64_t bias);
/* The options that made it, as one would type them; NULL if there were none. */
char *selection_describe(const struct selection *selection);
void selection_free(struct selection *selection);
