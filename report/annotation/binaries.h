/* The binaries of a session that are still on disk, for the code that it did not keep. */
#pragma once

#include "base/map.h"
#include "image/excerpt.h"

/* All zeroes is a new one. */
struct binaries {
    const char *elsewhere; /* NULL, or a file to try for any module */
    struct map by_name;    /* a hash of path and build id */
};

/* `path` and `build_id` are as recorded, and may be NULL. An `entry` of NULL stands for the PLTs. The error
 * says why the code is not to be had. */
struct error *binaries_excerpt(struct binaries *binaries, const char *path, const char *build_id,
                               const elf_addr *entry, struct excerpt *excerpt) MUST_CHECK;
void binaries_free(struct binaries *binaries);
