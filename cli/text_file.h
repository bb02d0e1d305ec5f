/* A text file that the user wrote, in whatever editor. */
#pragma once

#include "base/error.h"

/* As UTF-8 with \n for every line's end, and without a byte order mark. It may be a pipe. The code of the
 * error is ENOEXEC for what is not text. */
struct error *text_file_read(const char *path, char **text) MUST_CHECK;
