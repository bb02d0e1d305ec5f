/* News comes in at any time and only joins the timeline. All the work is done at a commit, when the
 * controller has vouched that nothing earlier is still on its way, and when no target is waiting for us. */
#include "tracer/recorder.h"

#include "base/clock.h"
#include "pmu/breakpoint.h"
#include "pmu/sampler.h"
#include "tracer/front/data.h"
#include "tracer/front/demands.h"
#include "tracer/front/gaps.h"
#include "tracer/front/machine.h"
#include "tracer/front/match.h"
#include "tracer/front/metering.h"
#include "tracer/front/opening.h"
#include "tracer/front/sifter.h"
#include "tracer/own_glibc.h"

#include <math.h>

/* For the rows of functions that nothing has referred to. A launched command may be waiting for our answer.
 */
#define ROW_TIME_PER_COMMIT_NS (50 * NS_PER_MS)
#define CODE_TIME_PER_COMMIT_NS (30 * NS_PER_MS)
/* One sample can take a second, if a large binary has to be read for it. */
#define DRAIN_PERIOD_NS (10 * NS_PER_MS)
#define GLIMPSE_PERIOD_NS NS_PER_MS

struct recorder {
    const struct recorder_options *options;
    struct choice choice;
    struct sampler *sampler; /* NULL unless perf events are used */
    struct metering metering;
    struct sifter sifter;
    enum session_off_cpu off_cpu;
    struct timeline timeline;
    struct replay replay;
    pid_t controller;
    uint64_t deadline_ns; /* or 0 */
    uint64_t drained_ns;
    struct session_progress progress; /* at the last commit */
    bool attached, has_store;
};

static void notify(const struct recorder *recorder, const char *line)
{
    if (recorder->options->feed)
        feed_put_note(recorder->options->feed, line);
    else if (recorder->options->notify)
        recorder->options->notify(line);
}

static struct error *create_sampler(struct recorder *recorder)
{
    static const enum stack_method methods[] = {[STACKS_NONE] = STACK_METHOD_NONE,
                                                [STACKS_DWARF] = STACK_METHOD_COPY,
                                                [STACKS_FP] = STACK_METHOD_CHAIN};
    TRY(demands_make_sieve(recorder->options, &recorder->sifter.sieve));
    const struct sampler_options options = {.stacks = methods[recorder->options->stacks],
                                            .waits = recorder->off_cpu == OFF_CPU_PERF,
                                            .no_children = !recorder->options->children,
                                            .data_mappings =
                                                data_filter_concerns(&recorder->options->data_filters, NULL),
                                            .is_crowded = recorder->options->system_wide,
                                            .sieve = recorder->sifter.sieve,
                                            .pumped = true};
    return sampler_create(&recorder->choice, options, &recorder->sampler);
}

static struct error *choose_sampler(struct recorder *recorder)
{
    const struct recorder_options *options = recorder->options;
    TRY(demands_choose(options, &recorder->choice));
    if (options->off_cpu)
        recorder->off_cpu =
            !recorder->choice.use_timer && sampler_can_see_waits() ? OFF_CPU_PERF : OFF_CPU_TIMER;
    if (!recorder->choice.use_timer)
        TRY(create_sampler(recorder));
    if (recorder->choice.notice)
        notify(recorder, recorder->choice.notice);
    return NULL;
}

struct error *recorder_create(const struct recorder_options *options, struct recorder **recorder)
{
    struct recorder *made = NEW(struct recorder);
    made->options = options;
    made->sifter.catalog = &made->replay.catalog;
    made->metering.choice = &made->choice;
    replay_init(&made->replay, options->children, options->sample ? options->stacks : STACKS_NONE);
    made->replay.live.feed = options->feed;
    made->replay.hooked.hooks = options->hooks;
    struct error *error = options->sample ? choose_sampler(made) : NULL;
    if (error)
        recorder_free(made);
    else
        *recorder = made;
    return error;
}

void recorder_free(struct recorder *recorder)
{
    if (!recorder)
        return;
    sampler_free(recorder->sampler);
    sifter_free(&recorder->sifter);
    metering_free(&recorder->metering);
    choice_free(&recorder->choice);
    happenings_free(&recorder->timeline.waiting);
    replay_free(&recorder->replay);
    if (recorder->replay.ledger.writer)
        writer_free(recorder->replay.ledger.writer);
    free(recorder);
}

enum session_sampling recorder_sampling(const struct recorder *recorder)
{
    if (recorder->sampler)
        return SAMPLING_PERF;
    return recorder->choice.use_timer ? SAMPLING_TIMER : SAMPLING_NONE;
}

enum session_off_cpu recorder_off_cpu(const struct recorder *recorder)
{
    return recorder->off_cpu;
}

