/* The front process's loop. Its one rule is that the target comes first: whatever goes wrong here, the
 * controller is told to leave, and a launched command runs on to its end. */
#include "tracer/recording.h"

#include "base/clock.h"
#include "base/map.h"
#include "tracer/children.h"
#include "tracer/gate.h"
#include "tracer/job.h"
#include "tracer/launch.h"
#include "tracer/link.h"
#include "tracer/output_name.h"
#include "tracer/refusal.h"
#include "tracer/repair.h"
#include "tracer/unmatched.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

/* A sample is stamped a moment before it is in its ring. */
#define SAMPLE_LAG_NS NS_PER_MS
#define STALE_NS NS_PER_SECOND
/* Left to itself, malloc comes to keep the large tables that the analysis of a binary has freed. */
#define MAPPED_BLOCK_BYTES (1 << 20)

struct recording {
    const struct recording_options *options;
    struct controller_options controller;
    struct recorder *recorder;
    struct store *store;
    struct link link;
    struct launch launch;
    struct job job;
    char *command;
    char *unmatched;   /* what the controller said of the condition */
    struct map traced; /* from a thread's serial to its pid */
    struct error *failure;
    uint64_t deadline_ns; /* or 0 */
    uint64_t settled_ns;  /* everything before this has been heard of, and not yet committed; or 0 */
    uint64_t tick_ns;
    uint64_t frame_start_ns;
    bool has_session, opened, stopping, done;
    bool is_void;   /* it is to leave no session */
    bool cut_short; /* the last moments are missing */
};

static void stop(struct recording *recording)
{
    if (recording->stopping)
        return;
    recording->stopping = true;
    if (recording->link.controller) {
        link_order(&recording->link, (struct order){.type = ORDER_STOP});
    } else {
        recorder_close_window(recording->recorder, clock_now_ns());
        recording->done = true;
    }
}

static void fail(struct recording *recording, struct error *error)
{
    if (!error)
        return;
    recording->is_void |= !recording->opened;
    if (recording->failure)
        error_free(error);
    else
        recording->failure = error;
    stop(recording);
}

static bool has_patterns(const struct recording_options *options)
{
    return selection_is_given(&options->selection) || selection_wants_details(&options->selection) ||
           options->recorder.filters.count || options->recorder.data_filters.count;
}

static struct error *check_patterns(const struct recording *recording, bool spare_modules)
{
    if (recording->unmatched)
        return error_new("%s", recording->unmatched);
    AUTO_FREE char *line = unmatched_find(recording->recorder, recording->options, spare_modules);
    return line ? error_new("%s", line) : NULL;
}

static void open_window(struct recording *recording, uint64_t time_ns)
{
    const struct recording_options *options = recording->options;
    recording->opened = true;
    recording->frame_start_ns = time_ns;
    recorder_open_window(recording->recorder, time_ns);
    if (options->duration_ns)
        recording->deadline_ns = time_ns + options->duration_ns;
    if (!recording->link.controller)
        recorder_set_deadline(recording->recorder, recording->deadline_ns);
    if (!options->command)
        options->armed(recording->job.target, recording->command);
}

static struct error *release(struct recording *recording)
{
    if (recording->link.controller || !recorder_has_variables(recording->recorder))
        return launch_release(&recording->launch);
    TRY(gate_release_and_hold(&recording->launch));
    struct error *error = recorder_start_watching(recording->recorder);
    if (error)
        kill(recording->job.target, SIGKILL);
    gate_open(recording->job.target);
    return error;
}

/* The target is stopped, or has yet to exec. */
static void start_sampling(struct recording *recording)
{
    fail(recording, recorder_start_sampling(recording->recorder));
    if (recording->stopping)
        return;
    if (recording->link.controller)
        link_order(&recording->link, (struct order){.type = ORDER_GO});
    else
        open_window(recording, clock_now_ns());
    struct error *error = recording->options->command ? release(recording) : NULL;
    recording->is_void |= error != NULL;
    fail(recording, error);
    /* A pattern must not match what the command may never load. */
    if (recording->launch.expects_glibc && !recording->stopping && !has_patterns(recording->options))
        recorder_expect_glibc(recording->recorder);
}

/* None of the command's own code has run, and a recording of it would hold nothing that was asked for. */
static void on_loaded(struct recording *recording, bool is_complete)
{
    struct error *error = is_complete ? check_patterns(recording, false) : NULL;
    if (!error)
        error = recorder_start_watching(recording->recorder);
    if (error) {
        kill(recording->job.target, SIGKILL);
        recording->is_void = true;
        fail(recording, error);
    } else if (!recording->stopping) {
        link_order(&recording->link, (struct order){.type = ORDER_GO});
    }
}

