#include "tracer/control/space.h"

#include "base/clock.h"
#include "tracer/control/choosing.h"
#include "tracer/control/counters.h"
#include "tracer/control/fitness.h"
#include "tracer/control/gs.h"
#include "tracer/control/module.h"
#include "tracer/control/outbox.h"
#include "tracer/control/patch.h"
#include "tracer/control/privilege.h"
#include "tracer/control/reserve.h"
#include "tracer/control/sigtrap.h"
#include "tracer/control/slabs.h"
#include "tracer/control/thread.h"
#include "tracer/control/undo.h"
#include "tracer/details/hooks.h"
#include "tracer/details/timing.h"
#include "tracer/timer/timer.h"

#include <errno.h>
#include <sys/auxv.h>

struct space *space_create(struct controller *controller, pid_t tid)
{
    struct space *space = NEW(struct space);
    *space = (struct space){.controller = controller, .followed = true, .goal_since_ns = clock_now_ns()};
    error_free(memory_open(tid, &space->memory));
    space->journal.memory = space->memory;
    if (controller->closing)
        space->goal = GOAL_LEAVE;
    VEC_PUSH(&controller->spaces, space);
    return space;
}

void space_free(struct space *space)
{
    struct controller *controller = space->controller;
    for (size_t i = 0; i < controller->spaces.count; i++)
        if (controller->spaces.items[i] == space)
            VEC_REMOVE(&controller->spaces, i);
    counters_free_space(space);
    modules_free(space);
    journal_free(&space->journal);
    memory_close(&space->memory);
    VEC_FREE(&space->processes);
    free(space);
}

void space_set_goal(struct space *space, enum goal goal)
{
    if (space->goal == goal)
        return;
    space->goal = goal;
    space->goal_since_ns = clock_now_ns();
    SPACE_EACH_THREAD (thread, space)
        if (!(*thread)->stopped)
            thread_interrupt(*thread);
}

void space_report_unwatched(const struct process *process, const char *why)
{
    struct controller *controller = process->space->controller;
    if (!process->followed || controller->options->counting == COUNTING_NONE)
        return;
    AUTO_FREE char *name = proc_thread_name(process->pid);
    outbox_note(controller, "calls are not counted in %s: %s", *name ? name : "a process", why);
    struct message_unwatched *message =
        OUTBOX_ADD(controller, MESSAGE_UNWATCHED, message_unwatched, strlen(why) + 1);
    message->pid = process->pid;
    memcpy(message->why, why, strlen(why) + 1);
}

void space_abandon(struct space *space, const char *why)
{
    if (space->goal == GOAL_LEAVE)
        return;
    counters_spoil(space, why);
    VEC_EACH (process, &space->processes)
        space_report_unwatched(*process, why);
    space_set_goal(space, GOAL_LEAVE);
}

void space_confirm_loaded(struct space *space)
{
    struct controller *controller = space->controller;
    controller->root = 0;
    bool confirms = controller->options->confirm_loaded && !modules_may_grow(space);
    if (!confirms && !controller->options->hold_loaded)
        return;
    if (confirms)
        choosing_report(controller);
    outbox_signal(controller, confirms ? MESSAGE_LOADED : MESSAGE_LOADING);
    controller->stop_ordered |= !outbox_await_go(controller);
}

void space_admit(struct thread *thread)
{
    struct space *space = space_of(thread);
    AUTO_ERROR struct error *error = space->armed ? counters_give(thread) : NULL;
    if (error && error->code != ESRCH) {
        AUTO_FREE char *why = text_format("a thread has no counters: %s", error->message);
        counters_spoil(space, why);
        space_report_unwatched(thread->process, why);
    }
}

static bool has_shadow_stack(pid_t tid)
{
    AUTO_FREE char *status = proc_read(tid, "status", NULL);
    return status && strstr(status, "\nx86_Thread_features:\tshstk");
}

static bool asks_for_shadow_stack(pid_t tid)
{
    static const char tunable[] = "SHSTK";
    size_t size = 0;
    AUTO_FREE char *environment = proc_read(tid, "environ", &size);
    return environment && memmem(environment, size, tunable, sizeof tunable - 1);
}

static struct error *set_up(struct thread *thread)
{
    struct space *space = space_of(thread);
    bool is_lazy = space->controller->options->counting == COUNTING_LAZY;
    REMOTE_SCOPE(remote, thread);
    TRY(reserve_journal(&remote));
    journal_set_shared(&space->journal, false);
    TRY(slabs_create_pool(&remote));
    TRY(timing_begin(&remote));
    if (is_lazy)
        TRY(sigtrap_adopt(&remote));
    memory_write(space->memory, HOME_FIELD(&space->journal, net_ran), &(uint32_t){0}, sizeof(uint32_t));
    journal_set_watches(&space->journal, WATCHING | (is_lazy ? WATCHING_SIGTRAP : 0) |
                                             (privilege_is_held() ? 0 : WATCHING_EXEC));
    return NULL;
}