uint64_t recorder_timer_period_ns(const struct recorder *recorder)
{
    if (recorder->choice.use_timer)
        return choice_time_base(&recorder->choice)->attr.sample_period;
    return recorder->off_cpu == OFF_CPU_TIMER ? GLIMPSE_PERIOD_NS : 0;
}

static bool samples_kernel(const struct recorder *recorder)
{
    VEC_EACH (event, &recorder->choice.events)
        if (recorder->sampler && !event->attr.exclude_kernel)
            return true;
    return false;
}

void recorder_read_ahead(struct recorder *recorder)
{
    if (samples_kernel(recorder))
        kernel_read_ahead(&recorder->replay.locator.kernel);
}

void recorder_expect_glibc(struct recorder *recorder)
{
    own_glibc_each(catalog_read_ahead, &recorder->replay.catalog);
}

/* What an earlier look found may be gone by now, by an exec or a dlclose. */
static void map_root(struct replay *replay)
{
    struct process *root = tasks_process(&replay->tasks, replay->tasks.root);
    process_drop_code(root);
    process_map_current(root, &replay->catalog);
}

struct error *recorder_begin(struct recorder *recorder, struct store *store, pid_t pid, const char *command,
                             bool attached, pid_t controller)
{
    const struct recorder_options *options = recorder->options;
    struct replay *replay = &recorder->replay;
    if (attached)
        TRY(events_resolve(&recorder->choice.events, pid));
    const struct session_row session = {.command = command,
                                        .pid = pid,
                                        .attached = attached,
                                        .sampling = recorder_sampling(recorder),
                                        .stacks = replay->stacks,
                                        .off_cpu = recorder->off_cpu};
    TRY(opening_add_session(options, session, controller != 0, store, &replay->ledger));
    recorder->controller = controller;
    recorder->attached = attached;
    recorder->has_store = store != NULL;
    tasks_begin(&replay->tasks, &replay->ledger, options->system_wide ? 0 : pid, command,
                attached || options->system_wide);
    opening_add_events(replay, &recorder->choice);
    hit_log_begin(&replay->hits, options->probes, &replay->catalog);
    sifter_begin(&recorder->sifter);
    /* This reads the files, so that it need not be done while the target is stopped. */
    if (attached) {
        map_root(replay);
        sifter_look(&recorder->sifter, pid);
    }
    return NULL;
}

static struct error *start_system_wide(struct recorder *recorder)
{
    TRY(sampler_start(recorder->sampler, EVERY_PROCESS, false));
    TRY(metering_start(&recorder->metering, (struct meter_target){0}));
    machine_survey(&recorder->replay.tasks, &recorder->replay.catalog);
    return NULL;
}

struct error *recorder_start_sampling(struct recorder *recorder)
{
    if (recorder->options->system_wide)
        return start_system_wide(recorder);
    struct replay *replay = &recorder->replay;
    if (recorder->sampler)
        TRY(sampler_start(recorder->sampler, replay->tasks.root, !recorder->attached));
    TRY(metering_start(&recorder->metering, (struct meter_target){.pid = replay->tasks.root,
                                                                  .at_exec = !recorder->attached,
                                                                  .children = recorder->options->children}));
    /* After the events are open, so that no thread or mapping falls between the two. */
    if (recorder->attached && recorder->sampler)
        tasks_find_threads(&replay->tasks, replay->tasks.root);
    if (recorder->attached)
        map_root(replay);
    return NULL;
}

bool recorder_has_variables(const struct recorder *recorder)
{
    return events_have_variables(&recorder->choice.events);
}

struct error *recorder_start_watching(struct recorder *recorder)
{
    if (!recorder_has_variables(recorder))
        return NULL;
    TRY(events_resolve(&recorder->choice.events, recorder->replay.tasks.root));
    return sampler_start_watching(recorder->sampler);
}

void recorder_open_window(struct recorder *recorder, uint64_t time_ns)
{
    recorder->replay.window_start_ns = time_ns;
}

void recorder_close_window(struct recorder *recorder, uint64_t time_ns)
{
    if (time_ns < recorder->replay.window_end_ns)
        recorder->replay.window_end_ns = time_ns;
    if (recorder->sampler)
        sampler_stop(recorder->sampler);
    metering_stop(&recorder->metering);
}

void recorder_set_deadline(struct recorder *recorder, uint64_t time_ns)
{
    recorder->deadline_ns = time_ns;
}

int recorder_poll_fd(const struct recorder *recorder)
{
    return recorder->sampler ? sampler_poll_fd(recorder->sampler) : -1;
}

