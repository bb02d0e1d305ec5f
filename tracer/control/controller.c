/* The controller's main loop. It is one thread, so nothing in the model needs a lock. */
#include "tracer/controller.h"

#include "base/clock.h"
#include "tracer/control/attach.h"
#include "tracer/control/audit.h"
#include "tracer/control/binary.h"
#include "tracer/control/budget.h"
#include "tracer/control/choosing.h"
#include "tracer/control/dispatch.h"
#include "tracer/control/family.h"
#include "tracer/control/module.h"
#include "tracer/control/outbox.h"
#include "tracer/control/patch.h"
#include "tracer/control/pausing.h"
#include "tracer/control/shortcuts.h"
#include "tracer/control/space.h"
#include "tracer/control/spin.h"
#include "tracer/control/thread.h"
#include "tracer/control/undo.h"
#include "tracer/details/hits.h"
#include "tracer/own_glibc.h"
#include "tracer/timer/glimpse.h"
#include "tracer/timer/timer.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

/* Soon, so that the front process reads debug information while the target runs, not after. */
#define FIRST_TICK_NS (100 * NS_PER_MS)
/* Looking for lost patches may take one part in this many of the time. */
#define AUDIT_DUTY 100
#define HITS_NS (20 * NS_PER_MS)
#define BUDGET_NS (50 * NS_PER_MS)
#define STOPS_PER_TURN 64
/* The timer sampler may take one part in this many of our time, however many threads there are to look at. */
#define TIMER_DUTY 4
#define LEAVING_POLL_NS (50 * NS_PER_MS)

struct schedule {
    int signals; /* a signalfd */
    struct spin spin;
    struct pausing pausing;
    uint64_t tick_ns, sample_ns, budget_ns, hits_ns, audit_ns;
};

static void tick(struct controller *controller)
{
    VEC_EACH (space, &controller->spaces)
        space_report(*space);
    MAP_EACH (entry, &controller->threads)
        glimpse_report(entry->value.pointer);
    outbox_signal(controller, MESSAGE_TICK);
}

/* A session can wait for the end to learn which counts are not whole. A live view cannot. */
static void audit(const struct controller *controller, struct schedule *schedule)
{
    uint64_t begun_ns = clock_now_ns();
    if (!controller->options->is_live || begun_ns < schedule->audit_ns)
        return;
    VEC_EACH (space, &controller->spaces)
        audit_so_far(*space);
    schedule->audit_ns = begun_ns + (clock_now_ns() - begun_ns) * AUDIT_DUTY;
}

/* Returns whether there may be more. */
static bool serve_stops(struct controller *controller, struct spin *spin)
{
    uint64_t spin_until = 0;
    for (int served = 0; served < STOPS_PER_TURN;) {
        struct stop stop;
        if (stop_peek(0, &stop)) {
            dispatch_stop(controller, &stop);
            served++;
            spin_until = spin && stop.kind == STOP_SIGNAL ? spin_deadline(spin) : 0;
        } else if (clock_now_ns() >= spin_until) {
            return false;
        } else {
            sched_yield();
        }
    }
    return true;
}

static void keep_schedule(struct controller *controller, struct schedule *schedule)
{
    uint64_t now = clock_now_ns(), period = controller->options->timer_period_ns;
    if (schedule->pausing.next_try_ns && now >= schedule->pausing.next_try_ns)
        pausing_enforce(&schedule->pausing, controller);
    if (now >= schedule->tick_ns) {
        audit(controller, schedule);
        /* Counts lose nothing by waiting in their slabs, and Ctrl-Z may last for hours. */
        if (!outbox_is_backed_up(controller))
            tick(controller);
        pausing_enforce(&schedule->pausing, controller);
        VEC_EACH (space, &controller->spaces)
            shortcuts_make(*space);
        VEC_EACH (binary, &controller->binaries)
            if ((*binary)->image)
                image_release_pages((*binary)->image);
        schedule->tick_ns = now + (controller->options->tick_ns ? controller->options->tick_ns : TICK_NS);
    }
    if (controller->options->max_overhead_percent > 0 && now >= schedule->budget_ns) {
        VEC_EACH (space, &controller->spaces)
            budget_enforce(*space);
        schedule->budget_ns = now + BUDGET_NS;
    }
    if (controller->options->selection->probes.count && now >= schedule->hits_ns) {
        hits_report_all(controller);
        schedule->hits_ns = now + HITS_NS;
    }
    if (period && now >= schedule->sample_ns) {
        if (controller->options->timer_waits)
            glimpse_all(controller);
        if (controller->options->timer_samples)
            timer_interrupt_running(controller);
        uint64_t least = (clock_now_ns() - now) * TIMER_DUTY;
        schedule->sample_ns = now + (period > least ? period : least);
    }
}

