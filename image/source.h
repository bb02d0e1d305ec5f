/* Where an image's code came from, by its DWARF. */
#pragma once

#include "base/vec.h"
#include "image/image.h"

struct source;

struct source_place {
    const char *file; /* NULL if unknown; lives as long as the `struct source` */
    uint32_t line;
};

/* A place in one function's source. */
struct source_scope {
    char *inlined; /* that function's name, if it is an inlined copy */
    struct source_place place;
};

typedef VEC(struct source_scope) source_scope_vec;

/* One stretch of an inlined copy's code. */
struct source_copy {
    elf_addr start, end;
    const char *name;                   /* without its scope or parameters; lives as long as the image */
    struct source_place outermost_call; /* in the function that holds it */
};

typedef VEC(struct source_copy) source_copy_vec;

/* Never fails: without debug information every place is unknown. The image must outlive it. */
struct source *source_open(struct image *image);
/* Reads now what the first question about a function would. It uses nothing of the image but its DWARF. */
void source_prepare(struct source *source);
/* The same for the first question about an address. */
void source_prepare_addresses(struct source *source);
void source_close(struct source *source);

struct source_place source_of_address(struct source *source, elf_addr address);
/* Adds the inlined copies that hold the address, the innermost first, and last the function itself. Each but
 * the first is at the call of the one before it. */
void source_scopes_of_address(struct source *source, elf_addr address, source_scope_vec *scopes);
void source_scopes_free(source_scope_vec *scopes);
/* Adds the copies in the function, each before those inside it. */
void source_copies_in(struct source *source, const struct image_function *function, source_copy_vec *copies);
/* Where the function is defined. */
struct source_place source_of_function(struct source *source, const struct image_function *function);
/* Calls `visit` for each namespace and class that is not inside a class or function, with its qualified name.
 */
void source_each_scope(struct source *source, void (*visit)(void *context, const char *name, bool is_class),
                       void *context);
/* Whether the compiler also inlined it somewhere, so that its calls are not all of its uses. */
bool source_also_inlined(struct source *source, const struct image_function *function);
