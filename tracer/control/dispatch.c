#include "tracer/control/dispatch.h"

#include "base/clock.h"
#include "tracer/control/delivery.h"
#include "tracer/control/family.h"
#include "tracer/control/notice.h"
#include "tracer/control/sigtrap.h"
#include "tracer/control/space.h"
#include "tracer/control/thread.h"
#include "tracer/control/trap.h"
#include "tracer/control/undo.h"
#include "tracer/details/escort.h"
#include "tracer/timer/mending.h"
#include "tracer/timer/timer.h"
#include "tracer/x86_64/restart.h"

#define NET_PATIENCE_NS NS_PER_SECOND
#define NET_WAIT_NS (100 * NS_PER_US)

static void on_signal(struct thread *thread, int signal)
{
    siginfo_t info;
    if (trace(PTRACE_GETSIGINFO, thread->tid, 0, (uintptr_t)&info) != 0)
        return;
    bool is_armed = space_of(thread)->armed;
    if (signal == NOTICE_SIGNAL && notice_handle(thread, &info))
        return;
    if (is_armed && !escort_to_handler(thread, &info))
        return;
    if (signal == SIGTRAP &&
        (escort_claims_trap(thread, &info) || (is_armed && trap_handle(thread, &info)))) {
        thread_resume(thread, 0);
        return;
    }
    if (is_armed)
        signal = delivery_prepare(thread, &info);
    if (signal == SIGTRAP)
        signal = sigtrap_pass(thread, &info);
    restart_endless_wait(thread);
    thread_resume(thread, signal);
}

/* After a controller's death, a thread may be in the net, working from a journal that we are about to change,
 * or in the trampoline, which we are about to write over. */
static bool is_in_net(struct thread *thread)
{
    const struct space *space = space_of(thread);
    const struct user_regs_struct *registers = thread_registers(thread);
    return registers && space->journal.start.value && !space->armed &&
           clock_now_ns() - space->goal_since_ns < NET_PATIENCE_NS &&
           registers->rip >= journal_routine(&space->journal, runtime_net).value &&
           registers->rip < space->journal.start.value + RUNTIME_PAGES_AT;
}

static void park(struct thread *thread, const struct stop *stop)
{
    bool owes_stop = thread_owes_stop(thread);
    if (!owes_stop && !is_in_net(thread)) {
        stop_collect(stop);
        thread->parked = true;
        return;
    }
    thread->stopped = thread->has_registers = thread->group_stopped = false;
    trace(PTRACE_CONT, thread->tid, 0, 0);
    if (!owes_stop) {
        nanosleep(&(struct timespec){.tv_nsec = NET_WAIT_NS}, NULL);
        thread_interrupt(thread);
    }
}

static void on_pause(struct thread *thread, const struct stop *stop, bool sample_due)
{
    struct space *space = space_of(thread);
    bool was_group_stopped = thread->group_stopped;
    thread->group_stopped = stop->kind == STOP_GROUP;
    if (!thread->group_stopped && !was_group_stopped)
        restart_endless_wait(thread);
    if (sample_due && !thread->group_stopped && !timer_found_waking(thread))
        timer_sample(thread);
    if (space->goal != GOAL_RUN) {
        park(thread, stop);
        return;
    }
    if (!space->examined)
        space_arm(thread, false);
    else if (sample_due && !thread->group_stopped && !was_group_stopped)
        mending_begin(thread);
    thread_resume(thread, 0);
}

void dispatch_stop(struct controller *controller, const struct stop *stop)
{
    if (stop->kind == STOP_EXEC) {
        /* If the thread's id has changed, the kernel refuses every request until this stop is collected. */
        stop_collect(stop);
        family_exec(controller, stop->tid);
        return;
    }
    struct thread *thread = map_pointer(&controller->threads, (uint64_t)stop->tid);
    if (!thread) {
        family_foundling(controller, stop);
        return;
    }
    bool sample_due = thread->sample_due;
    thread->stopped = true;
    thread->has_registers = thread->sample_due = thread->in_vfork = thread->parked = false;
    if (stop->kind != STOP_PAUSE && stop->kind != STOP_GROUP)
        thread->group_stopped = false;
    if (mending_follow(thread, stop->kind == STOP_SYSCALL))
        timer_sample(thread);
    switch (stop->kind) {
    case STOP_GONE:
        stop_collect(stop);
        family_remove(thread);
        return;
    case STOP_EXITING:
        /* Now, because the kernel says nothing more of a main thread until all the others have gone. */
        family_let_go(thread);
        return;
    case STOP_PAUSE:
    case STOP_GROUP:
        on_pause(thread, stop, sample_due);
        return;
    case STOP_SIGNAL:
        on_signal(thread, stop->signal);
        return;
    case STOP_BIRTH:
    case STOP_VFORK:
        family_birth(thread);
        thread->in_vfork = stop->kind == STOP_VFORK;
        break;
    case STOP_SYSCALL:
        delivery_follow_handler(thread);
        break;
    case STOP_VFORK_DONE:
    case STOP_EXEC:
        break;
    }
    thread_resume(thread, 0);
}

static void wake_held(struct controller *controller)
{
    for (size_t i = controller->held.count; i-- > 0;) {
        struct thread *thread = map_pointer(&controller->threads, (uint64_t)controller->held.items[i]);
        if (thread && space_of(thread)->goal == GOAL_RUN &&
            map_find(&controller->threads, (uint64_t)thread->waits_for))
            continue;
        VEC_REMOVE(&controller->held, i);
        if (thread) {
            thread->waits_for = 0;
            thread_resume(thread, 0);
        }
    }
}

void dispatch_idle(struct controller *controller)
{
    for (size_t i = controller->spaces.count; i-- > 0;)
        if (controller->spaces.items[i]->goal == GOAL_LEAVE)
            undo_leave_when_parked(controller->spaces.items[i]);
    wake_held(controller);
}
