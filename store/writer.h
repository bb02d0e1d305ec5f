/* Adds one session to a store while it is being recorded.
 *
 * The calls that add rows only buffer them, and cannot fail. writer_commit() writes the buffer in one
 * transaction. Ids are the writer's own, count from 1, and are valid at once; 0 means none. Times run from
 * the start of the session's window. Strings are copied. */
#pragma once

#include "base/address.h"
#include "store/store.h"

#include <stdbool.h>
#include <sys/types.h>

struct writer;

typedef struct {
    uint32_t value;
} module_ref;
typedef struct {
    uint32_t value;
} function_ref;
typedef struct {
    uint32_t value;
} thread_ref;
typedef struct {
    uint32_t value;
} event_ref;

enum session_counting {
    COUNTING_NONE,
    COUNTING_LAZY,
    COUNTING_EAGER,
};

enum session_sampling {
    SAMPLING_NONE,
    SAMPLING_PERF,
    SAMPLING_TIMER, /* the ptrace sampler */
};

struct session_row {
    const char *label; /* or NULL */
    const char *command;
    pid_t pid;
    bool attached;
    enum session_counting counting;
    enum session_sampling sampling;
    const char *selection; /* --include and --exclude as typed, or NULL */
    const char *filter;    /* --filter as typed, or NULL */
};

struct module_row {
    const char *name, *path;
    const char *build_id; /* or NULL */
};

struct function_row {
    module_ref module;
    const char *name;
    const char *symbol; /* or NULL */
    bool has_address;   /* not so for "[unknown]" and its like */
    elf_addr address;
    const char *file; /* or NULL */
    uint32_t line;
    bool also_inlined;
    const char *why_uncounted; /* NULL: it is watched, and has 0 calls so far */
    bool filtered_out;         /* a filter drops some or all of its samples, so that its time is unknown */
};

struct thread_row {
    pid_t pid;
    pid_t tid; /* 0: all threads of a process whose counters are shared */
    const char *name, *command;
};

struct event_row {
    const char *name;
    bool is_time_base; /* exactly one event of a session that samples */
    bool is_clock;     /* its periods are nanoseconds */
    /* The rate that was asked for, as one or the other. It bounds the time of a session without samples. */
    uint64_t frequency, period;
};

struct sample_row {
    uint64_t time_ns;
    thread_ref thread;
    int32_t cpu; /* or -1 */
    event_ref event;
    uint64_t period;
    function_ref function;
    elf_addr address;
    const char *file; /* or NULL */
    uint32_t line;
    bool is_overhead; /* in the code that counts `function` */
    bool has_data_address;
    run_addr data_address;
};

struct session_progress {
    uint64_t duration_ns;
    uint64_t lost_samples;
    double ns_per_unit; /* of the time base: 1 for a clock, measured CPU time over cycles for cycles */
};

struct session_end {
    bool interrupted; /* the recording was cut short, and its last moments may be missing */
    bool has_exit_code;
    int exit_code;
};

/* Commits the session's row, with status `recording`. The host and the start time are filled in. If a slow
 * reader holds the file, the row is left to the first commit that gets it, and until then the id is 0. */
struct error *writer_begin(struct store *store, const struct session_row *session,
                           struct writer **writer) MUST_CHECK;
int64_t writer_session_id(const struct writer *writer);

module_ref writer_add_module(struct writer *writer, const struct module_row *module);
function_ref writer_add_function(struct writer *writer, const struct function_row *function);
thread_ref writer_add_thread(struct writer *writer, const struct thread_row *thread);
event_ref writer_add_event(struct writer *writer, const struct event_row *event);
void writer_add_sample(struct writer *writer, const struct sample_row *sample);
/* Adds to the count, which is per thread. A correction may be negative. */
void writer_add_calls(struct writer *writer, thread_ref thread, function_ref function, int64_t calls);
/* Something that a reader of the session should know. Reports show it in their header. A repeat is dropped.
 */
void writer_add_note(struct writer *writer, const char *text);

/* Either may be NULL, to keep what it was. */
void writer_rename_thread(struct writer *writer, thread_ref thread, const char *name, const char *command);
void writer_set_method(struct writer *writer, function_ref function, const char *method);
/* The earliest stays. */
void writer_set_first_hit(struct writer *writer, function_ref function, uint64_t time_ns);
/* The function was not watched throughout: `calls` becomes NULL, and what is counted before or after is
 * `calls_at_least`. The first reason stays. */
void writer_set_uncounted(struct writer *writer, function_ref function, const char *why);
/* Takes the reason back: the function has turned out to be watched after all. */
void writer_set_counted(struct writer *writer, function_ref function);
/* A filter has dropped a sample of it. */
void writer_set_filtered_out(struct writer *writer, function_ref function);

/* Also the session's heartbeat. If another process holds the file, it keeps the buffer for the next call and
 * returns at once, without an error. After an error the file is as the last commit left it. */
struct error *writer_commit(struct writer *writer, const struct session_progress *progress) MUST_CHECK;
/* The last commit, which waits for the file. If that takes more than a moment, it calls `waiting` once. */
struct error *writer_finish(struct writer *writer, const struct session_progress *progress,
                            const struct session_end *end, void (*waiting)(void)) MUST_CHECK;
/* Takes the session out again, for a recording that never started. */
struct error *writer_discard(struct writer *writer) MUST_CHECK;
void writer_free(struct writer *writer);
