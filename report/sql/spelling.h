/* Which view or column a query meant by one that does not exist. */
#pragma once

#include "base/error.h"

/* Adds "Did you mean NAME?" to SQLite's complaint about `script`. Other errors, and NULL, stay as they are.
 */
struct error *spelling_suggest(const char *script, struct error *error) MUST_CHECK;
