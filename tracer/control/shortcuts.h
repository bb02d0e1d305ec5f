/* Gives hot functions the shortcuts of patcher/shortcut.h.
 *
 * Shortcuts rely on the code around them: a call that skips an entry would also skip a hook that the program
 * puts there, and a stub jumps to its relay blindly. So a module gets them only while its code cannot be
 * written to, and loses them for good before a system call that could change that code. */
#pragma once

#include "tracer/control/model.h"

/* Judges by the calls that have been reported since the last time. Threads may be running. */
void shortcuts_make(struct space *space);
/* Stops all threads, if the module has any. */
void shortcuts_withdraw(struct space *space, struct module *module);
/* Adds the edits of the patch's own shortcuts, unless they have been withdrawn. */
void shortcuts_list(const struct module *module, const struct patch *patch, edit_vec *edits);
/* Takes a stopped thread that is on a relay back to the stub. */
void shortcuts_leave_relay(struct thread *thread);
