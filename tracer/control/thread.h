/* ptrace on one thread. Any call may find that the thread has just been killed. That is no error: its death
 * is reported next, so callers carry on or give up quietly. */
#pragma once

#include "tracer/control/model.h"

#include <sys/ptrace.h>

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))
/* How long a thread may take to stop before we take it to be stuck in the kernel. */
#define STOP_PATIENCE_NS (UINT64_C(5) * 1000 * 1000 * 1000)

/* ptrace() with numbers for its last two arguments. */
long trace(enum __ptrace_request request, pid_t tid, uintptr_t address, uintptr_t data);

static inline struct space *space_of(const struct thread *thread)
{
    return thread->process->space;
}

static inline struct controller *controller_of(const struct thread *thread)
{
    return thread->process->space->controller;
}

/* Read once for each stop. Changes take effect with thread_store_registers(). */
struct user_regs_struct *thread_registers(struct thread *thread);
bool thread_store_registers(struct thread *thread);
void thread_set_ip(struct thread *thread, run_addr ip);
bool thread_mask(const struct thread *thread, uint64_t *mask);
bool thread_set_mask(const struct thread *thread, uint64_t mask);
void thread_set_gs(struct thread *thread, uint64_t base);

#define STAT_MAX 1024

/* Fields of /proc/TID/stat, numbered as in proc(5). */
enum {
    STAT_STATE = 3,
    STAT_CAUGHT = 34,
    STAT_CPU = 39,
    STAT_START_BRK = 47,
};

/* Its line in /proc, through a descriptor that stays open if there are enough. */
bool thread_stat(struct thread *thread, char stat[STAT_MAX]);

/* The state letter in that line, or 0 if it is gone. */
char thread_state(struct thread *thread);

struct scheduled {
    uint64_t running_ns, queued_ns; /* exact while it does neither */
    uint64_t turns;                 /* on a CPU */
};

/* All zeroes on a kernel without scheduler statistics. */
struct scheduled thread_scheduled(struct thread *thread);

void thread_interrupt(const struct thread *thread);
/* Lets it run with `signal`, or stay stopped by job control. If its space is not to run, it stops again. */
void thread_resume(struct thread *thread, int signal);
/* Whether it has hit an int3 or sent a notice, and has yet to stop for that. */
bool thread_owes_stop(struct thread *thread);

/* Whether the process has a handler for the signal. True if that cannot be read. */
bool thread_catches(struct thread *thread, int signal);

/* Returns once no thread of the space runs any of its code. Their stops wait for the main loop. */
void space_freeze(const struct space *space);

/* Runs the body for each thread of a space. It must not add or remove any. */
#define SPACE_EACH_THREAD(thread, space)     \
    VEC_EACH (process_, &(space)->processes) \
        VEC_EACH (thread, &(*process_)->threads)
