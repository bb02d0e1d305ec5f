#include "tracer/control/sigtrap.h"

#include "tracer/control/outbox.h"
#include "tracer/control/reserve.h"
#include "tracer/control/thread.h"

#include <errno.h>
#include <sys/syscall.h>

#define HANDLER_DEFAULT 0
#define HANDLER_IGNORE 1
#define HAS_RESTORER 0x04000000U

static struct error *set_action(struct remote *remote, const struct kernel_sigaction *action)
{
    struct remote_call call = {.name = "rt_sigaction",
                               .number = SYS_rt_sigaction,
                               .arguments = {SIGTRAP, 0, 0, sizeof action->mask},
                               .data = action,
                               .size = sizeof *action,
                               .data_argument = 1};
    return remote_run(remote, call, NULL);
}

static struct error *get_action(struct remote *remote, struct kernel_sigaction *action)
{
    const struct space *space = space_of(remote->thread);
    run_addr result = HOME_FIELD(&space->journal, result);
    TRY(REMOTE_CALL(remote, NULL, rt_sigaction, SIGTRAP, 0, result.value, sizeof action->mask));
    return memory_read(space->memory, result, action, sizeof *action) ? NULL
                                                                      : error_errno("cannot read its memory");
}

/* The net stands in with the flags and the mask of the program's handler, since it jumps straight to that. */
static struct kernel_sigaction net_action(const struct process *process)
{
    const struct journal *journal = &process->space->journal;
    struct kernel_sigaction action = process->wanted;
    if (action.handler <= HANDLER_IGNORE)
        action = (struct kernel_sigaction){.flags = SA_ONSTACK | SA_RESTART, .mask = UINT64_MAX};
    if (!(action.flags & HAS_RESTORER))
        action.restorer = journal_routine(journal, runtime_restorer).value;
    action.flags = (action.flags | SA_SIGINFO | HAS_RESTORER) & ~(uint64_t)(uint32_t)SA_RESETHAND;
    action.handler = journal_routine(journal, runtime_net).value;
    return action;
}

/* A vfork child has its parent's memory, and must not change what the net does there. */
static void tell_net(const struct process *process)
{
    if (!process->borrows_space)
        memory_write(process->space->memory, HOME_FIELD(&process->space->journal, wanted), &process->wanted,
                     sizeof process->wanted);
}

static bool is_net(const struct space *space, const struct kernel_sigaction *action)
{
    return action->handler == journal_routine(&space->journal, runtime_net).value;
}

struct error *sigtrap_adopt(struct remote *remote)
{
    struct process *process = remote->thread->process;
    struct kernel_sigaction found;
    TRY(get_action(remote, &found));
    if (is_net(process->space, &found))
        memory_read(process->space->memory, HOME_FIELD(&process->space->journal, wanted), &found,
                    sizeof found);
    if (found.handler != HANDLER_DEFAULT || process->wanted.handler != HANDLER_IGNORE)
        process->wanted = found;
    tell_net(process);
    struct kernel_sigaction net = net_action(process);
    TRY(set_action(remote, &net));
    process->has_net = true;
    return NULL;
}

struct error *sigtrap_restore(struct remote *remote)
{
    struct process *process = remote->thread->process;
    struct space *space = process->space;
    if (!space->journal.start.value)
        return process->wanted.handler == HANDLER_IGNORE ? set_action(remote, &process->wanted) : NULL;
    struct kernel_sigaction found;
    TRY(get_action(remote, &found));
    if (!is_net(space, &found))
        return NULL;
    if (!process->has_net && !memory_read(space->memory, HOME_FIELD(&space->journal, wanted),
                                          &process->wanted, sizeof process->wanted))
        return error_errno("cannot read its memory");
    TRY(set_action(remote, &process->wanted));
    process->has_net = false;
    process->wanted = (struct kernel_sigaction){0};
    return NULL;
}

void sigtrap_handlers_reset(struct process *process)
{
    bool stays_ignored = process->has_net && process->wanted.handler == HANDLER_IGNORE;
    process->wanted = (struct kernel_sigaction){.handler = stays_ignored ? HANDLER_IGNORE : HANDLER_DEFAULT};
    process->has_net = false;
}