void recorder_accept_record(void *context, const struct record *record)
{
    struct recorder *recorder = context;
    timeline_add_record(&recorder->timeline, record);
    sifter_hear(&recorder->sifter, record);
}

void recorder_drain(struct recorder *recorder)
{
    recorder->drained_ns = clock_now_ns();
    if (recorder->deadline_ns && recorder->drained_ns >= recorder->deadline_ns) {
        recorder_close_window(recorder, recorder->deadline_ns);
        recorder->deadline_ns = 0;
    }
    if (recorder->sampler)
        sampler_drain(recorder->sampler, recorder_accept_record, recorder);
    sifter_act(&recorder->sifter);
}

void recorder_note(struct recorder *recorder, const char *text)
{
    if (ledger_note(&recorder->replay.ledger, "%s", text))
        notify(recorder, text);
}

void recorder_accept(struct recorder *recorder, const struct message *message)
{
    struct replay *replay = &recorder->replay;
    if (message->type == MESSAGE_NOTE) {
        const struct message_text *note = (const struct message_text *)message;
        AUTO_FREE char *text = text_format("%.*s", (int)(message->size - sizeof *note), note->text);
        recorder_note(recorder, text);
    } else if (message->type == MESSAGE_BINARY) {
        catalog_add_binary(&replay->catalog, (const struct message_binary *)message, recorder->controller);
    } else if (message->type == MESSAGE_MODULE) {
        const struct message_module *module = (const struct message_module *)message;
        catalog_binary(&replay->catalog, module->binary)->bias = module->bias;
    }
    AUTO_FREE struct message *shrunk =
        message->type == MESSAGE_HITS ? hit_log_shrink(&replay->hits, (const void *)message) : NULL;
    if (message->type >= MESSAGE_THREAD)
        timeline_add_message(&recorder->timeline, shrunk ? shrunk : message);
}

static uint64_t deadline_in(uint64_t ns, bool is_last)
{
    return is_last ? UINT64_MAX : clock_now_ns() + ns;
}

/* Those that no one happening brings. */
static void write_rows(struct recorder *recorder, bool is_last)
{
    struct replay *replay = &recorder->replay;
    graph_write(&replay->graph, replay->ledger.writer);
    tasks_review(&replay->tasks, is_last);
    hit_log_write(&replay->hits, &replay->details, is_last);
    details_write(&replay->details, deadline_in(ROW_TIME_PER_COMMIT_NS, is_last));
    if (recorder->has_store)
        keeper_work(&replay->ledger.keeper, replay->samples, deadline_in(CODE_TIME_PER_COMMIT_NS, is_last));
    recorder_drain(recorder);
    uint64_t deadline_ns = deadline_in(ROW_TIME_PER_COMMIT_NS, is_last);
    VEC_EACH (module, &replay->catalog.modules)
        if (!recorder->has_store || !module_write_rows(*module, deadline_ns))
            break;
    VEC_EACH (module, &replay->catalog.modules)
        if ((*module)->image)
            image_release_pages((*module)->image);
    recorder_drain(recorder);
}

static void work_through(struct recorder *recorder, uint64_t time_ns, bool is_last)
{
    struct replay *replay = &recorder->replay;
    recorder_drain(recorder);
    if (recorder->sampler)
        sampler_measure(recorder->sampler, is_last);
    CLEANUP(happenings_free) happening_vec due = timeline_take(&recorder->timeline, time_ns);
    for (size_t i = 0; i < due.count; i++) {
        struct record *record = &due.items[i].record;
        if (recorder->sampler && !due.items[i].message && record->type == RECORD_SAMPLE)
            metering_scale(&recorder->metering, sampler_tally(recorder->sampler, record->sample.event),
                           &record->sample);
        replay_happening(replay, &due.items[i]);
        if (clock_now_ns() > recorder->drained_ns + DRAIN_PERIOD_NS)
            recorder_drain(recorder);
    }
    waits_catch_up(&replay->waits, time_ns < replay->window_end_ns ? time_ns : replay->window_end_ns);
    write_rows(recorder, is_last);
}

static struct session_progress measure_progress(struct recorder *recorder, uint64_t time_ns)
{
    const struct replay *replay = &recorder->replay;
    uint64_t end_ns = time_ns < replay->window_end_ns ? time_ns : replay->window_end_ns;
    struct session_progress progress = {
        .duration_ns = end_ns > replay->window_start_ns ? end_ns - replay->window_start_ns : 0,
        .ns_per_unit = 1};
    if (!recorder->sampler)
        return progress;
    struct sampler_totals totals = sampler_totals(recorder->sampler);
    /* Cycles are scaled to the CPU time, which makes up for missed turns by itself. */
    if (!event_is_clock(choice_time_base(&recorder->choice)))
        progress.ns_per_unit = totals.ns_per_unit / metering_time_factor(&recorder->metering);
    progress.lost_samples = totals.lost;
    return progress;
}

