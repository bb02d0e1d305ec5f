/* The session of a file that a user names, by its id, its label or "latest". */
#pragma once

#include "store/query.h"

/* Opens the file, and begins reading as store_begin_reading() does. */
struct error *selector_open(const char *path, const char *selector, struct store **store) MUST_CHECK;
/* Adds "Did you mean LABEL?" to the error for a session that one of the files lacks. Other errors, and NULL,
 * stay as they are. */
struct error *selector_suggest(const char *const *paths, size_t count, const char *selector,
                               struct error *error) MUST_CHECK;
