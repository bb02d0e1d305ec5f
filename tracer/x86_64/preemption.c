/* The thread is stepped until it is about to call, return, or pass a harbour. If we die meanwhile, it gets
 * the trap of one step, which the net turns back into the SIGURG. */
#include "tracer/control/preemption.h"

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
    PROGRESS_OUT,
    PROGRESS_HOPELESS, /* Go never preempts its runtime */
};

void preemption_begin(struct space *space)
{
    if (!(space->journal.header.watches & WATCHING_STEPS))
        journal_set_watches(&space->journal, space->journal.header.watches | WATCHING_STEPS);
}

static bool is_timing(const struct journal *journal, uint64_t ip)
{
    return ip >= journal_routine(journal, runtime_time_entry).value &&
           ip <= journal_routine(journal, runtime_timing_return).value;
}

static enum progress progress_of(struct thread *thread, struct whereabouts *where)
{
    const struct space *space = space_of(thread);
    if (is_timing(&space->journal, thread->registers.rip))
        return PROGRESS_ON_THE_WAY;
    if (!whereabouts_find(thread, where) || !where->patch.plan->replica || where->counts_edge ||
        where->mark.kind == MARK_START)
        return PROGRESS_OUT;
    if (where->mark.kind == MARK_LEAVING) {
        const struct door *door = replica_door_at(where->patch.plan->replica, where->mark.original);
        return door && door_is_harbour(door) ? PROGRESS_AT_HARBOUR : PROGRESS_OUT;
    }
    const struct image_function *function = where->patch.plan->site->function;
    uint8_t opcode = OP_PUSHF; /* which would save the flag that makes it step */
    memory_read(space->memory, RUN_ADDR(thread->registers.rip), &opcode, sizeof opcode);
    bool is_runtime = !function->is_go || (function->symbol && strncmp(function->symbol, "runtime.", 8) == 0);
    return is_runtime || opcode == OP_PUSHF || opcode == OP_POPF ? PROGRESS_HOPELESS : PROGRESS_ON_THE_WAY;
}

static bool step(struct thread *thread)
{
    thread->has_registers = false;
    thread->owes_step = true;
    trace(PTRACE_SINGLESTEP, thread->tid, 0, 0);
    struct stop stop;
    siginfo_t info;
    if (stop_await(thread->tid, STOP_PATIENCE_NS, &stop) && stop.kind == STOP_SIGNAL &&
        stop.signal == SIGTRAP && trace(PTRACE_GETSIGINFO, thread->tid, 0, (uintptr_t)&info) == 0 &&
        info.si_code == TRAP_TRACE && thread_registers(thread)) {
        thread->owes_step = false;
        return true;
    }
    thread->stopped = false;
    tgkill(thread->process->pid, thread->tid, SIGURG);
    return false;
}

static bool may_step(struct thread *thread)
{
    uint64_t mask = 0;
    return (space_of(thread)->journal.header.watches & WATCHING_STEPS) && thread->process->has_net &&
           thread_registers(thread) && thread_mask(thread, &mask) && !(mask & SIGNAL_BIT(SIGTRAP));
}

bool preemption_prepare(struct thread *thread, const siginfo_t *info)
{
    if (!may_step(thread))
        return true;
    if (thread->missed_preemptions > MISSES_MAX) {
        thread->missed_preemptions = 0;
        delivery_evict(thread, "Go could not preempt a loop in its copy");
        return true;
    }
    struct whereabouts where;
    enum progress progress = progress_of(thread, &where);
    for (unsigned steps = 0; progress == PROGRESS_ON_THE_WAY && steps < STEPS_MAX; steps++) {
        if (!step(thread))
            return false;
        progress = progress_of(thread, &where);
    }
    trace(PTRACE_SETSIGINFO, thread->tid, 0, (uintptr_t)info);
    if (progress == PROGRESS_AT_HARBOUR)
        thread->retry =
            (struct retry){HANDLER_STOPS_FOLLOWED, elf_to_run(where.mark.original, where.module->bias),
                           RUN_ADDR(thread->registers.rsp), .is_preemption = true};
    else
        thread->missed_preemptions = progress == PROGRESS_ON_THE_WAY ? thread->missed_preemptions + 1 : 0;
    return true;
}
