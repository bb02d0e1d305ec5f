/* Which functions the user wants counted. */
#pragma once

#include "image/pattern.h"

struct selection {
    pattern_vec include; /* none: everything */
    pattern_vec exclude;
};

#define WHY_NOT_SELECTED "not selected"

bool selection_picks(const struct selection *selection, struct image *image,
                     const struct image_function *function, uint64_t bias);
/* The options that made it, as one would type them; NULL if there were none. */
char *selection_describe(const struct selection *selection);
void selection_free(struct selection *selection);
