/* All that it takes to list one function without its binary: its bytes, where each came from in the source,
 * and the names of what they refer to. It owns all that it points to. */
#pragma once

#include "image/labels.h"
#include "image/source.h"
#include "image/transfers.h"

struct excerpt_part {
    elf_addr start;
    uint32_t size;
    bool is_cold;
    uint8_t *bytes;
};

struct excerpt_place {
    uint32_t file; /* counts from 1 in `files`; 0 if the place is unknown */
    uint32_t line;
};

/* It holds up to the next one. */
struct excerpt_row {
    elf_addr address;
    struct excerpt_place place;
    uint32_t copy; /* counts from 1 in `copies`; 0 for the function's own code */
};

/* Of a function that was inlined, perhaps by way of others. */
struct excerpt_copy {
    char *name;
    struct excerpt_place call; /* in the function itself */
};

struct excerpt_line {
    uint32_t number, checksum;
};

struct excerpt_file {
    char *path;
    bool was_read; /* if not, nothing more is known */
    bool is_newer; /* than the binary, so that it may not be what was compiled */
    uint32_t checksum;
    VEC(struct excerpt_line) lines; /* those that the excerpt refers to, by number */
};

struct excerpt {
    VEC(struct excerpt_part) parts; /* by address, as are rows and labels */
    VEC(struct excerpt_row) rows;
    VEC(struct label) labels;
    VEC(struct excerpt_copy) copies;
    VEC(struct excerpt_file) files;
};

#define AUTO_EXCERPT CLEANUP(excerpt_free)

/* Makes the excerpts of one image, and remembers the source files that it has read. */
struct excerpter;

/* Reads nothing yet. All three must outlive it. */
struct excerpter *excerpter_open(struct image *image, struct source *source, struct transfers *transfers);
void excerpter_close(struct excerpter *excerpter);

/* With its cold parts. NULL stands for the image's PLTs. */
struct excerpt excerpt_make(struct excerpter *excerpter, const struct image_function *function);
void excerpt_free(struct excerpt *excerpt);

/* Adds the file if it is new, without reading it. */
struct excerpt_place excerpt_place_of(struct excerpt *excerpt, struct source_place place);