static void read_signals(struct controller *controller, int signals)
{
    struct signalfd_siginfo info;
    while (read(signals, &info, sizeof info) == sizeof info)
        controller->stop_ordered |= info.ssi_signo != SIGCHLD;
}

/* The front process's death is an order to stop. */
static void obey(struct controller *controller, struct pausing *pausing)
{
    struct order order;
    if (outbox_read_order(controller, &order) && (order.type == ORDER_PAUSE || order.type == ORDER_RESUME))
        pausing_order(pausing, controller, &order);
    else
        controller->stop_ordered = true;
}

/* Returns whether an order has come. */
static bool sleep_until_needed(struct controller *controller, const struct schedule *schedule, bool is_busy)
{
    uint64_t now = clock_now_ns(), until = schedule->tick_ns;
    if (controller->options->timer_period_ns && schedule->sample_ns < until)
        until = schedule->sample_ns;
    if (schedule->hits_ns && schedule->hits_ns < until)
        until = schedule->hits_ns;
    if (schedule->budget_ns && schedule->budget_ns < until)
        until = schedule->budget_ns;
    if (schedule->pausing.next_try_ns && schedule->pausing.next_try_ns < until)
        until = schedule->pausing.next_try_ns;
    uint64_t wait = is_busy || until < now ? 0 : until - now;
    struct pollfd fds[] = {
        {.fd = schedule->signals, .events = POLLIN},
        {.fd = controller->socket, .events = outbox_flush(controller) ? POLLIN | POLLOUT : POLLIN}};
    ppoll(fds, COUNT_OF(fds), &(struct timespec){.tv_nsec = (long)wait}, NULL);
    if (fds[0].revents)
        read_signals(controller, schedule->signals);
    return fds[1].revents & ~POLLOUT;
}

static void run(struct controller *controller, int signals)
{
    uint64_t first_tick_ns = controller->options->tick_ns ? controller->options->tick_ns : FIRST_TICK_NS;
    struct schedule schedule = {.signals = signals, .tick_ns = clock_now_ns() + first_tick_ns};
    while (!controller->stop_ordered) {
        bool is_busy = serve_stops(controller, &schedule.spin);
        dispatch_idle(controller);
        family_adopt_orphans(controller);
        keep_schedule(controller, &schedule);
        if (sleep_until_needed(controller, &schedule, is_busy))
            obey(controller, &schedule.pausing);
    }
    VEC_FREE(&schedule.pausing.pauses);
}

static bool has_edits_anywhere(const struct controller *controller)
{
    VEC_EACH (space, &controller->spaces)
        if (journal_has_edits(&(*space)->journal))
            return true;
    return false;
}

/* A thread that is stuck in the kernel is waited for as long as its process has an int3 of ours. */
static void leave_all(struct controller *controller)
{
    controller->closing = true;
    VEC_EACH (space, &controller->spaces)
        space_set_goal(*space, GOAL_LEAVE);
    uint64_t deadline = clock_now_ns() + (controller->opened ? 2 * STOP_PATIENCE_NS : NS_PER_SECOND);
    for (;;) {
        dispatch_idle(controller);
        family_adopt_orphans(controller);
        if ((!controller->threads.count && !controller->foundlings.count) ||
            (clock_now_ns() > deadline && !has_edits_anywhere(controller)))
            return;
        struct stop stop;
        if (stop_await(0, LEAVING_POLL_NS, &stop))
            serve_stops(controller, NULL);
        else if (errno == ECHILD)
            return;
    }
}

