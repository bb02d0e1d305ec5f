/* Shell globs for function names, in which `*` and `[` are common characters.
 *
 * A `*` stands for itself where a programmer would read it so: in "operator*", in Go's "(*T)", and as the
 * pointer of "f(char*)" or "list<T*>". A `[` opens a class only if letters, digits and ranges follow up to
 * the `]`, and even then may stand for itself. A backslash takes the meaning from any character. */
#pragma once

#include <stdbool.h>

struct glob {
    char *with_classes, *without_classes; /* for fnmatch; the second is NULL if it has no class */
    /* NULL, or letters that every symbol holds whose name matches, even while it is mangled. */
    char *word;
};

struct glob glob_compile(const char *text);
bool glob_matches(const struct glob *glob, const char *name);
void glob_free(struct glob *glob);
