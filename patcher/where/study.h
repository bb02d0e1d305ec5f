/* What has been worked out about a file for a condition. Everything is worked out when it is first asked for.
 */
#pragma once

#include "image/blocks.h"
#include "image/dynamic.h"
#include "image/scope.h"

#include <sys/stat.h>

struct study {
    struct image *image;
    const struct image_function *functions;
    size_t function_count;
    struct transfers *transfers;
    struct source *source;

    /* The rest is private. */
    struct stat status;
    bool owns_image, has_ifuncs, has_dynamic, has_scopes;
    struct dynamic dynamic;
    struct scopes scopes;
    struct block_reader *block_reader;
    struct map measures; /* by a function's entry */
};

/* Of a function's control-flow graph. */
struct measures {
    uint32_t instructions, blocks, loops, complexity;
    VEC(elf_addr) sites_in_loops; /* of calls, ascending */
};

/* The files that have been studied, each once however many programs use it. All zeroes is an empty one. */
struct shelf {
    VEC(struct study *) studies;
};

/* For the file behind `fd`. If it is new, the study borrows `image`, which must then outlive the shelf. */
struct study *shelf_add(struct shelf *shelf, int fd, struct image *image);
/* The same for a file that is not open as an image; NULL if it cannot be one. `root` is image_open()'s. */
struct study *shelf_open(struct shelf *shelf, int fd, const char *root);
void shelf_free(struct shelf *shelf);

void study_resolve_ifuncs(struct study *study);
const struct dynamic *study_dynamic(struct study *study);
const struct measures *study_measures(struct study *study, const struct image_function *function);
bool study_site_is_in_loop(struct study *study, const struct image_function *function, elf_addr site);
struct scope study_scope(struct study *study, const struct image_function *function);
/* From the line of its definition to the last one that has code; 0 if that is not known. */
uint32_t study_source_lines(struct study *study, const struct image_function *function);
