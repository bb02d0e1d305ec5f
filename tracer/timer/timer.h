/* Sampling without perf events: interrupt the threads that are running, and see where they are. A sample
 * weighs as much as the CPU time that its thread has had since the last one, so a thread that only waits for
 * a CPU gains nothing, and a tick that comes late loses nothing. */
#pragma once

#include "tracer/control/model.h"

#define TIMER_STACK_BYTES 32768

void timer_start(struct thread *thread);
void timer_end(struct thread *thread);
/* Once all threads have ended. */
void timer_note_coverage(struct controller *controller);
void timer_interrupt_running(struct controller *controller);
/* At the pause that was asked for. */
bool timer_found_waking(struct thread *thread);
void timer_sample(struct thread *thread);
/* Copies the top of the stack, if stacks are wanted, and returns its size. Sees to it that the front process
 * knows the code. */
size_t timer_copy_stack(const struct thread *thread, const struct registers *registers,
                        uint8_t stack[TIMER_STACK_BYTES]);