static void note_traced(struct recording *recording, const struct message *message)
{
    const struct message_thread *thread = (const void *)message;
    if (message->type == MESSAGE_THREAD && thread->tid)
        map_put(&recording->traced, thread->serial)->number = (uint64_t)thread->pid;
    if (message->type == MESSAGE_THREAD_EXIT)
        map_remove(&recording->traced, ((const struct message_thread_exit *)message)->serial);
}

static void on_message(struct recording *recording, const struct message *message)
{
    switch (message->type) {
    case MESSAGE_PARKED:
        start_sampling(recording);
        break;
    case MESSAGE_ARMED:
        open_window(recording, message->time_ns);
        break;
    case MESSAGE_LOADED:
    case MESSAGE_LOADING:
        on_loaded(recording, message->type == MESSAGE_LOADED);
        break;
    case MESSAGE_TICK:
        recording->settled_ns = message->time_ns;
        break;
    case MESSAGE_CLOSED:
        recording->stopping = true;
        recorder_close_window(recording->recorder, message->time_ns);
        break;
    case MESSAGE_DONE:
        recording->done = true;
        break;
    case MESSAGE_UNMATCHED:
        free(recording->unmatched);
        recording->unmatched = text_copy(((const struct message_text *)message)->text);
        break;
    case MESSAGE_FAILED:
        fail(recording, error_new("%s", ((const struct message_text *)message)->text));
        break;
    default:
        note_traced(recording, message);
        recorder_accept(recording->recorder, message);
    }
}

static void on_controller_death(struct recording *recording)
{
    AUTO_VEC pid_vec pids = {0};
    AUTO_VEC pid_vec repaired = {0};
    VEC_PUSH(&pids, recording->job.target);
    MAP_EACH (entry, &recording->traced)
        if ((pid_t)entry->value.number != pids.items[pids.count - 1] &&
            (pid_t)entry->value.number != pids.items[0])
            VEC_PUSH(&pids, (pid_t)entry->value.number);
    link_close(&recording->link);
    AUTO_ERROR struct error *error = repair_family(&pids, &repaired);
    recording->cut_short = recording->stopping = recording->done = true;
    fail(recording,
         error
             ? error_new("the controller was killed, and cleaning up failed: %s", error->message)
             : error_new("the controller was killed; the program is back as it was, and runs on unrecorded"));
}

static void hear_controller(struct recording *recording)
{
    bool is_alive = link_receive(&recording->link);
    for (const struct message *message; (message = link_next(&recording->link));)
        on_message(recording, message);
    if (!is_alive && !recording->done)
        on_controller_death(recording);
}

/* Ticks that come late, as after Ctrl-Z, all go into one frame. None is made just before the last. */
static bool is_frame_due(const struct recording *recording, uint64_t time_ns, uint64_t heard_ns)
{
    const struct recording_options *options = recording->options;
    uint64_t rounded_ns = time_ns + recording->tick_ns / 2;
    return options->recorder.feed && rounded_ns >= recording->frame_start_ns + options->frame_ns &&
           heard_ns - time_ns < STALE_NS &&
           (!recording->deadline_ns || rounded_ns < recording->deadline_ns) &&
           feed_has_room(options->recorder.feed);
}

static void commit(struct recording *recording)
{
    uint64_t time_ns = recording->settled_ns;
    recording->settled_ns = 0;
    if (!time_ns || !recording->opened || recording->stopping)
        return;
    bool publishes = is_frame_due(recording, time_ns, clock_now_ns());
    struct error *error = recorder_commit(recording->recorder, time_ns);
    if (publishes) {
        recorder_publish(recording->recorder);
        recording->frame_start_ns = time_ns;
    }
    struct recorder_totals totals = recorder_totals(recording->recorder);
    if (recording->options->committed)
        recording->options->committed(&totals);
    recording->cut_short |= error != NULL;
    fail(recording, error_wrap(error, "the recording stops here, and the program runs on as it was"));
}

static void grant_wishes(struct recording *recording)
{
    for (uint32_t wish; feed_take_wish(recording->options->recorder.feed, &wish);) {
        AUTO_VEC order_vec orders = {0};
        if (wish == FEED_QUIT)
            stop(recording);
        else if (!recording->stopping)
            recorder_toggle(recording->recorder, wish, &orders);
        VEC_EACH (order, &orders)
            link_order(&recording->link, *order);
    }
}

