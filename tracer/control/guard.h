/* Shortcuts and replicas rely on a module's code as a whole. They are taken back before the program changes
 * it. */
#pragma once

#include "tracer/control/model.h"

#define WHY_UNGUARDED "the program may change its code"

/* Has the program's system calls on the module's code noticed. False if that cannot be relied on. */
bool guard_module(struct space *space, struct module *module);
/* Whether the program is about to map over guarded code, or to change what it may do with it. That ends the
 * guard. */
bool guard_ends(struct space *space, struct module *module, run_addr start, uint64_t size);
