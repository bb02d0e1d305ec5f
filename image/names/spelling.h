/* A quick no for a pattern that is a plain name. A list from a file may have thousands, and comparing each
 * with each function's shorter forms would take minutes. */
#pragma once

#include "image/image.h"

/* Never 0. */
uint64_t spelling_hash(const char *name);
/* False only if no name of the function, in any shorter form, has this hash. */
bool spelling_may_be(struct image *image, const struct image_function *function, uint64_t hash);
