/* A file whose code is in the session, or something like one; and the readers of it, opened when needed. */
#pragma once

#include "base/ranges.h"
#include "base/task.h"
#include "image/blocks.h"
#include "image/cfi.h"
#include "image/excerpt.h"
#include "tracer/front/ledger.h"

struct module {
    struct ledger *ledger;
    char *path;
    struct image *image;   /* or NULL */
    char *problem;         /* NULL, or why it has no image: a note for when it first matters */
    char *why_uncounted;   /* NULL, or it holds for all its functions, for good */
    bool is_announced;     /* by the controller, which counts its functions */
    bool is_mapped;        /* by some process, so that all its functions belong in the session */
    uint64_t bias;         /* where it was last seen loaded */
    uint32_t doubt_round;  /* goes up whenever its doubts are lifted */
    range_vec picked_data; /* data.c keeps these two */
    bool knows_picked_data;
    /* Private to module.c and function.c: */
    module_ref ref;
    struct source *source;
    struct task reading; /* of its DWARF */
    struct cfi *cfi;
    struct transfers *transfers;
    struct block_reader *blocks;
    struct excerpter *excerpter;
    bool may_be_rebuilt;
    struct function *functions; /* as the image's */
    size_t rows_written, excerpts_made;
    struct map others; /* a hash of name and address -> a function that the image lacks */
    VEC(struct place) places;
    struct map place_of_address;
    struct map reasons; /* of its functions */
};

/* Takes the image over, if there is one. */
struct module *module_new(struct ledger *ledger, const char *path, struct image *image);
/* Begins to read its debug information, which every row of it will need. */
void module_read_ahead(struct module *module);
void module_free(struct module *module);
const char *module_name(const struct module *module);
module_ref module_row(struct module *module);
void module_note_if_overwritten(struct module *module);

/* NULL where there is none. */
const struct cfi_row *module_cfi_row(struct module *module, elf_addr address);
/* Only for a module with an image. */
struct source *module_source(struct module *module);
struct transfers *module_transfers(struct module *module);
struct block_reader *module_blocks(struct module *module);
