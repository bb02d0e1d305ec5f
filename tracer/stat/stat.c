/* Nothing is written into the target, and it is not traced, but for a moment at its start if a breakpoint has
 * to be aimed. One run is one start of the command, or one stretch of -d. */
#include "tracer/stat/stat.h"

#include "base/clock.h"
#include "base/proc.h"
#include "pmu/breakpoint.h"
#include "pmu/meter.h"
#include "pmu/passes.h"
#include "pmu/power.h"
#include "tracer/children.h"
#include "tracer/gate.h"
#include "tracer/job.h"
#include "tracer/output_name.h"
#include "tracer/refusal.h"
#include "tracer/stat/choice.h"
#include "tracer/stat/totals.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

/* Rare, as waking up is itself a thing that -a and --power see. */
#define HEARTBEAT_NS NS_PER_SECOND

struct round {
    uint32_t passes;
    uint64_t elapsed_ns;
};

struct counting {
    const struct stat_options *options;
    struct stat_choice choice;
    struct passes passes;
    total_vec totals;
    char *path, *command;
    struct store *store;
    struct writer *writer;
    struct launch launch;
    struct job job;
    pid_t pid; /* of the target, or 0 */
    bool ignored_children;
    uint32_t runs;
    struct round round;
    uint64_t counted_ns; /* in the runs that are over */
    uint64_t beat_ns;    /* when the next heartbeat is due */
    int status;
    bool is_cut_short; /* no further run is to start */
};

struct run {
    struct counting *counting;
    struct meter *meter;
    struct power *power;
    struct rusage before;
    uint64_t start_ns, elapsed_ns;
};

/* What the first run changes in this process, and a later run's command must not inherit. */
static struct {
    sigset_t mask;
    struct sigaction on_pipe, on_file_size;
    struct rlimit descriptors;
} original;

static void restore_original(void)
{
    setrlimit(RLIMIT_NOFILE, &original.descriptors);
    sigaction(SIGPIPE, &original.on_pipe, NULL);
    sigaction(SIGXFSZ, &original.on_file_size, NULL);
    sigprocmask(SIG_SETMASK, &original.mask, NULL);
}

static void keep_original_for_children(void)
{
    getrlimit(RLIMIT_NOFILE, &original.descriptors);
    sigaction(SIGPIPE, NULL, &original.on_pipe);
    sigaction(SIGXFSZ, NULL, &original.on_file_size);
    sigprocmask(SIG_SETMASK, NULL, &original.mask);
    pthread_atfork(NULL, NULL, restore_original);
}

static struct error *begin_session(struct counting *counting)
{
    const struct stat_options *options = counting->options;
    if (options->command)
        counting->command = command_quote(options->command);
    else
        counting->command =
            counting->pid ? proc_command(proc_live_thread(counting->pid)) : text_copy("(the whole machine)");
    TRY(output_name_expand(options->output, counting->job.target, &counting->path));
    TRY(store_open(counting->path, STORE_CREATE, &counting->store));
    const struct session_row session = {.label = options->label,
                                        .command = counting->command,
                                        .pid = counting->pid,
                                        .attached = options->pid != 0,
                                        .system_wide = options->system_wide,
                                        .is_stat = true};
    TRY(writer_begin(counting->store, &session, &counting->writer));
    VEC_EACH (note, &counting->choice.notes)
        writer_add_note(counting->writer, *note);
    bool is_attached = counting->options->pid && counting->options->children;
    AUTO_FREE char *left_out = is_attached ? children_left_out(counting->pid, NULL) : NULL;
    if (left_out)
        writer_add_note(counting->writer, left_out);
    VEC_EACH (event, &counting->choice.events)
        totals_name(&counting->totals, event->name, event->unit);
    return NULL;
}

static struct error *find_target(struct counting *counting)
{
    if (counting->options->command) {
        job_free(&counting->job);
        counting->job = (struct job){.signals = -1, .exit_fd = -1};
        cleanup_close(&counting->launch.channel);
        counting->launch.channel = -1;
        TRY(launch_fork(&counting->launch, 0, counting->ignored_children));
        counting->pid = counting->launch.pid;
        TRY(job_begin(&counting->job, counting->pid, true));
    } else if (!counting->runs) {
        TRY(job_begin(&counting->job, counting->pid ? counting->pid : getpid(), false));
    }
    return counting->writer ? NULL : begin_session(counting);
}

/* Waiting for us has cost the command some switches, which are not its own. */
static struct rusage usage_so_far(const struct counting *counting)
{
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    AUTO_FREE char *status = counting->choice.switches ? proc_read(counting->pid, "status", NULL) : NULL;
    usage.ru_nvcsw += (long)proc_status_number(status, "voluntary_ctxt_switches", 10, 0);
    usage.ru_nivcsw += (long)proc_status_number(status, "nonvoluntary_ctxt_switches", 10, 0);
    return usage;
}

