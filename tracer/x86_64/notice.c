#include "tracer/control/notice.h"

#include "tracer/control/edges.h"
#include "tracer/control/family.h"
#include "tracer/control/fitness.h"
#include "tracer/control/gs.h"
#include "tracer/control/guard.h"
#include "tracer/control/module.h"
#include "tracer/control/outbox.h"
#include "tracer/control/patch.h"
#include "tracer/control/privilege.h"
#include "tracer/control/retreat.h"
#include "tracer/control/seccomp.h"
#include "tracer/control/shortcuts.h"
#include "tracer/control/sigtrap.h"
#include "tracer/control/space.h"
#include "tracer/control/stop.h"
#include "tracer/control/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define CARRY_FLAG 1
#define SET_SYSCALL_DISPATCH 59
#define WHY_PTRACE "the program uses ptrace itself"

_Static_assert(offsetof(struct notice_frame, flags) == NOTICE_FLAGS_AT, "runtime.h");
_Static_assert(WATCH_LOADER == 1 && WATCH_MAPPED == 2 && WATCH_SYSCALL == 3 && WATCH_TRACER == 4,
               "runtime.S");

static void update_modules(struct thread *thread)
{
    AUTO_MAPPINGS struct mappings mappings = {0};
    AUTO_ERROR struct error *error = mappings_read(thread->tid, &mappings);
    if (!error && mappings.all.count)
        modules_update(thread, &mappings, NULL);
}

static void on_sigaction(struct thread *thread, struct notice_frame *frame)
{
    run_addr flags = RUN_ADDR(thread->registers.rsp + offsetof(struct notice_frame, flags));
    run_addr result = RUN_ADDR(thread->registers.rsp + offsetof(struct notice_frame, rax));
    if (frame->r10 != sizeof(uint64_t) ||
        !sigtrap_emulate(thread, RUN_ADDR(frame->rsi), RUN_ADDR(frame->rdx)))
        return;
    frame->rax = 0;
    frame->flags |= CARRY_FLAG;
    memory_write(space_of(thread)->memory, result, &frame->rax,
                 flags.value + sizeof frame->flags - result.value);
}

static void on_full_table(struct thread *thread)
{
    run_addr at = RUN_ADDR(thread->registers.rsp + offsetof(struct notice_frame, flags));
    uint64_t flags = 0;
    if (edges_make_room(thread) && memory_read(space_of(thread)->memory, at, &flags, sizeof flags))
        memory_write(space_of(thread)->memory, at, &(uint64_t){flags | CARRY_FLAG}, sizeof flags);
}

static void on_seccomp(struct thread *thread, bool is_strict, run_addr program)
{
    AUTO_ERROR struct error *error =
        is_strict ? error_new("it enters strict seccomp mode") : seccomp_check_new(thread, program);
    if (error)
        space_abandon(space_of(thread), error->message);
}

/* A thread can have one tracer, so we step aside. The caller waits until we have. */
static void on_ptrace(struct thread *thread, uint64_t request, pid_t tid)
{
    const struct thread *wanted =
        request == PTRACE_TRACEME ? thread : map_pointer(&controller_of(thread)->threads, (uint64_t)tid);
    if (!wanted)
        return;
    space_abandon(space_of(wanted), WHY_PTRACE);
    if (space_of(wanted) != space_of(thread))
        thread->waits_for = tid;
}

/* The kernel withholds a set-user-id program's privileges if an unprivileged tracer sees it start. */
static bool on_exec(struct thread *thread, int directory, run_addr path)
{
    char name[PAGE_BYTES + 1] = "";
    memory_read_some(space_of(thread)->memory, path, name, sizeof name - 1);
    if (!privilege_gained_by(thread->tid, directory, name))
        return true;
    AUTO_FREE char *why = text_format("it runs %s, which needs its privileges", name);
    if (!thread->process->borrows_space) {
        space_abandon(space_of(thread), why);
        return true;
    }
    space_report_unwatched(thread->process, why);
    thread_set_gs(thread, 0);
    family_let_go(thread);
    return false;
}

