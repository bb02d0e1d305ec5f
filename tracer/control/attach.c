#include "tracer/control/attach.h"

#include "base/clock.h"
#include "tracer/control/dispatch.h"
#include "tracer/control/family.h"
#include "tracer/control/space.h"
#include "tracer/control/thread.h"
#include "tracer/control/undo.h"
#include "tracer/refusal.h"

#include <errno.h>
#include <unistd.h>

#define TRACE_OPTIONS                                                                           \
    (PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEVFORKDONE | \
     PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD)

struct error *attach_before_exec(struct controller *controller, pid_t pid)
{
    if (trace(PTRACE_SEIZE, pid, 0, TRACE_OPTIONS) != 0)
        return refusal_explain(pid, errno);
    struct space *space = space_create(controller, pid);
    space->examined = true;
    space->followed = false;
    family_add_thread(family_add_process(space, pid), pid);
    controller->root = pid;
    return NULL;
}

static struct process *process_of(const struct controller *controller, pid_t pid)
{
    VEC_EACH (space, &controller->spaces)
        VEC_EACH (process, &(*space)->processes)
            if ((*process)->pid == pid)
                return *process;
    return NULL;
}

/* It is exiting, or is ours already because a thread that we trace has just started it. */
static bool needs_no_seizing(pid_t tid)
{
    char state = proc_state(tid);
    AUTO_FREE char *status = proc_read(tid, "status", NULL);
    return !state || !status || state == 'Z' || state == 'X' ||
           proc_status_number(status, "TracerPid", 10, 0) == (uint64_t)getpid();
}

static struct error *seize(struct controller *controller, pid_t pid, pid_t tid, bool *seized)
{
    if (trace(PTRACE_SEIZE, tid, 0, TRACE_OPTIONS) != 0) {
        int code = errno;
        return code == ESRCH || needs_no_seizing(tid) ? NULL : refusal_explain(pid, code);
    }
    struct process *process = process_of(controller, pid);
    if (!process) {
        process = family_add_process(space_create(controller, tid), pid);
        process->space->goal = GOAL_PARK;
        undo_find_journal(process->space, tid);
    }
    thread_interrupt(family_add_thread(process, tid));
    *seized = true;
    return NULL;
}

static const struct thread *unparked_thread(const struct process *process)
{
    for (size_t i = process ? process->threads.count : 0; i-- > 0;)
        if (!process->threads.items[i]->parked)
            return process->threads.items[i];
    return NULL;
}

/* A child that is born meanwhile has nothing of ours. It is let go, and so can end a vfork that holds its
 * parent. */
static void release_children(struct controller *controller, pid_t pid)
{
    AUTO_VEC VEC(struct thread *) children = {0};
    MAP_EACH (entry, &controller->threads) {
        struct thread *thread = entry->value.pointer;
        if (thread->process->pid != pid && thread->parked && !space_of(thread)->journal.start.value)
            VEC_PUSH(&children, thread);
    }
    VEC_EACH (child, &children)
        family_let_go(*child);
}

static struct error *await_parked(struct controller *controller, pid_t pid)
{
    for (const struct thread *late; (late = unparked_thread(process_of(controller, pid)));) {
        struct stop stop;
        if (!stop_await(0, STOP_PATIENCE_NS, &stop))
            return error_new(
                "thread %d of process %d does not stop: it is stuck in the kernel (state %c), or frozen",
                late->tid, pid, proc_state(late->tid));
        dispatch_stop(controller, &stop);
        if (controller->spaces.count > 1 ||
            (controller->spaces.count && controller->spaces.items[0]->processes.count > 1))
            release_children(controller, pid);
    }
    return NULL;
}

/* A thread that we have not seized yet may start another, so look again until all are parked and none is new.
 */
struct error *attach_and_park(struct controller *controller, pid_t pid, struct thread **first)
{
    AUTO_VEC pid_vec tids = {0};
    for (bool seized = true; seized;) {
        seized = false;
        AUTO_ERROR struct error *gone = proc_threads(pid, &tids);
        if (gone)
            return refusal_explain(pid, ESRCH);
        VEC_EACH (tid, &tids)
            if (!map_find(&controller->threads, (uint64_t)*tid))
                TRY(seize(controller, pid, *tid, &seized));
        TRY(await_parked(controller, pid));
    }
    const struct process *process = process_of(controller, pid);
    if (!process)
        return refusal_explain(pid, ESRCH);
    *first = process->threads.items[0];
    return NULL;
}