bool sigtrap_has_lost_net(struct thread *thread)
{
    return !thread_catches(thread, SIGTRAP);
}

/* Nobody blocks these three and leaves SIGTRAP out: it is the work of sigfillset(). */
static bool blocks_everything(uint64_t mask)
{
    const uint64_t faults = SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL);
    return (mask & faults) == faults;
}

/* Whether another thread has the mask that a trap leaves of one that blocked everything. */
static bool has_other_culprit(const struct thread *thread)
{
    VEC_EACH (other, &thread->process->threads) {
        AUTO_FREE char *status = *other == thread ? NULL : proc_read((*other)->tid, "status", NULL);
        uint64_t mask = proc_status_number(status, "SigBlk", 16, 0);
        if (blocks_everything(mask) && !(mask & SIGNAL_BIT(SIGTRAP)))
            return true;
    }
    return false;
}

/* The handler belongs to all threads, so when two trap at once, only their masks tell which had SIGTRAP
 * blocked. By the time that we look at the second, we have put the handler back for the first. */
static bool had_trap_blocked(const struct thread *thread, uint64_t mask, bool lost_net)
{
    if (lost_net)
        return blocks_everything(mask) || !has_other_culprit(thread);
    return thread->mends_at_resume != thread->process->net_mends && blocks_everything(mask);
}

static void reinstall_net(struct thread *thread)
{
    struct process *process = thread->process;
    process->net_mends++;
    REMOTE_SCOPE(remote, thread);
    struct kernel_sigaction net = net_action(process);
    AUTO_ERROR struct error *error = set_action(&remote, &net);
    if (error && error->code != ESRCH) {
        process->has_net = false;
        outbox_note(controller_of(thread), "process %d has lost its SIGTRAP handler: %s", process->pid,
                    error->message);
    }
}

void sigtrap_mend(struct thread *thread)
{
    struct process *process = thread->process;
    if (!process->has_net)
        return;
    bool lost_net = sigtrap_has_lost_net(thread);
    uint64_t mask = 0;
    if ((lost_net || thread->mends_at_resume != process->net_mends) && thread_mask(thread, &mask) &&
        had_trap_blocked(thread, mask, lost_net))
        thread_set_mask(thread, mask | SIGNAL_BIT(SIGTRAP));
    if (lost_net)
        reinstall_net(thread);
}

void sigtrap_inherit(struct thread *child)
{
    if (child->process->has_net && sigtrap_has_lost_net(child))
        reinstall_net(child);
}

bool sigtrap_emulate(struct thread *thread, run_addr action, run_addr old_action)
{
    struct process *process = thread->process;
    struct memory memory = process->space->memory;
    struct kernel_sigaction wanted = process->wanted, installed = net_action(process);
    if (!process->has_net || (action.value && !memory_read(memory, action, &wanted, sizeof wanted)) ||
        (old_action.value && !memory_write(memory, old_action, &process->wanted, sizeof wanted)))
        return false;
    wanted.mask &= ~(SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP));
    if (is_net(process->space, &wanted))
        return true; /* it had this from a call that we did not see */
    process->wanted = wanted;
    struct kernel_sigaction net = net_action(process);
    REMOTE_SCOPE(remote, thread);
    AUTO_ERROR struct error *error = memcmp(&net, &installed, sizeof net) ? set_action(&remote, &net) : NULL;
    tell_net(process);
    process->has_net = !error;
    return !error;
}

int sigtrap_pass(struct thread *thread, const siginfo_t *info)
{
    struct process *process = thread->process;
    if (!process->has_net)
        return SIGTRAP;
    if (process->wanted.handler == HANDLER_IGNORE && info->si_code <= 0)
        return 0;
    if (process->wanted.handler == HANDLER_IGNORE || (process->wanted.flags & (uint32_t)SA_RESETHAND))
        process->wanted.handler = HANDLER_DEFAULT; /* as the net is about to */
    return SIGTRAP;
}