static void wait_for_news(struct recording *recording, uint64_t until_ns)
{
    uint64_t now = clock_now_ns();
    if (recording->deadline_ns && !recording->stopping && recording->deadline_ns < until_ns)
        until_ns = recording->deadline_ns;
    uint64_t wait_ns = until_ns > now ? until_ns - now : 0;
    const struct feed *feed = recording->opened ? recording->options->recorder.feed : NULL;
    struct pollfd fds[] = {{.fd = recording->link.socket, .events = POLLIN},
                           {.fd = recorder_poll_fd(recording->recorder), .events = POLLIN},
                           {.fd = recording->job.signals, .events = POLLIN},
                           {.fd = recording->job.has_ended ? -1 : recording->job.exit_fd, .events = POLLIN},
                           {.fd = feed ? feed_wish_fd(feed) : -1, .events = POLLIN}};
    ppoll(fds, COUNT_OF(fds), &(struct timespec){.tv_nsec = (long)wait_ns}, NULL);
    if (fds[1].revents)
        recorder_drain(recording->recorder);
    if (fds[0].revents)
        hear_controller(recording);
    if (fds[4].revents)
        grant_wishes(recording);
}

static void run(struct recording *recording)
{
    if (recording->link.controller)
        link_send_target(&recording->link, recording->job.target);
    else
        start_sampling(recording);
    for (uint64_t own_tick_ns = clock_now_ns() + recording->tick_ns; !recording->done;) {
        wait_for_news(recording, own_tick_ns);
        job_update(&recording->job);
        uint64_t now = clock_now_ns();
        if (recording->job.has_ended || recording->job.interrupted ||
            (recording->deadline_ns && now >= recording->deadline_ns))
            stop(recording);
        if (now >= own_tick_ns) {
            own_tick_ns = now + recording->tick_ns;
            if (!recording->link.controller)
                recording->settled_ns = now - SAMPLE_LAG_NS;
        }
        commit(recording);
    }
}

static struct error *start_controller(struct recording *recording, pid_t pid)
{
    const struct recording_options *options = recording->options;
    enum session_off_cpu off_cpu = recorder_off_cpu(recording->recorder);
    recording->controller = (struct controller_options){
        .counting = options->recorder.counting,
        .selection = &options->selection,
        .edges = options->recorder.edges,
        .first_hit = options->recorder.first_hit,
        .max_overhead_percent = options->recorder.max_overhead_percent,
        .children = options->recorder.children,
        .is_live = options->recorder.feed != NULL,
        .tick_ns = options->recorder.feed ? recording->tick_ns : 0,
        .launched = options->command != NULL,
        .expected_pid = pid,
        .expects_glibc = recording->launch.expects_glibc,
        .confirm_loaded = has_patterns(options),
        .hold_loaded = options->command && recorder_has_variables(recording->recorder),
        .timer_period_ns = recorder_timer_period_ns(recording->recorder),
        .timer_samples = recorder_sampling(recording->recorder) == SAMPLING_TIMER,
        .timer_waits = off_cpu == OFF_CPU_TIMER,
        .timer_stacks = options->recorder.stacks != STACKS_NONE,
    };
    if (recording->controller.hold_loaded && recording->controller.timer_period_ns &&
        options->recorder.counting == COUNTING_NONE)
        return error_new(
            "without root, --off-cpu with --no-count cannot aim a breakpoint in a command that it "
            "starts; leave out one of them, or attach with -p");
    /* perf sees a wait only if it sees its beginning. After the stop at attach, every wait begins anew. */
    bool must_stop = off_cpu == OFF_CPU_PERF && !options->command;
    return options->recorder.counting != COUNTING_NONE || recording->controller.timer_period_ns || must_stop
               ? link_start(&recording->controller, &recording->link)
               : NULL;
}

/* The other end of a pipe must see it close when the command closes it. */
static void leave_streams_to_command(void)
{
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
}

/* The controller and the command are forked before the database is opened or any signal is blocked. */
static struct error *start_processes(struct recording *recording)
{
    const struct recording_options *options = recording->options;
    pid_t pid = options->pid;
    if (options->command)
        TRY(launch_prepare(options->command, &recording->launch));
    else if (pid)
        TRY(refusal_check(&pid, options->recorder.counting != COUNTING_NONE || options->recorder.off_cpu));
    TRY(recorder_create(&options->recorder, &recording->recorder));
    bool ignored_children = signal(SIGCHLD, SIG_DFL) == SIG_IGN;
    TRY(start_controller(recording, pid));
    if (options->command) {
        TRY(launch_fork(&recording->launch, recording->link.controller, ignored_children));
        pid = recording->launch.pid;
        leave_streams_to_command();
    }
    recording->command = options->command ? command_quote(options->command)
                         : pid            ? proc_command(proc_live_thread(pid))
                                          : text_copy("[all processes]");
    return job_begin(&recording->job, pid, options->command != NULL);
}