static struct error *open_meter(struct run *run, bool at_exec)
{
    struct counting *counting = run->counting;
    const struct stat_options *options = counting->options;
    TRY(events_resolve(&counting->passes.picked, counting->pid));
    const struct meter_target target = {
        .pid = options->system_wide ? 0 : counting->pid, .at_exec = at_exec, .children = options->children};
    TRY(meter_open(&counting->passes.picked, target, &run->meter));
    if (meter_may_miss_threads(run->meter))
        writer_add_warning(counting->writer,
                           "threads kept starting while the events were opened, and some of "
                           "those may not have been counted");
    if (options->power && counting->passes.is_first)
        run->power = power_begin(counting->choice.has_energy_events);
    run->before = usage_so_far(counting);
    run->start_ns = clock_now_ns();
    meter_start(run->meter);
    return NULL;
}

/* Every pass starts at the same point, also one that has no breakpoint. */
static struct error *start(struct run *run)
{
    struct counting *counting = run->counting;
    const struct stat_options *options = counting->options;
    if (!options->command) {
        TRY(open_meter(run, false));
        if (!counting->runs)
            options->armed(counting->pid, counting->command);
        return NULL;
    }
    if (!events_have_variables(&counting->choice.events)) {
        TRY(open_meter(run, true));
        return launch_release(&counting->launch);
    }
    TRY(gate_release_and_hold(&counting->launch));
    struct error *error = open_meter(run, false);
    if (error)
        kill(counting->pid, SIGKILL);
    gate_open(counting->pid);
    return error;
}

static void wait_until(struct counting *counting, uint64_t until_ns)
{
    uint64_t now = clock_now_ns(), wait_ns = until_ns > now ? until_ns - now : 0;
    struct pollfd fds[] = {{.fd = counting->job.signals, .events = POLLIN},
                           {.fd = counting->job.exit_fd, .events = POLLIN}};
    ppoll(fds, COUNT_OF(fds),
          &(struct timespec){(time_t)(wait_ns / NS_PER_SECOND), (long)(wait_ns % NS_PER_SECOND)}, NULL);
    /* The command may take such a signal calmly, and it still means that no other run is wanted. */
    counting->is_cut_short |= job_is_told_to_end();
    job_update(&counting->job);
}

static struct error *beat(struct counting *counting, uint64_t in_this_run_ns)
{
    counting->beat_ns = clock_now_ns() + HEARTBEAT_NS;
    return writer_commit(counting->writer,
                         &(struct session_progress){.duration_ns = counting->counted_ns + in_this_run_ns});
}

static struct error *wait_for_end(struct run *run)
{
    struct counting *counting = run->counting;
    uint64_t duration_ns = counting->options->duration_ns;
    uint64_t deadline_ns = duration_ns ? run->start_ns + duration_ns : UINT64_MAX;
    for (;;) {
        wait_until(counting, counting->beat_ns < deadline_ns ? counting->beat_ns : deadline_ns);
        uint64_t now = clock_now_ns();
        if (counting->job.has_ended || counting->job.interrupted || now >= deadline_ns)
            return NULL;
        if (now < counting->beat_ns)
            continue;
        if (run->power)
            power_look(run->power);
        TRY(beat(counting, now - run->start_ns));
    }
}

static void add_figure(void *context, const char *name, const char *unit, double value)
{
    struct run *run = context;
    totals_add_figure(&run->counting->totals, name, unit, value, run->elapsed_ns);
}

static double ns_between(struct timeval before, struct timeval after)
{
    return (double)(after.tv_sec - before.tv_sec) * NS_PER_SECOND +
           (double)(after.tv_usec - before.tv_usec) * NS_PER_US;
}

/* The command has just been reaped. */
static void add_usage(struct run *run)
{
    const struct counting *counting = run->counting;
    const struct stat_options *options = counting->options;
    struct rusage after;
    getrusage(RUSAGE_CHILDREN, &after);
    if (counting->choice.switches)
        add_figure(run, counting->choice.switches, NULL,
                   (double)(after.ru_nvcsw + after.ru_nivcsw - run->before.ru_nvcsw - run->before.ru_nivcsw));
    if (options->events.count || options->system_wide || !options->children)
        return;
    add_figure(run, "user_time", "ns", ns_between(run->before.ru_utime, after.ru_utime));
    add_figure(run, COUNTER_SYSTEM_TIME, "ns", ns_between(run->before.ru_stime, after.ru_stime));
}

/* One figure for all the passes of a round. */
static void add_duration(struct run *run)
{
    struct counting *counting = run->counting;
    if (counting->passes.is_first)
        counting->round = (struct round){0};
    counting->round.passes++;
    counting->round.elapsed_ns += run->elapsed_ns;
    if (passes_all_done(&counting->passes) || counting->is_cut_short)
        add_figure(run, "duration_time", "ns", (double)counting->round.elapsed_ns / counting->round.passes);
}

