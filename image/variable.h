/* Global and static variables, by the names in the symbol tables. */
#pragma once

#include "base/vec.h"
#include "image/pattern.h"

struct image_variable {
    elf_addr address; /* of a thread-local one, its offset in each thread's block */
    uint64_t size;
    bool is_thread_local;
    bool is_local; /* static or hidden, so that another module may have a namesake of its own */
};

typedef VEC(struct image_variable) image_variable_vec;

typedef void variable_visitor(void *context, const struct image_variable *variable, const char *symbol);

/* A variable may come more than once. The symbol lives as long as the image. */
void image_each_variable(const struct image *image, variable_visitor *visit, void *context);
/* Adds each variable of that name, mangled or not. Only if there is none, the name also stands for the static
 * variables in functions that compilers call "name.0", "function.name" or "function()::name". */
void image_find_variables(const struct image *image, const char *name, image_variable_vec *found);
/* The same for a pattern's name, which may be a glob. A variable may come more than once. Does not look at
 * the module. */
void image_match_variables(const struct image *image, const struct pattern *pattern,
                           image_variable_vec *found);
