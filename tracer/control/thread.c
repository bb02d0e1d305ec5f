#include "tracer/control/thread.h"

#include "tracer/control/stop.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

long trace(enum __ptrace_request request, pid_t tid, uintptr_t address, uintptr_t data)
{
    return syscall(SYS_ptrace, (long)request, (long)tid, address, data);
}

struct user_regs_struct *thread_registers(struct thread *thread)
{
    if (!thread->has_registers)
        thread->has_registers = trace(PTRACE_GETREGS, thread->tid, 0, (uintptr_t)&thread->registers) == 0;
    return thread->has_registers ? &thread->registers : NULL;
}

bool thread_store_registers(struct thread *thread)
{
    return thread->has_registers && trace(PTRACE_SETREGS, thread->tid, 0, (uintptr_t)&thread->registers) == 0;
}

void thread_set_ip(struct thread *thread, run_addr ip)
{
    thread->registers.rip = ip.value;
    trace(PTRACE_POKEUSER, thread->tid, offsetof(struct user_regs_struct, rip), ip.value);
}

bool thread_mask(const struct thread *thread, uint64_t *mask)
{
    return trace(PTRACE_GETSIGMASK, thread->tid, sizeof *mask, (uintptr_t)mask) == 0;
}

bool thread_set_mask(const struct thread *thread, uint64_t mask)
{
    return trace(PTRACE_SETSIGMASK, thread->tid, sizeof mask, (uintptr_t)&mask) == 0;
}

void thread_set_gs(struct thread *thread, uint64_t base)
{
    thread->gs_base = thread->registers.gs_base = base;
    trace(PTRACE_POKEUSER, thread->tid, offsetof(struct user_regs_struct, gs_base), base);
}

/* Half of our descriptors stay free, for without any we could not even put the target back. */
static bool may_keep(int fd)
{
    static struct rlimit limit;
    if (!limit.rlim_cur)
        getrlimit(RLIMIT_NOFILE, &limit);
    return (rlim_t)fd < limit.rlim_cur / 2;
}

static bool read_own_file(const struct thread *thread, const char *file, int *fd, char text[STAT_MAX])
{
    if (*fd < 0) {
        AUTO_FREE char *name = text_format("task/%d/%s", thread->tid, file);
        *fd = proc_open(thread->tid, name, O_RDONLY);
    }
    ssize_t size = pread(*fd, text, STAT_MAX - 1, 0);
    text[size > 0 ? size : 0] = '\0';
    if (!may_keep(*fd)) {
        cleanup_close(fd);
        *fd = -1;
    }
    return size > 0;
}

bool thread_stat(struct thread *thread, char stat[STAT_MAX])
{
    return read_own_file(thread, "stat", &thread->stat_fd, stat);
}

char thread_state(struct thread *thread)
{
    char stat[STAT_MAX];
    const char *state = thread_stat(thread, stat) ? proc_stat_field(stat, STAT_STATE) : NULL;
    if (!state)
        return '\0';
    return *state;
}

struct scheduled thread_scheduled(struct thread *thread)
{
    char text[STAT_MAX], *at = text;
    struct scheduled scheduled = {0};
    if (read_own_file(thread, "schedstat", &thread->schedstat_fd, text)) {
        scheduled.running_ns = strtoull(at, &at, 10);
        scheduled.queued_ns = strtoull(at, &at, 10);
        scheduled.turns = strtoull(at, &at, 10);
    }
    return scheduled;
}

void thread_interrupt(const struct thread *thread)
{
    trace(PTRACE_INTERRUPT, thread->tid, 0, 0);
}

void thread_resume(struct thread *thread, int signal)
{
    /* Any stop cancels an interrupt that was on its way. */
    if (space_of(thread)->goal != GOAL_RUN || !space_of(thread)->examined)
        thread_interrupt(thread);
    thread->stopped = thread->parked = thread->has_registers = false;
    thread->mends_at_resume = thread->process->net_mends;
    if (thread->group_stopped)
        trace(PTRACE_LISTEN, thread->tid, 0, 0);
    else
        trace(thread->retry.stops_left || thread->mending.stage ? PTRACE_SYSCALL : PTRACE_CONT, thread->tid,
              0, (uintptr_t)signal);
}

bool thread_owes_stop(struct thread *thread)
{
    uint64_t mask = 0;
    const struct user_regs_struct *registers = thread_registers(thread);
    if (!registers || !space_of(thread)->journal.start.value || !thread_mask(thread, &mask))
        return false;
    bool at_notice = registers->rip == journal_routine(&space_of(thread)->journal, runtime_notice_stop).value;
    siginfo_t pending;
    for (struct __ptrace_peeksiginfo_args range = {.nr = 1};
         trace(PTRACE_PEEKSIGINFO, thread->tid, (uintptr_t)&range, (uintptr_t)&pending) == 1; range.off++) {
        bool may_be_ours = pending.si_signo == SIGTRAP || (pending.si_signo == NOTICE_SIGNAL && at_notice);
        if (may_be_ours && !(mask & SIGNAL_BIT(pending.si_signo)))
            return true;
    }
    return false;
}

bool thread_catches(struct thread *thread, int signal)
{
    char stat[STAT_MAX];
    const char *caught = thread_stat(thread, stat) ? proc_stat_field(stat, STAT_CAUGHT) : NULL;
    return !caught || (strtoull(caught, NULL, 10) & SIGNAL_BIT(signal));
}

void space_freeze(const struct space *space)
{
    SPACE_EACH_THREAD (other, space) {
        if (!(*other)->stopped)
            thread_interrupt(*other);
    }
    struct stop stop;
    SPACE_EACH_THREAD (other, space) {
        if (!(*other)->stopped && !(*other)->in_vfork)
            stop_await((*other)->tid, STOP_PATIENCE_NS, &stop);
    }
    /* Waiting has used up the signals that would wake the main loop. */
    raise(SIGCHLD);
}
