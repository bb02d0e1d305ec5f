/* What users type to pick code: FUNC, FUNC@MODULE, @MODULE, 0xLOW-0xHIGH and 0xLOW-0xHIGH@MODULE. Names may
 * be globs, mangled or demangled, with or without a parameter list, return type or template arguments. A
 * function's name also picks the compiler's clones of it (f.isra.0). MODULE+0xADDR is the function there. */
#pragma once

#include "base/guess.h"
#include "base/vec.h"
#include "image/glob.h"
#include "image/image.h"

struct pattern {
    char *text;     /* as typed */
    char *function; /* NULL: any */
    char *module;   /* NULL: any */
    char *linked;   /* NULL, or the file that `module` is a link to */
    bool is_range;  /* [low, high): ELF addresses if there is a module, run-time addresses if not */
    uint64_t low, high;
    struct glob glob;                  /* of `function` */
    uint64_t function_hash, text_hash; /* 0 unless `function` is a plain name */
};

typedef VEC(struct pattern) pattern_vec;

struct error *pattern_parse(const char *text, struct pattern *pattern) MUST_CHECK;
void pattern_free(struct pattern *pattern);
void patterns_free(pattern_vec *patterns);

static inline bool pattern_is_run_range(const struct pattern *pattern)
{
    return pattern->is_range && !pattern->module;
}

/* A module goes by its path, its base name, or that name cut at a dot or a dash: libc.so.6 is also libc.
 * It also goes by the name of a link to it. */
bool pattern_matches_module(const struct pattern *pattern, const char *path);
/* For code that has a name and no image. Does not look at the module. */
bool pattern_matches_name(const struct pattern *pattern, const char *name);
/* Module and function both. A range matches by the function's entry, with the module loaded at `bias`. */
bool pattern_matches(const struct pattern *pattern, struct image *image,
                     const struct image_function *function, uint64_t bias);
/* Whether it picks anything in the image. A range does if it overlaps the code. */
bool pattern_matches_image(const struct pattern *pattern, struct image *image, uint64_t bias);

/* For a pattern that matches nothing: these offer functions to a guess at its `function`, if they are in its
 * module. */
void pattern_guess_name(const struct pattern *pattern, const char *name, const char *path,
                        struct guess *guess);
void pattern_guess_in_image(const struct pattern *pattern, struct image *image, struct guess *guess);
