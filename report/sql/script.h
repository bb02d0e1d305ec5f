/* The text of a query as editors save it. */
#pragma once

#include "base/error.h"

/* Reads all of the file as UTF-8. A byte order mark is dropped, and UTF-16 that has one is converted. */
struct error *script_read(FILE *file, const char *name, char **script) MUST_CHECK;
/* Turns the no-break spaces that come with text pasted from a web page into plain ones, but not within
 * quotes. */
void script_clean(char *script);
