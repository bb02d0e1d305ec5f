/* Which samples --filter keeps. With no patterns, all. */
#pragma once

#include "image/pattern.h"

/* A function, or some other stretch of code with a name. */
struct filter_subject {
    const char *path;                      /* its module's */
    struct image *image;                   /* with `function`, or NULL */
    const struct image_function *function; /* or NULL */
    const char *name;
};

/* Whether some pattern picks all of it by name. */
bool filter_picks(const pattern_vec *filters, const struct filter_subject *subject);
/* Whether some range holds all `size` bytes at `address`, in the module at `path` when it is loaded at
 * `bias`. */
bool filter_holds(const pattern_vec *filters, const char *path, elf_addr address, uint64_t size,
                  uint64_t bias);
/* False if it is clear from its path that they keep nothing in a file. */
bool filter_may_keep_in(const pattern_vec *filters, const char *path, run_addr address);
