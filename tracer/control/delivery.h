/* The program's own signals. A handler should find the thread in the program's code, not in a stub: runtimes
 * look the address up to turn a fault into an exception, and unwinders to cancel a thread or take a
 * backtrace. */
#pragma once

#include "tracer/control/model.h"

#define SIGNAL_CANCEL 32 /* by which glibc cancels a thread */

/* Moves the thread out of our code if it can, and returns the signal to resume it with. */
int delivery_prepare(struct thread *thread, siginfo_t *info);
/* Has a stopped thread that is about to count an edge find its entry in the table afresh. */
void delivery_look_again(struct thread *thread);
/* Withdraws the replica that a stopped thread is in, if any, and moves the thread to the original or to the
 * stub that takes its place. */
void delivery_evict(struct thread *thread, const char *why);
/* Once all edits are undone: moves a stopped thread from a replica to the same place in the original. */
void delivery_leave_replica(struct thread *thread);
/* At a system call of a thread whose fault's handler is being followed. */
void delivery_follow_handler(struct thread *thread);
