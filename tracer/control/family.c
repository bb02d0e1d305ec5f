#include "tracer/control/family.h"

#include "base/clock.h"
#include "tracer/control/audit.h"
#include "tracer/control/clone.h"
#include "tracer/control/counters.h"
#include "tracer/control/outbox.h"
#include "tracer/control/patch.h"
#include "tracer/control/privilege.h"
#include "tracer/control/sigtrap.h"
#include "tracer/control/space.h"
#include "tracer/control/thread.h"
#include "tracer/control/undo.h"
#include "tracer/timer/glimpse.h"
#include "tracer/timer/timer.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <unistd.h>

#define ORPHANED_AFTER_NS NS_PER_SECOND

struct process *family_add_process(struct space *space, pid_t pid)
{
    struct process *process = NEW(struct process);
    *process = (struct process){.pid = pid, .space = space, .followed = space->followed};
    VEC_PUSH(&space->processes, process);
    return process;
}

struct thread *family_add_thread(struct process *process, pid_t tid)
{
    struct thread *thread = NEW(struct thread);
    *thread = (struct thread){.tid = tid, .process = process, .stat_fd = -1, .schedstat_fd = -1};
    VEC_PUSH(&process->threads, thread);
    map_put(&process->space->controller->threads, (uint64_t)tid)->pointer = thread;
    if (!process->command)
        process->command = proc_command(tid);
    return thread;
}

static struct message_thread *describe(const struct thread *thread, enum message_type type,
                                       const char *command)
{
    AUTO_FREE char *name = proc_thread_name(thread->tid);
    struct message_thread *message =
        OUTBOX_ADD(controller_of(thread), type, message_thread, strlen(command) + 1);
    message->serial = thread->counters.serial;
    message->pid = thread->process->pid;
    message->tid = thread->tid;
    snprintf(message->name, sizeof message->name, "%s", name);
    memcpy(message->command, command, strlen(command) + 1);
    return message;
}

void family_announce(struct thread *thread, enum thread_origin origin, pid_t parent_pid)
{
    if (!thread->process->followed)
        return;
    thread->counters.serial = ++controller_of(thread)->last_serial;
    struct message_thread *message = describe(thread, MESSAGE_THREAD, thread->process->command);
    message->origin = origin;
    message->parent_pid = parent_pid;
    timer_start(thread);
}

static void remove_process(struct process *process)
{
    struct space *space = process->space;
    for (size_t i = 0; i < space->processes.count; i++)
        if (space->processes.items[i] == process)
            VEC_REMOVE(&space->processes, i);
    VEC_FREE(&process->threads);
    mappings_free(&process->mappings);
    free(process->command);
    free(process);
    if (!space->processes.count)
        space_free(space);
}

void family_remove(struct thread *thread)
{
    struct process *process = thread->process;
    struct controller *controller = controller_of(thread);
    if (process->threads.count == 1) {
        audit_finally(thread);
        space_report(process->space);
    }
    counters_take_back(thread);
    glimpse_report(thread);
    timer_end(thread);
    if (thread->counters.serial)
        OUTBOX_ADD(controller, MESSAGE_THREAD_EXIT, message_thread_exit, 0)->serial = thread->counters.serial;
    for (size_t i = 0; i < process->threads.count; i++)
        if (process->threads.items[i] == thread)
            VEC_REMOVE(&process->threads, i);
    map_remove(&controller->threads, (uint64_t)thread->tid);
    cleanup_close(&thread->stat_fd);
    cleanup_close(&thread->schedstat_fd);
    free(thread);
    if (!process->threads.count)
        remove_process(process);
}

void family_let_go(struct thread *thread)
{
    pid_t tid = thread->tid;
    if (thread->counters.serial)
        describe(thread, MESSAGE_THREAD_NAME, "");
    family_remove(thread);
    trace(PTRACE_DETACH, tid, 0, 0);
}

/* Waits for the child's first stop, unless that has come already. False if it has died. */
static bool claim(struct controller *controller, pid_t tid, bool *group_stopped)
{
    for (size_t i = 0; i < controller->foundlings.count; i++)
        if (controller->foundlings.items[i].tid == tid) {
            *group_stopped = controller->foundlings.items[i].group_stopped;
            VEC_REMOVE(&controller->foundlings, i);
            return true;
        }
    struct stop stop;
    if (!stop_await(tid, STOP_PATIENCE_NS, &stop) || (stop.kind != STOP_PAUSE && stop.kind != STOP_GROUP))
        return false;
    stop_collect(&stop);
    *group_stopped = stop.kind == STOP_GROUP;
    return true;
}

static struct process *add_child_process(const struct process *parent, pid_t pid, uint64_t flags)
{
    struct controller *controller = parent->space->controller;
    bool followed = parent->followed && controller->options->children;
    struct space *space = flags & CLONE_VM ? parent->space : space_create(controller, pid);
    if (space != parent->space) {
        space->followed = followed;
        space->goal = followed ? parent->space->goal : GOAL_LEAVE;
    }
    struct process *child = family_add_process(space, pid);
    child->followed = followed;
    child->borrows_space = space == parent->space;
    child->has_net = parent->has_net;
    child->wanted = parent->wanted;
    child->filters_passed = parent->filters_passed;
    return child;
}

