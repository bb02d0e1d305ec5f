/* A module's rows in the session: its functions, whether their counts are whole, and what is at an address.
 *
 * A row is written when something first refers to it, and the rest by module_write_rows(), when there is
 * time. */
#pragma once

#include "base/ranges.h"
#include "base/task.h"
#include "image/blocks.h"
#include "image/cfi.h"
#include "image/excerpt.h"
#include "tracer/front/ledger.h"

#define WHY_UNANNOUNCED "not mapped by the dynamic loader"
#define WHY_PAUSED "counting it was stopped in top"

struct function;

struct place {
    struct function *function;
    const struct image_function *code; /* or NULL */
    struct source_place source;
};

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
    /* Private to module.c: */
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

struct function_identity {
    const struct module *module;
    char *name; /* the caller frees it */
    bool has_address;
    elf_addr address;
};

/* Takes the image over, if there is one. */
struct module *module_new(struct ledger *ledger, const char *path, struct image *image);
/* Begins to read its debug information, which every row of it will need. */
void module_read_ahead(struct module *module);
void module_free(struct module *module);
const char *module_name(const struct module *module);
/* Writes rows that are still missing, and returns false if the deadline came first. */
bool module_write_rows(struct module *module, uint64_t deadline_ns);
void module_note_if_overwritten(struct module *module);

/* The function with this entry: an unnamed one, if the image has none there. */
struct function *module_function(struct module *module, elf_addr entry);
/* Code that is never counted, for the constant reason `why`. `address` may be NULL. */
struct function *module_named_code(struct module *module, const char *name, const elf_addr *address,
                                   const char *why);
struct place module_place(struct module *module, elf_addr address);
/* NULL where there is none. */
const struct cfi_row *module_cfi_row(struct module *module, elf_addr address);
/* Only for a module with an image. */
struct source *module_source(struct module *module);
struct transfers *module_transfers(struct module *module);
struct block_reader *module_blocks(struct module *module);

/* The controller counts the module's functions. Until then they are all in doubt. */
void module_announce(struct module *module);
void module_set_uncounted(struct module *module, const char *why);
/* For the functions with an entry in [start, end). A doubt reads the same in the session, but can be lifted.
 */
void module_set_range_uncounted(struct module *module, elf_addr start, elf_addr end, const char *why,
                                bool is_doubt);
void module_lift_doubts(struct module *module);

function_ref function_row(struct function *function);
void function_add_calls(struct function *function, thread_ref thread, int64_t calls);
int64_t function_calls(const struct function *function);
bool function_is_counted(struct function *function);
/* NULL if it is counted. A pause is no reason, as it may end. */
const char *function_why_uncounted(struct function *function);
/* The session's count is not whole. */
void function_note_pause(struct function *function);
struct function_identity function_identify(const struct function *function);
/* Whether each of its patches has counted its jumps in a cycle of tail calls. */
bool function_counts_tails(struct function *function);
void function_note_patch(struct function *function, const char *method, bool counts_tails);
void function_set_uncounted(struct function *function, const char *why);
/* Has its code stored by a coming commit, if it has a file's code. Asking again costs nothing. */
void function_keep_code(struct function *function, enum keeping how);
/* The same, but only in a binary that is likely to be rebuilt. */
void function_keep_own_code(struct function *function, enum keeping how);
/* For the keeper: stores it now, unless that is done. Returns the bytes that it takes. */
size_t function_store_code(struct function *function);
/* Whether a filter picks all of it by name. */
bool function_is_picked(const struct function *function);
/* Whether the filters keep its sample at `address`. If not, its time becomes unknown. */
bool function_keeps_sample(struct function *function, elf_addr address, uint64_t bias);