struct error *recorder_commit(struct recorder *recorder, uint64_t time_ns)
{
    work_through(recorder, time_ns, false);
    recorder->progress = measure_progress(recorder, time_ns);
    return writer_commit(recorder->replay.ledger.writer, &recorder->progress);
}

struct recorder_totals recorder_totals(const struct recorder *recorder)
{
    const struct replay *replay = &recorder->replay;
    return (struct recorder_totals){.session_id = writer_session_id(replay->ledger.writer),
                                    .duration_ns = recorder->progress.duration_ns,
                                    .calls = replay->ledger.calls,
                                    .functions_called = replay->ledger.functions_called,
                                    .samples = replay->samples,
                                    .lost_samples = recorder->progress.lost_samples};
}

void recorder_publish(struct recorder *recorder)
{
    double ns_per_sample = recorder->options->sample
                               ? gaps_sample_ns(&recorder->choice, recorder->progress.ns_per_unit)
                               : (double)NAN;
    live_publish(&recorder->replay.live, &recorder->progress, ns_per_sample);
}

void recorder_toggle(struct recorder *recorder, uint32_t row, order_vec *orders)
{
    live_toggle(&recorder->replay.live, &recorder->replay.catalog, row, orders);
}

static bool is_filter(const struct recorder *recorder, const struct pattern *pattern)
{
    VEC_EACH (filter, &recorder->options->filters)
        if (strcmp(filter->text, pattern->text) == 0)
            return true;
    return false;
}

bool recorder_has_match(struct recorder *recorder, const struct pattern *pattern)
{
    recorder_drain(recorder);
    if (match_in_files(&recorder->replay, &recorder->timeline, pattern))
        return true;
    /* What a selection means by a bare name cannot be in the kernel. */
    return (pattern->module || is_filter(recorder, pattern)) &&
           match_elsewhere(&recorder->replay, pattern, samples_kernel(recorder));
}

bool recorder_has_data(struct recorder *recorder, const struct pattern *pattern)
{
    recorder_drain(recorder);
    return match_in_data(&recorder->replay, &recorder->timeline, pattern);
}

bool recorder_has_usdt(struct recorder *recorder, const struct probe *probe, const char **why)
{
    recorder_drain(recorder);
    return match_in_usdts(&recorder->replay, &recorder->timeline, probe, why);
}

const char *recorder_guess_module(struct recorder *recorder, struct guess *guess)
{
    const char *program = NULL;
    VEC_EACH (module, &recorder->replay.catalog.modules) {
        if (!(*module)->image)
            continue;
        const char *name = image_name((*module)->image);
        guess_offer(guess, name, strlen(name));
        guess_offer(guess, name, strcspn(name, "."));
        if (!program && !strstr(name, ".so"))
            program = name;
    }
    return program;
}

void recorder_guess(struct recorder *recorder, const struct pattern *pattern, struct guess *guess)
{
    VEC_EACH (module, &recorder->replay.catalog.modules)
        if ((*module)->image)
            pattern_guess_in_image(pattern, (*module)->image, guess);
}

struct error *recorder_finish(struct recorder *recorder, const struct session_end *end,
                              struct recorder_totals *totals)
{
    struct replay *replay = &recorder->replay;
    recorder_close_window(recorder, clock_now_ns());
    work_through(recorder, UINT64_MAX, true);
    VEC_EACH (module, &replay->catalog.modules)
        module_note_if_overwritten(*module);
    hooked_note_missed_exits(&replay->hooked, &replay->details, &replay->ledger);
    recorder->progress = measure_progress(recorder, UINT64_MAX);
    if (recorder->sampler) {
        gaps_note(&replay->ledger, &recorder->choice, sampler_totals(recorder->sampler),
                  recorder->off_cpu == OFF_CPU_PERF);
        metering_store(&recorder->metering, recorder->sampler, &replay->ledger);
    }
    *totals = recorder_totals(recorder);
    totals->dropped_samples = sifter_dropped(&recorder->sifter);
    totals->probes = hit_log_total(&replay->hits);
    totals->blocks = details_total(&replay->details, DETAIL_BLOCKS);
    totals->timed = details_total(&replay->details, DETAIL_TIME);
    totals->hooked = hooked_total(&replay->hooked);
    return writer_finish(replay->ledger.writer, &recorder->progress, end, recorder->options->waiting);
}

struct error *recorder_discard(struct recorder *recorder)
{
    return recorder->replay.ledger.writer ? writer_discard(recorder->replay.ledger.writer) : NULL;
}
