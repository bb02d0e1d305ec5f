/* What the kernel does to a thread that was interrupted, where we have to do it ourselves. */
#pragma once

#include "tracer/control/model.h"
#include "tracer/x86_64/registers.h"

/* Whether the kernel will back up to the `syscall` instruction when the thread goes on. */
bool restart_is_due(const struct user_regs_struct *registers);
/* Backs up now. */
void restart_by_hand(struct user_regs_struct *registers);

/* epoll_wait and a few others fail with EINTR after any stop, even for a signal that the program ignores.
 * This has one without a timeout start again instead, unless a handler runs. One with a timeout is left to
 * fail: how long it has waited is not known, and EINTR is what lets the program keep its deadline. */
void restart_endless_wait(struct thread *thread);
/* The same with a timeout too, for a thread that was running a moment ago. Its wait has just begun, or else
 * has just ended and will now take twice as long. */
void restart_any_wait(struct thread *thread);

/* Sends a thread inside a restartable sequence (rseq) to its abort handler. The kernel would, had it not
 * found the thread in our code instead. */
void restart_abort_sequence(struct thread *thread);
