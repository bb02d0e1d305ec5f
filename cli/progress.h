/* A line on standard error that says what is taking so long. It shows only on a terminal, to a job in the
 * foreground, and is gone before anything else is printed. The first call starts a thread. */
#pragma once

#include "base/alloc.h"
#include "report/text/units.h"

/* Comes first, while the standard streams are still the user's. */
void progress_prepare(void);
/* Shows that the command is at work, once it has computed for a second, until it prints its first output. */
void progress_watch(const char *command);
/* Shows a step and how long it has taken, once that is a second. */
void progress_begin(const char *format, ...) PRINTF_LIKE(1, 2);
/* Shows the text at once. */
void progress_show(const char *format, ...) PRINTF_LIKE(1, 2);
void progress_hide(void);
/* Hides it, and ends the thread. */
void progress_end(void);

/* Around a line that is printed to standard error. */
void progress_make_way(void);
void progress_go_on(void);

/* 0:07, 12:34, 1:02:03 */
struct figure progress_clock(uint64_t ns);
