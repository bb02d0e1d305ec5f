/* The thread is stepped. If we die meanwhile, it gets the trap of one step, which the net turns into a
 * SIGURG. */
#include "tracer/details/escort.h"

#include "tracer/control/delivery.h"
#include "tracer/control/stop.h"
#include "tracer/control/thread.h"
#include "tracer/x86_64/whereabouts.h"

#include <unistd.h>

#define STEPS_MAX 256
#define MISSES_MAX 50
#define OP_PUSHF 0x9c
#define OP_POPF 0x9d

enum progress {
    PROGRESS_ON_THE_WAY,
    PROGRESS_AT_HARBOUR,
    PROGRESS_ENDED, /* there, or where no step can help */
    PROGRESS_INTERRUPTED,
};

static bool is_timing(const struct journal *journal, uint64_t ip)
{
    return ip >= journal_routine(journal, runtime_time_entry).value &&
           ip <= journal_routine(journal, runtime_timing_return).value;
}

/* It would save or load the flag that makes the thread step. */
static bool is_about_flags(const struct thread *thread)
{
    uint8_t opcode = OP_PUSHF;
    memory_read(space_of(thread)->memory, RUN_ADDR(thread->registers.rip), &opcode, sizeof opcode);
    return opcode == OP_PUSHF || opcode == OP_POPF;
}

/* Go never preempts its runtime. */
static bool may_be_preempted(const struct image_function *function)
{
    return function->is_go && !(function->symbol && strncmp(function->symbol, "runtime.", 8) == 0);
}

/* A goroutine has to be about to call, return or pass a harbour. A cancelled thread only has to leave a
 * snippet. */
static enum progress progress_of(struct thread *thread, int signal, struct whereabouts *where)
{
    if (is_timing(&space_of(thread)->journal, thread->registers.rip))
        return PROGRESS_ON_THE_WAY;
    if (!whereabouts_find(thread, where) || !where->patch.plan->replica || where->counts_edge ||
        where->mark.kind == MARK_START || is_about_flags(thread))
        return PROGRESS_ENDED;
    if (signal == SIGNAL_CANCEL)
        return where->mark.kind == MARK_OVERHEAD || where->mark.kind == MARK_PUSHED ? PROGRESS_ON_THE_WAY
                                                                                    : PROGRESS_ENDED;
    if (where->mark.kind != MARK_LEAVING)
        return may_be_preempted(where->patch.plan->site->function) ? PROGRESS_ON_THE_WAY : PROGRESS_ENDED;
    const struct door *door = replica_door_at(where->patch.plan->replica, where->mark.original);
    return door && door_is_harbour(door) ? PROGRESS_AT_HARBOUR : PROGRESS_ENDED;
}

static bool step(struct thread *thread)
{
    thread->has_registers = false;
    trace(PTRACE_SINGLESTEP, thread->tid, 0, 0);
    struct stop stop;
    siginfo_t info;
    return stop_await(thread->tid, STOP_PATIENCE_NS, &stop) && stop.kind == STOP_SIGNAL &&
           stop.signal == SIGTRAP && trace(PTRACE_GETSIGINFO, thread->tid, 0, (uintptr_t)&info) == 0 &&
           info.si_code == TRAP_TRACE && thread_registers(thread);
}

/* The trap of a step would cost a thread that blocks it the process's handler. */
static bool may_step(const struct thread *thread)
{
    uint64_t mask = 0;
    return thread_mask(thread, &mask) && !(mask & SIGNAL_BIT(SIGTRAP));
}

static enum progress escort(struct thread *thread, const siginfo_t *info, struct whereabouts *where)
{
    struct journal *journal = &space_of(thread)->journal;
    enum progress progress = progress_of(thread, info->si_signo, where);
    if (progress != PROGRESS_ON_THE_WAY || !may_step(thread))
        return progress;
    journal_set_watches(journal, journal->header.watches | WATCHING_STEPS);
    for (unsigned steps = 0; progress == PROGRESS_ON_THE_WAY && steps < STEPS_MAX; steps++)
        progress = step(thread) ? progress_of(thread, info->si_signo, where) : PROGRESS_INTERRUPTED;
    if (progress == PROGRESS_INTERRUPTED) {
        thread->stopped = false;
        thread->owes_step = true;
        thread->put_off = *info;
        tgkill(thread->process->pid, thread->tid, info->si_signo);
    } else {
        trace(PTRACE_SETSIGINFO, thread->tid, 0, (uintptr_t)info);
        journal_set_watches(journal, journal->header.watches & ~(uint32_t)WATCHING_STEPS);
    }
    return progress;
}

/* Whether Go has taken its chance at a harbour shows when its handler returns. */
static void note_preemption(struct thread *thread, enum progress progress, const struct whereabouts *where)
{
    if (progress == PROGRESS_AT_HARBOUR)
        thread->retry =
            (struct retry){HANDLER_STOPS_FOLLOWED, elf_to_run(where->mark.original, where->module->bias),
                           RUN_ADDR(thread->registers.rsp), .is_preemption = true};
    else
        thread->missed_preemptions = progress == PROGRESS_ON_THE_WAY ? thread->missed_preemptions + 1 : 0;
}

bool escort_to_handler(struct thread *thread, siginfo_t *info)
{
    if (thread->put_off.si_signo == info->si_signo) {
        *info = thread->put_off;
        thread->put_off.si_signo = 0;
        trace(PTRACE_SETSIGINFO, thread->tid, 0, (uintptr_t)info);
    }
    const struct space *space = space_of(thread);
    bool is_preemption = info->si_signo == SIGURG && space->has_go_replicas;
    if (!space->passages.count || (!is_preemption && info->si_signo != SIGNAL_CANCEL) ||
        !thread_registers(thread))
        return true;
    struct whereabouts where;
    enum progress progress = escort(thread, info, &where);
    if (progress == PROGRESS_INTERRUPTED)
        return false;
    if (!is_preemption) {
        delivery_evict(thread, "a thread was cancelled in it");
    } else if (thread->missed_preemptions > MISSES_MAX) {
        thread->missed_preemptions = 0;
        delivery_evict(thread, "Go could not preempt a loop in its copy");
    } else {
        note_preemption(thread, progress, &where);
    }
    return true;
}

bool escort_claims_trap(struct thread *thread, const siginfo_t *info)
{
    bool is_ours = thread->owes_step && info->si_code == TRAP_TRACE;
    thread->owes_step &= !is_ours;
    return is_ours;
}
