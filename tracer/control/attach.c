#include "tracer/control/attach.h"

#include "base/clock.h"
#include "tracer/control/dispatch.h"
#include "tracer/control/family.h"
#include "tracer/control/seize.h"
#include "tracer/control/space.h"
#include "tracer/control/thread.h"
#include "tracer/control/undo.h"
#include "tracer/refusal.h"

#include <errno.h>
#include <unistd.h>

#define TRACE_OPTIONS                                                                           \
    (PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEVFORKDONE | \
     PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD)
#define LOOK_AGAIN_NS (20 * NS_PER_MS)
#define PARKED_PATIENCE_NS (200 * NS_PER_MS)
#define RELEASES_MAX 20
/* A thread that has execed takes the id of the main thread, which is refused while it dies. */
#define REFUSALS_BELIEVED 3

struct attachment {
    struct controller *controller;
    pid_t pid;
    uint64_t progress_ns; /* when a thread was last seized */
    struct map failures;  /* by tid */
    unsigned releases;
    bool has_changed; /* since the threads were listed */
};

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

static bool is_ours(pid_t tid)
{
    AUTO_FREE char *status = proc_read(tid, "status", NULL);
    return proc_status_number(status, "TracerPid", 10, 0) == (uint64_t)getpid();
}

static struct error *stuck(pid_t pid, pid_t tid)
{
    return error_new("thread %d of process %d does not stop: it is stuck in the kernel (state %c), or frozen",
                     tid, pid, proc_state(tid));
}

/* A thread is ours already if one that we trace has just started it. */
static struct error *on_refusal(struct attachment *attachment, pid_t tid, int code)
{
    bool is_overdue = clock_now_ns() - attachment->progress_ns > STOP_PATIENCE_NS;
    if (code == EINTR) {
        attachment->has_changed = true;
        return is_overdue ? stuck(attachment->pid, tid) : NULL;
    }
    bool is_believed = ++map_put(&attachment->failures, (uint64_t)tid)->number >= REFUSALS_BELIEVED;
    attachment->has_changed |= !is_believed;
    if (!is_believed || code == ESRCH || stop_is_ruled_out(tid) || is_ours(tid))
        return NULL;
    return refusal_explain(attachment->pid, code);
}

static void add(struct attachment *attachment, pid_t tid)
{
    struct process *process = process_of(attachment->controller, attachment->pid);
    if (!process) {
        process = family_add_process(space_create(attachment->controller, tid), attachment->pid);
        process->space->goal = GOAL_PARK;
        undo_find_journal(process->space, tid);
    }
    thread_interrupt(family_add_thread(process, tid));
    map_remove(&attachment->failures, (uint64_t)tid);
    attachment->has_changed = true;
    attachment->progress_ns = clock_now_ns();
}

static struct error *seize_listed(struct attachment *attachment)
{
    AUTO_VEC pid_vec tids = {0};
    AUTO_ERROR struct error *gone = proc_threads(attachment->pid, &tids);
    if (gone)
        return refusal_explain(attachment->pid, ESRCH);
    attachment->has_changed = false;
    VEC_EACH (tid, &tids) {
        if (map_find(&attachment->controller->threads, (uint64_t)*tid))
            continue;
        int code = seize_briefly(*tid, TRACE_OPTIONS);
        if (code)
            TRY(on_refusal(attachment, *tid, code));
        else
            add(attachment, *tid);
        if (code == EINTR)
            break;
    }
    return NULL;
}

static struct thread *unparked_thread(const struct process *process)
{
    for (size_t i = process ? process->threads.count : 0; i-- > 0;)
        if (!process->threads.items[i]->parked)
            return process->threads.items[i];
    return NULL;
}

static bool is_in_vfork(const struct process *process)
{
    for (size_t i = process ? process->threads.count : 0; i-- > 0;)
        if (process->threads.items[i]->in_vfork)
            return true;
    return false;
}

/* A child that is born meanwhile is no part of the recording. One that has nothing of ours is let go at once,
 * and so is any while a vfork holds its parent. */
static void release_children(struct controller *controller, pid_t pid)
{
    bool must_all_go = is_in_vfork(process_of(controller, pid));
    AUTO_VEC VEC(struct thread *) children = {0};
    MAP_EACH (entry, &controller->threads) {
        struct thread *thread = entry->value.pointer;
        if (thread->process->pid != pid && thread->parked &&
            (must_all_go || !space_of(thread)->journal.start.value))
            VEC_PUSH(&children, thread);
    }
    VEC_EACH (child, &children)
        family_let_go(*child);
}

/* The thread that is late may be waiting for one of these. They are seized again when it has stopped. */
static void release_parked(struct attachment *attachment)
{
    AUTO_VEC VEC(struct thread *) parked = {0};
    VEC_EACH (thread, &process_of(attachment->controller, attachment->pid)->threads)
        if ((*thread)->parked)
            VEC_PUSH(&parked, *thread);
    VEC_EACH (thread, &parked)
        family_let_go(*thread);
    attachment->releases += parked.count > 0;
    attachment->has_changed = true;
}

static struct error *await_parked(struct attachment *attachment)
{
    struct controller *controller = attachment->controller;
    pid_t pid = attachment->pid;
    uint64_t last_stop_ns = clock_now_ns();
    for (struct thread *late; (late = unparked_thread(process_of(controller, pid)));) {
        struct stop stop;
        if (stop_await(0, LOOK_AGAIN_NS, &stop)) {
            dispatch_stop(controller, &stop);
            last_stop_ns = clock_now_ns();
        } else if (late->tid == pid && (stop_is_ruled_out(pid) || !is_ours(pid))) {
            family_remove(late); /* a main thread that was seized in its last moments is not heard of again */
        } else if (clock_now_ns() - last_stop_ns > STOP_PATIENCE_NS) {
            return stuck(pid, late->tid);
        } else if (clock_now_ns() - last_stop_ns > PARKED_PATIENCE_NS &&
                   attachment->releases < RELEASES_MAX) {
            release_parked(attachment);
        }
        if (controller->spaces.count > 1 ||
            (controller->spaces.count && controller->spaces.items[0]->processes.count > 1))
            release_children(controller, pid);
    }
    return NULL;
}

static void attachment_free(struct attachment *attachment)
{
    map_free(&attachment->failures);
}

/* A thread that we have not seized yet may start another and exit, or exec. So look again until all are
 * parked and nothing has changed. */
struct error *attach_and_park(struct controller *controller, pid_t pid, struct thread **first)
{
    CLEANUP(attachment_free)
    struct attachment attachment = {.controller = controller, .pid = pid, .progress_ns = clock_now_ns()};
    do {
        TRY(seize_listed(&attachment));
        TRY(await_parked(&attachment));
    } while (attachment.has_changed);
    const struct process *process = process_of(controller, pid);
    if (!process)
        return refusal_explain(pid, ESRCH);
    *first = process->threads.items[0];
    return NULL;
}
