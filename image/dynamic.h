/* What a file tells the dynamic loader: the libraries that it needs, and the symbols that it offers. Every
 * text lives as long as the image. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "image/image.h"

struct dynamic_symbol {
    const char *name;
    const char *version; /* or NULL */
    elf_addr address;
    uint32_t same_hash; /* the index of the next one in its chain, plus one */
    bool is_defined;
    bool is_hidden; /* an old version, for those who ask for it by name */
};

struct dynamic {
    const char *soname, *rpath, *runpath, *interpreter; /* each may be NULL */
    VEC(const char *) needed;
    VEC(struct dynamic_symbol) symbols;
    struct map by_name; /* hash -> the index of a chain's first symbol, plus one */
};

typedef VEC(const struct image_function *) function_vec;

struct dynamic dynamic_read(const struct image *image);
void dynamic_free(struct dynamic *dynamic);

/* The file's own entry for a name that its code uses, which has the version that it wants; or NULL. */
const struct dynamic_symbol *dynamic_reference(const struct dynamic *dynamic, const char *name);
/* What the loader would take from this file for a name and a version (or NULL); or NULL. */
const struct dynamic_symbol *dynamic_definition(const struct dynamic *dynamic, const char *name,
                                                const char *version);
/* Adds what runs when the address of a symbol is called: the function there, or what that resolver may pick.
 */
void dynamic_functions_behind(struct image *image, elf_addr address, function_vec *functions);
/* The address of an IFUNC of the file's own, exported or not; or 0. */
elf_addr dynamic_own_ifunc(const struct image *image, const char *name);
