/* A stop is not free of effects: it ends an epoll_wait that has a timeout, and cuts a large write short. So a
 * thread that sleeps is first unwound as it lies, from the two registers that /proc gives. Only one that
 * runs, or whose frames need another register, is stopped, and only while its own stack is read. */
#include "tracer/stack/snapshot.h"

#include "base/clock.h"
#include "tracer/control/stop.h"
#include "tracer/control/thread.h"
#include "tracer/refusal.h"
#include "tracer/x86_64/restart.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

/* For a thread that was in an uninterruptible sleep. A hung disk may hold hundreds. */
#define SHORT_PATIENCE_NS (100 * NS_PER_MS)

struct visit {
    struct unwinder *unwinder;
    struct thread_stack *thread;
    int refusal; /* an errno value */
};

static uint64_t count_switches(pid_t tid)
{
    AUTO_FREE char *status = proc_read(tid, "status", NULL);
    return proc_status_number(status, "voluntary_ctxt_switches", 10, 0) +
           proc_status_number(status, "nonvoluntary_ctxt_switches", 10, 0);
}

/* /proc/TID/syscall ends with the two registers, unless it says "running". */
static bool read_resting_place(pid_t tid, run_addr *ip, run_addr *sp)
{
    AUTO_FREE char *text = proc_read(tid, "syscall", NULL);
    *ip = *sp = RUN_ADDR(0);
    for (char *at = text ? strchr(text, ' ') : NULL; at; at = strchr(at + 1, ' ')) {
        *sp = *ip;
        *ip = RUN_ADDR(strtoull(at, NULL, 16));
    }
    return ip->value && sp->value;
}

/* Leaves no frame if the thread has run meanwhile: it then runs still, or has been switched out once more. */
static void unwind_asleep(struct unwinder *unwinder, struct thread_stack *thread)
{
    uint64_t switches = count_switches(thread->tid);
    run_addr ip, sp;
    bool has_slept = read_resting_place(thread->tid, &ip, &sp);
    if (has_slept)
        unwind_from(unwinder, ip, sp, &thread->stack);
    if (!has_slept || !read_resting_place(thread->tid, &ip, &sp) || count_switches(thread->tid) != switches) {
        thread->stack.frames.count = 0;
        thread->stack.end = STACK_UNREADABLE;
    }
}

/* The stop is never collected, so that a signal that it holds is delivered even if we die. */
static void *stop_and_unwind(void *argument)
{
    struct visit *visit = argument;
    struct thread_stack *thread = visit->thread;
    if (trace(PTRACE_SEIZE, thread->tid, 0, 0) != 0) {
        visit->refusal = errno;
        return NULL;
    }
    trace(PTRACE_INTERRUPT, thread->tid, 0, 0);
    struct stop stop;
    thread->is_stuck =
        !stop_await(thread->tid, thread->state == 'D' ? SHORT_PATIENCE_NS : STOP_PATIENCE_NS, &stop);
    if (thread->is_stuck || stop.kind == STOP_GONE)
        return NULL;
    if (stop.kind != STOP_GROUP)
        restart_endless_wait(&(struct thread){.tid = thread->tid});
    unwind_thread(visit->unwinder, thread->tid, &thread->stack);
    trace(PTRACE_DETACH, thread->tid, 0, stop.kind == STOP_SIGNAL ? (uintptr_t)stop.signal : 0);
    return NULL;
}

/* The tracer is a thread of its own, because only its tracer's end frees a thread that has not stopped yet.
 * Signals wait meanwhile: Ctrl-Z must not suspend us while we hold the target. */
static int run_tracer(struct visit *visit)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL); /* if it is ignored, a stop does not send it */
    pthread_t tracer;
    int code = pthread_create(&tracer, NULL, stop_and_unwind, visit);
    if (!code)
        pthread_join(tracer, NULL);
    signal(SIGCHLD, on_child);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code;
}

static bool has_exited(pid_t tid)
{
    char state = proc_state(tid);
    return !state || state == 'Z' || state == 'X';
}

static struct error *unwind_somehow(struct snapshot *snapshot, struct thread_stack *thread)
{
    unwind_asleep(snapshot->unwinder, thread);
    if (thread->stack.end == STACK_WHOLE || thread->stack.end == STACK_TOO_DEEP)
        return NULL;
    struct visit visit = {.unwinder = snapshot->unwinder, .thread = thread};
    int code = run_tracer(&visit);
    if (code)
        return error_coded(code, "cannot start a thread (%s); raise 'ulimit -u'", strerror(code));
    return visit.refusal && !has_exited(thread->tid) ? refusal_explain(snapshot->pid, visit.refusal) : NULL;
}

static bool may_be_in_new_code(const struct snapshot *snapshot, const struct stack *stack)
{
    return stack->end == STACK_BAD_ADDRESS ||
           (stack->frames.count &&
            !mappings_find(unwinder_mappings(snapshot->unwinder), stack->frames.items[0].address));
}

/* One that exits before its stack is read is left out. */
static struct error *add_thread(struct snapshot *snapshot, pid_t tid)
{
    struct thread_stack thread = {.tid = tid, .name = proc_thread_name(tid), .state = proc_state(tid)};
    struct error *error = unwind_somehow(snapshot, &thread);
    if (!error && may_be_in_new_code(snapshot, &thread.stack)) {
        error_free(unwinder_refresh(snapshot->unwinder, tid));
        error = unwind_somehow(snapshot, &thread);
    }
    if (thread.stack.frames.count || !has_exited(tid)) {
        VEC_PUSH(&snapshot->threads, thread);
    } else {
        free(thread.name);
        VEC_FREE(&thread.stack.frames);
    }
    return error;
}

struct error *snapshot_take(pid_t pid, struct snapshot *snapshot)
{
    TRY(refusal_check(&pid, true));
    snapshot->pid = pid;
    pid_t live = proc_live_thread(pid);
    AUTO_ERROR struct error *closed = memory_open(live, &snapshot->memory);
    if (closed)
        return refusal_explain(pid, closed->code);
    snapshot->unwinder = unwinder_create(snapshot->memory);
    TRY(unwinder_refresh(snapshot->unwinder, live));
    AUTO_VEC pid_vec tids = {0};
    TRY(proc_threads(pid, &tids));
    VEC_EACH (tid, &tids)
        TRY(add_thread(snapshot, *tid));
    return snapshot->threads.count ? NULL : refusal_explain(pid, ESRCH);
}

void snapshot_free(struct snapshot *snapshot)
{
    VEC_EACH (thread, &snapshot->threads) {
        free(thread->name);
        VEC_FREE(&thread->stack.frames);
    }
    VEC_FREE(&snapshot->threads);
    if (snapshot->unwinder)
        memory_close(&snapshot->memory);
    unwinder_free(TAKE(snapshot->unwinder));
}
