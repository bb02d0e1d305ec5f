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

struct excerpt;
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
typedef struct {
    uint32_t value;
} frame_ref;
typedef struct {
    uint32_t value;
} stack_ref;
typedef struct {
    uint32_t value;
} edge_ref;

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

enum session_stacks {
    STACKS_NONE,
    STACKS_DWARF,
    STACKS_FP,
};

enum session_off_cpu {
    OFF_CPU_NONE,
    OFF_CPU_PERF,  /* every context switch is seen */
    OFF_CPU_TIMER, /* threads are looked at on a timer, which misses short waits */
};

struct session_row {
    const char *label; /* or NULL */
    const char *command;
    pid_t pid;
    bool attached;
    enum session_counting counting;
    enum session_sampling sampling;
    const char *selection;   /* --include and --exclude as typed, or NULL */
    const char *filter;      /* --filter as typed, or NULL */
    const char *data_filter; /* --filter-data as typed, or NULL */
    enum session_stacks stacks;
    enum session_off_cpu off_cpu;
    bool has_edges; /* -g */
    bool is_first_hit;
    bool system_wide; /* -a */
    bool is_stat;     /* it has only counters */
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
    bool is_data_filtered; /* --filter-data drops some of its samples, so each function's figure is a lower
                              bound */
};

/* An event's total. With several runs, the figures are their means. */
struct counter_row {
    const char *event;
    const char *unit; /* "ns", "J" and so on; NULL for a plain count */
    bool has_value;   /* false: it never got to count */
    double value;     /* scaled by enabled_ns / running_ns */
    uint64_t raw_value, enabled_ns, running_ns;
    uint32_t runs;
    double deviation; /* the standard deviation of `value` over the runs */
};

/* A place in a function's source, or in that of a function that was inlined into it. */
struct scope_row {
    const char *inlined; /* that function's name; NULL for the function itself */
    const char *file;    /* or NULL */
    uint32_t line;
};

/* An instruction on a stack. It shows as one frame for each scope. */
struct frame_row {
    function_ref function;
    elf_addr address;
    const struct scope_row *scopes; /* the innermost first; the last, and only that, is the function itself */
    size_t scope_count;
};

/* Time for which a thread was blocked. A long wait comes in pieces, one for each commit. */
struct wait_row {
    thread_ref thread;
    function_ref function; /* the innermost one in user mode */
    stack_ref stack;       /* or 0 */
    const char *reason;    /* a system call or a kernel function */
    bool is_first_piece;
    uint64_t piece_ns;
    uint64_t so_far_ns; /* of the whole wait, with this piece */
};

enum edge_kind {
    EDGE_CALL,
    EDGE_TAIL,
    EDGE_EITHER, /* calls and tail jumps that cannot be told apart */
};

/* Several may be alike but for their counts, which add up. */
struct edge_row {
    function_ref caller, callee;
    bool has_site;
    elf_addr site; /* of the call or the jump, in the caller's module */
    enum edge_kind kind;
    bool is_from_afar; /* the function that jumped is not known, and the caller is the one that called it */
    int64_t calls;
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
    stack_ref stack; /* or 0. Its first frame is the sample's own instruction */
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
 * reader holds the file, the row is left to the first commit that gets it, and until then the id is 0.
 * With no store, each commit forgets the rows. */
struct error *writer_begin(struct store *store, const struct session_row *session,
                           struct writer **writer) MUST_CHECK;
int64_t writer_session_id(const struct writer *writer);

module_ref writer_add_module(struct writer *writer, const struct module_row *module);
function_ref writer_add_function(struct writer *writer, const struct function_row *function);
thread_ref writer_add_thread(struct writer *writer, const struct thread_row *thread);
event_ref writer_add_event(struct writer *writer, const struct event_row *event);
/* Each call adds a frame, so the caller remembers them. */
frame_ref writer_add_frame(struct writer *writer, const struct frame_row *frame);
/* The leaf first. A truncated one ends before its thread's first frame. Equal stacks get one id, for as long
 * as the writer remembers them: to bound its memory, a commit may make it forget. So add a sample's stack
 * after the last commit before the sample. A wait may use an id of any age. */
stack_ref writer_add_stack(struct writer *writer, const frame_ref *frames, size_t count, bool is_truncated);
/* Replaces the edge, or adds it and sets `ref` if that is 0. */
void writer_set_edge(struct writer *writer, edge_ref *ref, const struct edge_row *edge);
void writer_add_wait(struct writer *writer, const struct wait_row *wait);
/* Replaces an earlier total of the same event. */
void writer_set_counter(struct writer *writer, const struct counter_row *counter);
/* The kernel has applied the filters too, and not only the reader. */
void writer_set_filtered_in_kernel(struct writer *writer);
/* Unless it is overhead, it counts once towards the total of each function on its stack. */
void writer_add_sample(struct writer *writer, const struct sample_row *sample);
/* Adds to the count, which is per thread. A correction may be negative. */
void writer_add_calls(struct writer *writer, thread_ref thread, function_ref function, int64_t calls);
/* Something that a reader of the session should know. Reports show it in their header. A repeat is dropped.
 */
void writer_add_note(struct writer *writer, const char *text);
/* A note that some figures may be wrong. Every view and export repeats it. */
void writer_add_warning(struct writer *writer, const char *text);

/* Either may be NULL, to keep what it was. */
void writer_rename_thread(struct writer *writer, thread_ref thread, const char *name, const char *command);
void writer_set_method(struct writer *writer, function_ref function, const char *method);
/* Returns how many bytes it takes in the file: 0 for one that is too large to keep. */
size_t writer_set_excerpt(struct writer *writer, function_ref function, const struct excerpt *excerpt);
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
