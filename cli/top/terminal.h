/* Takes the terminal for curses, and gives it back. If top dies with it, even of SIGKILL, a small process
 * that does nothing else gives it back instead. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

struct terminal {
    pid_t keeper; /* or 0 */
    int claims;   /* a pipe to the keeper */
    void *screen; /* curses', from the first time that it is taken */
    bool is_taken;
};

/* Whether $TERM is known, and can put the cursor anywhere. */
bool terminal_is_capable(void);
/* After that, and before any thread is started. */
struct error *terminal_start_keeper(struct terminal *terminal) MUST_CHECK;
void terminal_free(struct terminal *terminal);

bool terminal_is_in_foreground(void);
/* False if curses cannot start. */
bool terminal_take(struct terminal *terminal);
void terminal_give_back(struct terminal *terminal);
/* Tells curses of the terminal's size. */
void terminal_measure(void);