static void collect(struct run *run)
{
    struct counting *counting = run->counting;
    struct passes *passes = &counting->passes;
    meter_stop(run->meter);
    run->elapsed_ns = clock_now_ns() - run->start_ns;
    if (run->power)
        power_end(TAKE(run->power), add_figure, run);
    AUTO_FREE struct tally *tallies = alloc_zeroed(passes->picked.count + 1, sizeof *tallies);
    for (size_t i = 0; i < passes->picked.count; i++)
        tallies[i] = meter_read(run->meter, i);
    passes_judge(passes, tallies);
    for (size_t i = 0; i < passes->picked.count; i++)
        if (passes_accepted(passes, i))
            totals_add_event(&counting->totals, &passes->picked.items[i], tallies[i]);
    counting->runs++;
    counting->counted_ns += run->elapsed_ns;
    counting->is_cut_short |= counting->job.killed_by || counting->job.interrupted ||
                              (counting->job.has_ended && !counting->job.launched);
}

static void reap(struct counting *counting)
{
    job_await(&counting->job);
    counting->job.launched = false;
    if (!counting->status)
        counting->status = counting->job.status;
}

static void run_free(struct run *run)
{
    meter_free(run->meter);
    if (run->power)
        power_end(run->power, NULL, NULL);
}

static struct error *run_once(struct counting *counting)
{
    const struct stat_options *options = counting->options;
    CLEANUP(run_free) struct run run = {.counting = counting};
    TRY(find_target(counting));
    TRY(start(&run));
    TRY(wait_for_end(&run));
    collect(&run);
    if (counting->job.launched && counting->job.has_ended) {
        reap(counting);
        if (counting->passes.is_first)
            add_usage(&run);
    }
    if (options->repeats > 1 || options->passes)
        add_duration(&run);
    return clock_now_ns() >= counting->beat_ns ? beat(counting, 0) : NULL;
}

/* With -d the last run's command may still be there. */
static struct error *await_command(struct counting *counting)
{
    while (counting->job.launched && !counting->job.has_ended) {
        wait_until(counting, counting->beat_ns);
        if (clock_now_ns() >= counting->beat_ns)
            TRY(beat(counting, 0));
    }
    reap(counting);
    return NULL;
}

static void note_outcome(struct counting *counting, uint32_t rounds)
{
    const struct stat_options *options = counting->options;
    AUTO_FREE char *line = NULL;
    if (rounds < options->repeats && !passes_all_done(&counting->passes))
        line = text_format("ended early, after %u of the passes", counting->runs);
    else if (rounds < options->repeats)
        line = text_format("ended early, after %u of %u runs", rounds, options->repeats);
    else if (counting->runs > rounds)
        line = text_format("the events were counted in %u passes", counting->round.passes);
    if (line)
        writer_add_note(counting->writer, line);
}

static struct error *run_all(struct counting *counting)
{
    uint32_t rounds = 0;
    while (rounds < counting->options->repeats) {
        TRY(await_command(counting));
        if (counting->is_cut_short || (counting->runs && job_is_told_to_end()))
            break;
        passes_pick(&counting->passes);
        TRY(run_once(counting));
        rounds += passes_all_done(&counting->passes);
    }
    note_outcome(counting, rounds);
    return NULL;
}

static struct error *end_session(struct counting *counting, bool has_failed)
{
    const struct stat_options *options = counting->options;
    if (!counting->runs)
        return writer_discard(counting->writer);
    totals_store(&counting->totals, counting->writer);
    const struct session_end end = {.interrupted = has_failed,
                                    .has_exit_code = options->command && counting->job.has_ended,
                                    .exit_code = counting->status};
    TRY(writer_finish(counting->writer, &(struct session_progress){.duration_ns = counting->counted_ns}, &end,
                      options->waiting));
    return options->stored(options->context, counting->path, writer_session_id(counting->writer));
}

static struct error *prepare(struct counting *counting)
{
    const struct stat_options *options = counting->options;
    if (options->command)
        TRY(launch_prepare(options->command, &counting->launch));
    else if (options->pid)
        TRY(refusal_check(&counting->pid, false));
    TRY(stat_choose(options, &counting->choice));
    counting->passes = passes_begin(&counting->choice.events, options->passes);
    counting->ignored_children = signal(SIGCHLD, SIG_DFL) == SIG_IGN;
    counting->beat_ns = clock_now_ns() + HEARTBEAT_NS;
    keep_original_for_children();
    return NULL;
}

struct error *stat_run(const struct stat_options *options, int *status)
{
    struct counting counting = {
        .options = options, .pid = options->pid, .launch.channel = -1, .job = {.signals = -1, .exit_fd = -1}};
    struct error *failure = prepare(&counting);
    if (!failure)
        failure = run_all(&counting);
    AUTO_ERROR struct error *later = counting.writer ? end_session(&counting, failure != NULL) : NULL;
    if (counting.writer)
        writer_free(counting.writer);
    store_cleanup(&counting.store);
    launch_free(&counting.launch);
    passes_free(&counting.passes);
    stat_choice_free(&counting.choice);
    reap(&counting);
    *status = counting.status;
    job_free(&counting.job);
    totals_free(&counting.totals);
    free(counting.path);
    free(counting.command);
    return failure ? failure : TAKE(later);
}
