/* Keeps the program's view of SIGTRAP what it would be without our int3s.
 *
 * While a space is armed lazily, each of its processes has the net (runtime.S) as its real handler. What the
 * program asks for is kept apart, is what sigaction() shows it, and is what the net does with a SIGTRAP that
 * is not ours.
 *
 * An int3 in a thread that blocks SIGTRAP makes the kernel unblock it and drop the handler, even under
 * ptrace. As there is always a handler, its absence is how we know that this has happened. */
#pragma once

#include "tracer/control/remote.h"

/* Puts the net in, remembering what was there. */
struct error *sigtrap_adopt(struct remote *remote) MUST_CHECK;
/* Puts the program's own choice back, if the net is in. */
struct error *sigtrap_restore(struct remote *remote) MUST_CHECK;
/* Follows what exec, or a clone with CLONE_CLEAR_SIGHAND, has done to the handlers. */
void sigtrap_handlers_reset(struct process *process);

/* Whether some thread has hit an int3 with SIGTRAP blocked, and that is not mended yet. */
bool sigtrap_has_lost_net(struct thread *thread);
/* Undoes what a trap of ours has done to the handler and to the thread's mask. */
void sigtrap_mend(struct thread *thread);
/* The same for a child that was forked between such a trap and its mending. */
void sigtrap_inherit(struct thread *child);
/* Does the work of rt_sigaction(SIGTRAP, ...). False leaves it to the kernel, to fail. */
bool sigtrap_emulate(struct thread *thread, run_addr action, run_addr old_action);
/* For a SIGTRAP of the program's own: the signal to resume with. */
int sigtrap_pass(struct thread *thread, const siginfo_t *info);
