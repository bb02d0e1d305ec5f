/* The front process's half of a recording: it samples, puts the samples and the controller's messages in one
 * order of time, finds the function behind each, and writes the session. */
#pragma once

#include "image/pattern.h"
#include "patcher/hook.h"
#include "patcher/probe.h"
#include "pmu/record.h"
#include "store/writer.h"
#include "tracer/feed.h"
#include "tracer/message.h"

struct recorder;

typedef VEC(const char *) text_vec;

struct recorder_options {
    const char *label;     /* or NULL */
    const char *selection; /* as typed, or NULL */
    const hook_vec *hooks; /* or NULL */
    enum session_counting counting;
    bool edges; /* -g */
    bool first_hit;
    double max_overhead_percent; /* or 0 */
    bool sample;
    bool children;
    text_vec events;    /* each -e, which may be a list; none: the default */
    uint64_t frequency; /* -F, or 0 */
    uint64_t period;    /* -c, or 0 */
    pattern_vec filters, data_filters;
    const user_probe_vec *probes; /* or NULL */
    bool system_wide;
    enum session_stacks stacks;
    bool off_cpu;
    struct feed *feed; /* or NULL. It gets the notes too, and goes with no event but the time base */
    /* Gets what the user should hear of at once, a line at a time. */
    void (*notify)(const char *line);
    /* NULL, or called once if the last commit has to wait for another process to let go of the file. */
    void (*waiting)(void);
};

/* Of the functions that --blocks, --time or --hook named. */
struct detail_totals {
    uint64_t named, called;
    uint64_t refused; /* of those that were called */
    uint64_t jumpers; /* of the others, for --time: they never returned, but left by tail jumps */
};

struct probe_totals {
    uint64_t hits, dropped;
    uint32_t incomplete; /* probes that may have missed other hits */
};

struct recorder_totals {
    int64_t session_id;
    uint64_t duration_ns, calls, functions_called, samples, lost_samples;
    uint64_t dropped_samples; /* by the filters, in the kernel */
    struct detail_totals blocks, timed, hooked;
    struct probe_totals probes;
};

/* Checks the events and chooses the sampler, without touching the store or a target. `options` must outlive
 * the recorder. */
struct error *recorder_create(const struct recorder_options *options, struct recorder **recorder) MUST_CHECK;
void recorder_free(struct recorder *recorder);

/* With SAMPLING_TIMER and OFF_CPU_TIMER the controller must look, once per this much time; otherwise 0. */
enum session_sampling recorder_sampling(const struct recorder *recorder);
enum session_off_cpu recorder_off_cpu(const struct recorder *recorder);
uint64_t recorder_timer_period_ns(const struct recorder *recorder);

/* Once every process has been forked: begins to read what the samples will need. */
void recorder_read_ahead(struct recorder *recorder);
/* Reads our own loader and libc, which then count as files that the target has mapped. */
void recorder_expect_glibc(struct recorder *recorder);
/* Adds the session, unless `store` is NULL. `controller` is 0 if there is none: then the recorder follows the
 * target by perf's records alone. */
struct error *recorder_begin(struct recorder *recorder, struct store *store, pid_t pid, const char *command,
                             bool attached, pid_t controller) MUST_CHECK;
/* Opens the perf events, if those are used. A launched process is about to exec, and is sampled from then on.
 * An attached one is stopped if there is a controller, so this is quick. */
struct error *recorder_start_sampling(struct recorder *recorder) MUST_CHECK;
/* Whether it has breakpoints on names. A launched command must then be held when its libraries are mapped,
 * for recorder_start_watching(). */
bool recorder_has_variables(const struct recorder *recorder);
struct error *recorder_start_watching(struct recorder *recorder) MUST_CHECK;
/* Samples outside the window are dropped. */
void recorder_open_window(struct recorder *recorder, uint64_t time_ns);
void recorder_close_window(struct recorder *recorder, uint64_t time_ns);
/* Closes the window then, even in the middle of a long commit. Not for a session that counts calls. */
void recorder_set_deadline(struct recorder *recorder, uint64_t time_ns);

/* Readable when samples are piling up, or -1. Then call recorder_drain(). */
int recorder_poll_fd(const struct recorder *recorder);
void recorder_drain(struct recorder *recorder);
/* What that does with each record of the rings. `context` is the recorder. */
void recorder_accept_record(void *context, const struct record *record);
/* Tells the user, and keeps it in the session. */
void recorder_note(struct recorder *recorder, const char *text);
/* Takes a copy of MESSAGE_NOTE, and of MESSAGE_THREAD and those after it. */
void recorder_accept(struct recorder *recorder, const struct message *message);
/* Drains, works through all that happened before `time_ns`, and commits. */
struct error *recorder_commit(struct recorder *recorder, uint64_t time_ns) MUST_CHECK;
/* As of the last commit. */
struct recorder_totals recorder_totals(const struct recorder *recorder);

/* Gives the feed a frame that ends at the last commit. */
void recorder_publish(struct recorder *recorder);
/* Adds the orders that stop or resume counting the function in a row of the feed. */
void recorder_toggle(struct recorder *recorder, uint32_t row, order_vec *orders);

/* Whether the pattern picks anything in the modules that the session has seen so far. */
bool recorder_has_match(struct recorder *recorder, const struct pattern *pattern);
/* The same for a pattern of --filter-data. */
bool recorder_has_data(struct recorder *recorder, const struct pattern *pattern);
/* The same for a USDT probe. `why` is then NULL, or why its values can be read at none of its places. */
bool recorder_has_usdt(struct recorder *recorder, const struct probe *probe, const char **why);
/* Offers the names of those modules to a guess. Returns the first program's, or NULL. */
const char *recorder_guess_module(struct recorder *recorder, struct guess *guess);
/* Offers the functions of those modules to a guess at what the pattern meant. */
void recorder_guess(struct recorder *recorder, const struct pattern *pattern, struct guess *guess);

/* Works through the rest, and commits for the last time. */
struct error *recorder_finish(struct recorder *recorder, const struct session_end *end,
                              struct recorder_totals *totals) MUST_CHECK;
/* Takes the session out again. */
struct error *recorder_discard(struct recorder *recorder) MUST_CHECK;