/* Or a mistyped name would be heard of only when the recording is over. */
static void warn_of_absent_module(const struct recording *recording)
{
    AUTO_FREE char *line = unmatched_find(recording->recorder, recording->options, false);
    if (!line || recording->options->recorder.feed)
        return;
    AUTO_FREE char *warning = text_format("so far, %s", line);
    recording->options->recorder.notify(warning);
}

static struct error *begin_session(struct recording *recording, struct recording_result *result)
{
    const struct recording_options *options = recording->options;
    if (options->started)
        options->started(recording->job.target);
    recorder_read_ahead(recording->recorder);
    if (options->output) {
        pid_t named = options->crew ? options->crew->items[0] : recording->job.target;
        TRY(output_name_expand(options->output, named ? named : getpid(), &result->path));
        TRY(store_open(result->path, STORE_CREATE, &recording->store));
    }
    TRY(recorder_begin(recording->recorder, recording->store, recording->job.target, recording->command,
                       options->pid != 0, recording->link.controller));
    recording->has_session = true;
    if (recording->launch.interpreter && !options->recorder.system_wide) {
        AUTO_FREE char *line = text_format(
            "%s is a script, so the functions are those of its interpreter, %s, and of what that runs",
            options->command[0], recording->launch.interpreter);
        options->recorder.notify(line);
    }
    if (!options->pid)
        return NULL;
    TRY(check_patterns(recording, true));
    warn_of_absent_module(recording);
    AUTO_FREE char *left_out =
        options->recorder.children ? children_left_out(recording->job.target, options->crew) : NULL;
    if (left_out)
        recorder_note(recording->recorder, left_out);
    return NULL;
}

static struct error *end_session(struct recording *recording, struct recording_result *result)
{
    if (recording->is_void || !recording->opened)
        return recorder_discard(recording->recorder);
    const struct recording_options *options = recording->options;
    if (!options->recorder.system_wide)
        result->unmatched = recording->unmatched ? TAKE(recording->unmatched)
                                                 : unmatched_find(recording->recorder, options, false);
    const struct job *job = &recording->job;
    struct session_end end = {.interrupted = recording->cut_short,
                              .has_exit_code = job->launched && job->has_ended,
                              .exit_code = job->status};
    if (options->finishing && (!job->launched || job->has_ended))
        options->finishing();
    TRY(recorder_finish(recording->recorder, &end, &result->totals));
    if (options->recorder.feed && !recording->cut_short)
        recorder_publish(recording->recorder);
    result->stored = recording->store != NULL;
    if (options->recorder.system_wide)
        result->unmatched = unmatched_find_in_system(recording->recorder, options, &result->totals);
    return NULL;
}

/* So that a frame is a whole number of ticks. */
static uint64_t choose_tick_ns(const struct recording_options *options)
{
    return options->recorder.feed ? options->frame_ns / ((options->frame_ns + TICK_NS - 1) / TICK_NS)
                                  : TICK_NS;
}

struct error *recording_run(const struct recording_options *options, struct recording_result *result)
{
    struct recording recording = {
        .options = options, .link.socket = -1, .launch.channel = -1, .job = {.signals = -1, .exit_fd = -1}};
    recording.tick_ns = choose_tick_ns(options);
    mallopt(M_MMAP_THRESHOLD, MAPPED_BLOCK_BYTES);
    recording.failure = start_processes(&recording);
    if (!recording.failure)
        recording.failure = begin_session(&recording, result);
    if (!recording.failure)
        run(&recording);
    recording.stopping = true;
    if (recording.has_session)
        fail(&recording, end_session(&recording, result));
    link_close(&recording.link);
    launch_free(&recording.launch);
    recorder_free(recording.recorder);
    store_cleanup(&recording.store);
    job_await(&recording.job);
    result->was_interrupted = recording.job.interrupted;
    result->has_target_ended = recording.job.has_ended;
    result->status = recording.job.status;
    result->killed_by = recording.job.killed_by;
    job_free(&recording.job);
    map_free(&recording.traced);
    free(recording.command);
    free(recording.unmatched);
    return recording.failure;
}
