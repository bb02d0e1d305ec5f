/* A text file that the user wrote, in whatever editor. */
#pragma once

#include "base/error.h"

#define TEXT_FILE_MAX_BYTES ((size_t)16 << 20)

/* As UTF-8 with \n for every line's end, and without a byte order mark. It may be a pipe. The code of the
 * error is ENOEXEC for what is not text. */
struct error *text_file_read(const char *path, char **text) MUST_CHECK;
/* The same for one that is open. */
struct error *text_file_read_fd(int fd, const char *name, char **text) MUST_CHECK;

/* Turns the no-break spaces that come with text pasted from a web page into plain ones. */
void text_make_spaces_plain(char *text);
/* Cuts the next line off a list, and gives it without its # comment and outer blanks; NULL at the end. */
char *text_take_entry(char **rest);