static bool is_our_code(const struct space *space, run_addr address)
{
    return reserve_holds(space, address) || hooks_hold(space, address) ||
           address.value - journal_routine(&space->journal, runtime_start).value < PAGE_BYTES;
}

static struct error *arm(struct thread *thread, bool has_run)
{
    struct space *space = space_of(thread);
    TRY(fitness_check(thread));
    if (space->journal.start.value)
        undo_all(thread);
    TRY(set_up(thread));
    space->armed = true;
    space->attached = has_run;
    /* A program turns its shadow stack on while it starts, if it was asked to. */
    if (has_run ? has_shadow_stack(thread->tid) : asks_for_shadow_stack(thread->tid))
        space->limits = LIMIT_REAL_CALLS;
    if (space->controller->options->counting == COUNTING_EAGER)
        space->limits |= LIMIT_UNATTENDED;
    if (space->controller->options->edges)
        space->limits |= LIMIT_EDGES;
    outbox_common_code(space, journal_routine(&space->journal, runtime_start), PAGE_BYTES);
    gs_give_up_if_used(thread);
    SPACE_EACH_THREAD (other, space)
        space_admit(*other);
    AUTO_MAPPINGS struct mappings mappings = {0};
    TRY(mappings_read(thread->tid, &mappings));
    AUTO_VEC resume_vec points = {0};
    if (has_run)
        resume_points_find(space, &mappings, &points);
    space->has_strays = false;
    VEC_EACH (point, &points)
        space->has_strays |= point->kind != RESUME_MAYBE && is_our_code(space, point->address);
    hooks_begin(thread);
    modules_update(thread, &mappings, has_run ? &points : NULL);
    return NULL;
}

static bool is_static(const struct space *space, pid_t tid)
{
    return space->modules.count == 1 && !proc_auxv(tid, AT_BASE) &&
           strncmp(image_name(space->modules.items[0]->binary->image), "ld-", 3) != 0;
}

void space_open_window(struct controller *controller)
{
    controller->opened = true;
    outbox_signal(controller, MESSAGE_ARMED);
    /* The stop in which they were armed is no wait of the program's. */
    MAP_EACH (entry, &controller->threads)
        timer_start(entry->value.pointer);
}

void space_arm(struct thread *thread, bool has_run)
{
    struct space *space = space_of(thread);
    struct controller *controller = space->controller;
    space->examined = true;
    AUTO_ERROR struct error *error =
        controller->options->counting == COUNTING_NONE ? NULL : arm(thread, has_run);
    bool has_failed = error && error->code != ESRCH;
    if (has_failed)
        space_report_unwatched(thread->process, error->message);
    if ((has_failed || controller->options->counting == COUNTING_NONE) &&
        !controller->options->timer_period_ns)
        space_set_goal(space, GOAL_LEAVE);
    if (!controller->opened && !has_run)
        space_open_window(controller);
    if (thread->process->pid == controller->root && is_static(space, thread->tid))
        space_confirm_loaded(space);
}

static struct error *part_from_parent(struct thread *child)
{
    if (space_of(child)->shares_counters)
        TRY(counters_map_shared(child));
    REMOTE_SCOPE(remote, child);
    return timing_begin(&remote);
}

void space_inherit(struct thread *child, const struct space *parent)
{
    struct space *space = space_of(child);
    space->examined = true;
    space->limits = parent->limits;
    space->attached = parent->attached;
    space->has_go_replicas = parent->has_go_replicas;
    space->why_no_hooks = parent->why_no_hooks;
    space->points_used = parent->points_used;
    space->has_strays = parent->has_strays;
    if (!parent->journal.start.value)
        return;
    space->journal = journal_clone(&parent->journal, space->memory);
    sigtrap_inherit(child);
    if (!journal_is_current(&space->journal)) {
        /* It was forked while we were changing its parent, and may have half of that. Start it afresh. */
        journal_free(&space->journal);
        undo_find_journal(space, child->tid);
        if (parent->armed && space->goal == GOAL_RUN)
            space_arm(child, true);
        return;
    }
    if (!parent->armed)
        return;
    space->armed = true;
    modules_clone(space, parent);
    counters_inherit(space, parent);
    AUTO_ERROR struct error *error = part_from_parent(child);
    if (error && error->code != ESRCH)
        counters_spoil(space, "a child process could not be given counters of its own");
    space_admit(child);
}

void space_report(struct space *space)
{
    uint32_t net_ran = 0;
    if (space->armed &&
        memory_read(space->memory, HOME_FIELD(&space->journal, net_ran), &net_ran, sizeof net_ran) &&
        net_ran) {
        counters_spoil(space, "a thread that could not be traced ran the same code");
        memory_write(space->memory, HOME_FIELD(&space->journal, net_ran), &(uint32_t){0}, sizeof net_ran);
    }
    counters_report(space);
}