static void on_code_change(struct thread *thread, run_addr start, uint64_t size)
{
    struct space *space = space_of(thread);
    VEC_EACH (module, &space->modules)
        if (guard_ends(space, *module, start, size)) {
            shortcuts_withdraw(space, *module);
            patches_withdraw_replicas(thread, *module, WHY_UNGUARDED);
        }
}

/* False if the thread is no longer ours. */
static bool on_syscall(struct thread *thread)
{
    struct notice_frame frame;
    if (!memory_read(space_of(thread)->memory, RUN_ADDR(thread->registers.rsp), &frame, sizeof frame))
        return true;
    uint32_t first = (uint32_t)frame.rdi;
    switch ((uint32_t)frame.rax) {
    case SYS_rt_sigaction:
        on_sigaction(thread, &frame);
        break;
    case SYS_arch_prctl:
        gs_give_up(thread);
        break;
    case SYS_prctl:
        if (first == SET_SYSCALL_DISPATCH && frame.rsi)
            space_abandon(space_of(thread), WHY_DISPATCH);
        if (first == PR_SET_SECCOMP && (frame.rsi == SECCOMP_MODE_STRICT || frame.rsi == SECCOMP_MODE_FILTER))
            on_seccomp(thread, frame.rsi == SECCOMP_MODE_STRICT, RUN_ADDR(frame.rdx));
        break;
    case SYS_seccomp:
        if (first == SECCOMP_SET_MODE_FILTER || (first == SECCOMP_SET_MODE_STRICT && !(uint32_t)frame.rsi))
            on_seccomp(thread, first == SECCOMP_SET_MODE_STRICT, RUN_ADDR(frame.rdx));
        break;
    case SYS_mremap:
        if (frame.r10 & MREMAP_FIXED)
            on_code_change(thread, RUN_ADDR(frame.r8), frame.rdx);
        /* fall through */
    case SYS_mmap:
    case SYS_mprotect:
    case SYS_pkey_mprotect:
    case SYS_madvise:
        on_code_change(thread, RUN_ADDR(frame.rdi), frame.rsi);
        break;
    case SYS_ptrace:
        on_ptrace(thread, first, (pid_t)frame.rsi);
        break;
    case SYS_execve:
        return on_exec(thread, AT_FDCWD, RUN_ADDR(frame.rdi));
    case SYS_execveat:
        return on_exec(thread, (int)first, RUN_ADDR(frame.rsi));
    default:
        break;
    }
    return true;
}

bool notice_handle(struct thread *thread, const siginfo_t *info)
{
    struct space *space = space_of(thread);
    const struct user_regs_struct *registers = thread_registers(thread);
    if (!registers || info->si_code != SI_TKILL || !space->journal.start.value ||
        registers->rip != journal_routine(&space->journal, runtime_notice_stop).value)
        return false;
    enum watch watch = space->armed ? (enum watch)registers->r8 : WATCH_NONE;
    if (space->armed && registers->r8 == NOTICE_EDGES)
        on_full_table(thread);
    if (watch == WATCH_LOADER || watch == WATCH_MAPPED)
        update_modules(thread);
    /* The loader's first call says that it begins to load the program's libraries, its second that it has. */
    if (watch == WATCH_LOADER && thread->process->pid == space->controller->root &&
        ++space->controller->loader_calls == 2)
        space_confirm_loaded(space);
    if (watch == WATCH_TRACER)
        space_abandon(space, WHY_PTRACE " (LeakSanitizer does, at exit)");
    if (watch == WATCH_SYSCALL && !on_syscall(thread))
        return true;
    if (thread->waits_for) {
        stop_collect(&(struct stop){.kind = STOP_SIGNAL, .tid = thread->tid});
        VEC_PUSH(&space->controller->held, thread->tid);
    } else {
        thread_resume(thread, 0);
    }
    return true;
}
