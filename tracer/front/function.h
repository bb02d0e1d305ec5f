/* A module's functions: their rows, whether their counts are whole, and which is at an address.
 *
 * A row is written when something first refers to it, and the rest by module_write_rows(), when there is
 * time. */
#pragma once

#include "tracer/front/module.h"
#include "tracer/message.h"

#define WHY_UNANNOUNCED "not mapped by the dynamic loader"
#define WHY_PAUSED "counting it was stopped in top"

struct function;

struct place {
    struct function *function;
    const struct image_function *code; /* or NULL */
    struct source_place source;
};

struct function_identity {
    const struct module *module;
    char *name; /* the caller frees it */
    bool has_address;
    elf_addr address;
};

/* The function with this entry: an unnamed one, if the image has none there. */
struct function *module_function(struct module *module, elf_addr entry);
/* Code that is never counted, for the constant reason `why`. `address` may be NULL. */
struct function *module_named_code(struct module *module, const char *name, const elf_addr *address,
                                   const char *why);
struct place module_place(struct module *module, elf_addr address);
/* Writes rows that are still missing, and returns false if the deadline came first. */
bool module_write_rows(struct module *module, uint64_t deadline_ns);
/* For module_free(). */
void module_free_functions(struct module *module);

/* The controller counts the module's functions. Until then they are all in doubt. */
void module_announce(struct module *module);
void module_set_uncounted(struct module *module, const char *why);
/* For the functions with an entry in [start, end). A doubt reads the same in the session, but can be lifted.
 */
void module_set_range_uncounted(struct module *module, elf_addr start, elf_addr end, const char *why,
                                bool is_doubt);
void module_lift_doubts(struct module *module);

function_ref function_row(struct function *function);
/* The program can write to its counters. One is read twice a second, and takes hours to move this far. */
static inline bool is_possible_change(int64_t change)
{
    return change > -(INT64_C(1) << 44) && change < INT64_C(1) << 44;
}

/* The change in its counter; or 0 if that cannot be true, and the count is void. */
int64_t function_believe(struct function *function, int64_t calls);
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
