/* Each returns a copy of the text that is at most `width` cells wide, with "…" for what it left out. */
#pragma once

#include <stddef.h>

char *shorten_end(const char *text, size_t width);
char *shorten_start(const char *text, size_t width);
/* Gives up the least telling parts of a function's name first: nested template arguments, parameters, the
 * other template arguments, and then outer namespaces. */
char *shorten_name(const char *name, size_t width);

#define INLINED_MARK " [inlined"

/* The same for a name that may follow a tree's branches, and end in INLINED_MARK "]" or INLINED_MARK " in
 * HOLDER]". */
char *shorten_label(const char *label, size_t width);