static struct error *start_attached(struct controller *controller, pid_t pid)
{
    TRY(choosing_check(controller));
    if (controller->options->counting != COUNTING_NONE)
        modules_prepare(controller, proc_live_thread(pid), true);
    struct thread *first = NULL;
    TRY(attach_and_park(controller, pid, &first));
    outbox_signal(controller, MESSAGE_PARKED);
    outbox_flush(controller);
    VEC_EACH (thread, &first->process->threads)
        family_announce(*thread, THREAD_FOUND, 0);
    struct space *space = space_of(first);
    space_arm(first, true);
    if (!outbox_await_go(controller)) {
        controller->stop_ordered = true;
        return NULL;
    }
    VEC_EACH (other, &controller->spaces)
        if (*other != space)
            space_set_goal(*other, GOAL_LEAVE);
    space_open_window(controller);
    if (space->goal == GOAL_PARK) {
        space->goal = GOAL_RUN;
        SPACE_EACH_THREAD (thread, space)
            thread_resume(*thread, 0);
    }
    return NULL;
}

/* While the front process gets ready. */
static void read_ahead(struct controller *controller)
{
    if (controller->options->expects_glibc)
        own_glibc_each(binary_read_ahead, controller);
    if (controller->options->expected_pid)
        modules_prepare(controller, proc_live_thread(controller->options->expected_pid), false);
}

static struct error *start(struct controller *controller)
{
    if (controller->options->counting != COUNTING_NONE)
        read_ahead(controller);
    pid_t pid = 0;
    if (recv(controller->socket, &pid, sizeof pid, MSG_WAITALL) != sizeof pid)
        return error_new("the recording was called off");
    if (!controller->options->launched)
        return start_attached(controller, pid);
    TRY(attach_before_exec(controller, pid));
    outbox_signal(controller, MESSAGE_PARKED);
    controller->stop_ordered = !outbox_await_go(controller);
    return NULL;
}

static void controller_free(struct controller *controller)
{
    while (controller->threads.count)
        family_remove(map_next(&controller->threads, NULL)->value.pointer);
    choosing_free(controller);
    VEC_EACH (binary, &controller->binaries)
        binary_free(*binary);
    VEC_FREE(&controller->binaries);
    VEC_FREE(&controller->spaces);
    VEC_FREE(&controller->foundlings);
    VEC_FREE(&controller->held);
    VEC_FREE(&controller->outbox);
    map_free(&controller->threads);
    map_free(&controller->notes);
    MAP_EACH (entry, &controller->replica_marks) {
        stub_free(entry->value.pointer);
        free(entry->value.pointer);
    }
    map_free(&controller->replica_marks);
}

void controller_run(const struct controller_options *options, int socket)
{
    static const int handled[] = {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(handled); i++)
        sigaddset(&set, handled[i]);
    sigprocmask(SIG_SETMASK, &set, NULL);
    AUTO_CLOSE int signals = signalfd(-1, &set, SFD_NONBLOCK);
    CLEANUP(controller_free) struct controller controller = {.options = options, .socket = socket};
    AUTO_ERROR struct error *error =
        signals < 0 ? error_errno("cannot wait for signals") : start(&controller);
    if (error)
        outbox_text(&controller, MESSAGE_FAILED, error->message);
    else
        run(&controller, signals);
    outbox_signal(&controller, MESSAGE_CLOSED);
    leave_all(&controller);
    timer_note_coverage(&controller);
    tick(&controller);
    choosing_review(&controller);
    if (!error)
        choosing_report(&controller);
    outbox_signal(&controller, MESSAGE_DONE);
    /* The front process reads the binaries through our descriptors, until it closes the socket. */
    outbox_await_close(&controller);
}

static bool has_leftovers(struct controller *controller, pid_t tid)
{
    struct space *space = space_create(controller, tid);
    bool found = undo_find_journal(space, tid) && undo_is_needed(space, tid);
    space_free(space);
    return found;
}

struct error *controller_repair(pid_t pid, bool *found)
{
    static const struct selection nothing = {0};
    static const struct controller_options options = {
        .counting = COUNTING_NONE, .selection = &nothing, .children = true};
    CLEANUP(controller_free)
    struct controller controller = {.options = &options, .socket = -1, .opened = true};
    if (!(*found = has_leftovers(&controller, proc_live_thread(pid))))
        return NULL;
    sigset_t child, before;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child, &before);
    struct thread *first = NULL;
    struct error *error = attach_and_park(&controller, pid, &first);
    leave_all(&controller);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return error;
}