static void put_net_back(struct thread *child)
{
    REMOTE_SCOPE(remote, child);
    error_free(sigtrap_adopt(&remote));
}

void family_birth(struct thread *parent)
{
    unsigned long message = 0;
    bool group_stopped = false;
    uint64_t flags = clone_flags(parent);
    if (trace(PTRACE_GETEVENTMSG, parent->tid, 0, (uintptr_t)&message) != 0 || !parent->has_registers ||
        !claim(controller_of(parent), (pid_t)message, &group_stopped))
        return;
    pid_t tid = (pid_t)message;
    struct process *process =
        flags & CLONE_THREAD ? parent->process : add_child_process(parent->process, tid, flags);
    struct thread *child = family_add_thread(process, tid);
    child->stopped = true;
    child->group_stopped = group_stopped;
    family_announce(child, flags & CLONE_THREAD ? THREAD_CLONED : THREAD_FORKED, parent->process->pid);
    bool drops_net = (flags & CLONE_CLEAR_SIGHAND) && process->has_net;
    if (drops_net)
        sigtrap_handlers_reset(process);
    if (process->space == space_of(parent))
        space_admit(child);
    else
        space_inherit(child, space_of(parent));
    if (drops_net)
        put_net_back(child);
    thread_resume(child, 0);
}

void family_foundling(struct controller *controller, const struct stop *stop)
{
    stop_collect(stop);
    for (size_t i = 0; i < controller->foundlings.count; i++)
        if (controller->foundlings.items[i].tid == stop->tid)
            VEC_REMOVE(&controller->foundlings, i);
    if (stop->kind == STOP_PAUSE || stop->kind == STOP_GROUP)
        VEC_PUSH(&controller->foundlings,
                 (struct foundling){stop->tid, clock_now_ns(), stop->kind == STOP_GROUP});
    else if (stop->kind != STOP_GONE)
        trace(PTRACE_DETACH, stop->tid, 0, stop->kind == STOP_SIGNAL ? (uintptr_t)stop->signal : 0);
}

void family_adopt_orphans(struct controller *controller)
{
    while (controller->foundlings.count &&
           clock_now_ns() - controller->foundlings.items[0].since_ns > ORPHANED_AFTER_NS) {
        struct foundling orphan = controller->foundlings.items[0];
        VEC_REMOVE(&controller->foundlings, 0);
        struct space *space = space_create(controller, orphan.tid);
        space->followed = controller->options->children;
        struct thread *thread = family_add_thread(family_add_process(space, orphan.tid), orphan.tid);
        thread->stopped = true;
        thread->group_stopped = orphan.group_stopped;
        undo_find_journal(space, orphan.tid);
        family_announce(thread, THREAD_FOUND, 0);
        if (space->followed && space->goal == GOAL_RUN)
            space_arm(thread, true);
        else
            space_set_goal(space, GOAL_LEAVE);
        thread_resume(thread, 0);
    }
}

/* Only a process that is being counted announces its exec in time for us to step aside. */
static void note_lost_privileges(struct controller *controller, pid_t pid)
{
    AUTO_FREE char *program = text_format("/proc/%d/exe", pid);
    if (!privilege_gained_by(getpid(), AT_FDCWD, program) || privilege_is_held())
        return;
    AUTO_FREE char *name = proc_thread_name(pid);
    outbox_note(controller,
                "%s runs without its privileges, because it started while traced; run tripline with sudo",
                name);
}

void family_exec(struct controller *controller, pid_t pid)
{
    unsigned long former_tid = (unsigned long)pid;
    trace(PTRACE_GETEVENTMSG, pid, 0, (uintptr_t)&former_tid);
    const struct thread *former = map_pointer(&controller->threads, former_tid);
    if (!former && !(former = map_pointer(&controller->threads, (uint64_t)pid))) {
        trace(PTRACE_DETACH, pid, 0, 0);
        return;
    }
    note_lost_privileges(controller, pid);
    struct process *old = former->process;
    struct space *space = space_create(controller, pid);
    space->followed = old->followed || !controller->opened;
    space->goal = space->followed ? old->space->goal : GOAL_LEAVE;
    struct process *process = family_add_process(space, pid);
    process->has_net = old->has_net;
    process->wanted = old->wanted;
    process->filters_passed = old->filters_passed;
    sigtrap_handlers_reset(process);
    for (size_t left = old->threads.count; left > 0; left--)
        family_remove(old->threads.items[left - 1]);
    struct thread *thread = family_add_thread(process, pid);
    if (space->goal != GOAL_PARK)
        family_announce(thread, THREAD_EXECED, 0);
    /* It is still inside execve(). It is armed at the pause that comes before its first instruction. */
    thread_resume(thread, 0);
}
