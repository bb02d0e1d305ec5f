/* Where an image's code came from, by its DWARF. */
#pragma once

#include "image/image.h"

struct source;

struct source_place {
    const char *file; /* NULL if unknown; lives as long as the `struct source` */
    uint32_t line;
};

/* Never fails: without debug information every place is unknown. The image must outlive it. */
struct source *source_open(struct image *image);
void source_close(struct source *source);

struct source_place source_of_address(struct source *source, elf_addr address);
/* Where the function is defined. */
struct source_place source_of_function(struct source *source, const struct image_function *function);
/* Whether the compiler also inlined it somewhere, so that its calls are not all of its uses. */
bool source_also_inlined(struct source *source, const struct image_function *function);
