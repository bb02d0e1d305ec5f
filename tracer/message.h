/* What the controller tells the front process. Both are one program, so a message is a plain struct: a
 * header, a body, and for some a tail of variable length. Times never go back. */
#pragma once

#include "base/proc.h"
#include "image/chart.h"
#include "patcher/tripline_hook.h"
#include "pmu/registers.h"
#include "tracer/wait_reason.h"

#define WHY_SCRIBBLED "the program wrote over its counter"

enum message_type {
    /* The course of the recording. These have no body unless one is named. */
    MESSAGE_PARKED,    /* every thread is stopped: open the perf events now, then answer ORDER_GO */
    MESSAGE_ARMED,     /* the window opens */
    MESSAGE_LOADED,    /* a launched command has its libraries and waits: answer ORDER_GO */
    MESSAGE_LOADING,   /* the same, where it may load more later */
    MESSAGE_TICK,      /* everything before this time has been sent, counts included */
    MESSAGE_CLOSED,    /* the window closes; the last counts follow */
    MESSAGE_DONE,      /* nothing is traced any more */
    MESSAGE_FAILED,    /* message_text */
    MESSAGE_NOTE,      /* message_text, for the user and the session */
    MESSAGE_UNMATCHED, /* message_text: why the --where condition selects nothing */
    /* What was seen. */
    MESSAGE_THREAD,      /* message_thread */
    MESSAGE_THREAD_NAME, /* message_thread, of which `serial` and `name` count */
    MESSAGE_THREAD_EXIT, /* message_thread_exit */
    MESSAGE_BINARY,      /* message_binary */
    MESSAGE_MODULE,      /* message_module */
    MESSAGE_UNCOUNTED,   /* message_uncounted */
    MESSAGE_UNWATCHED,   /* message_unwatched */
    MESSAGE_PATCHED,     /* message_patched */
    MESSAGE_STUB,        /* message_stub */
    MESSAGE_COUNTS,      /* message_counts */
    MESSAGE_EDGES,       /* message_edges */
    MESSAGE_WANTED,      /* message_wanted */
    MESSAGE_NO_DETAILS,  /* message_no_details */
    MESSAGE_CHART,       /* message_chart */
    MESSAGE_PASSAGES,    /* message_passages */
    MESSAGE_DURATIONS,   /* message_durations */
    MESSAGE_HITS,        /* message_hits */
    MESSAGE_DROPPED,     /* message_dropped */
    MESSAGE_HOOK_COUNTS, /* message_hook_counts */
    MESSAGE_MAPPING,     /* message_mapping */
    MESSAGE_SAMPLE,      /* message_sample */
    MESSAGE_WAIT,        /* message_wait */
    MESSAGE_PAUSE,       /* message_pause */
};

enum order_type {
    ORDER_STOP, /* closing the socket means the same */
    ORDER_GO,
    ORDER_PAUSE, /* take one function's patches out */
    ORDER_RESUME,
};

/* The front process's side of the talk. */
struct order {
    enum order_type type;
    uint32_t binary; /* with `entry`, the function of ORDER_PAUSE and ORDER_RESUME */
    elf_addr entry;
};

typedef VEC(struct order) order_vec;

struct message {
    uint32_t size; /* of all of it, a multiple of 8 */
    enum message_type type;
    uint64_t time_ns; /* clock_now_ns() */
};

struct message_text {
    struct message header;
    char text[];
};

enum thread_origin {
    THREAD_FOUND,  /* it was there at attach */
    THREAD_CLONED, /* a new thread of `pid` */
    THREAD_FORKED, /* a new process, with the mappings of `parent_pid` */
    THREAD_EXECED, /* `pid` runs a new program; its earlier threads have had their MESSAGE_THREAD_EXIT */
    THREAD_SHARED, /* no thread (tid 0): it stands for counters that all threads of `pid` share */
};

struct message_thread {
    struct message header;
    uint32_t serial; /* never reused, as thread ids are */
    enum thread_origin origin;
    pid_t pid, tid, parent_pid;
    char name[16];
    char command[];
};

/* The thread's last counts came before this. */
struct message_thread_exit {
    struct message header;
    uint32_t serial;
};

/* A file whose functions are counted from now on, but for those that MESSAGE_UNCOUNTED names. Sent once,
 * however many processes map it. A file that is rewritten in place comes again, with a new serial. */
struct message_binary {
    struct message header;
    uint32_t serial;
    pid_t pid; /* a process that maps it, for its root directory */
    int fd;    /* open in the controller until the socket closes: /proc/CONTROLLER/fd/FD */
    struct file_id file;
    uint64_t version; /* its file_version() when the controller read it, or 0 */
    char path[];
};

/* The binary is loaded in a process. */
struct message_module {
    struct message header;
    uint32_t binary;
    pid_t pid;
    uint64_t bias;
};

/* These functions' counts are not whole. With no entries: those of all the binary's functions. */
struct message_uncounted {
    struct message header;
    uint32_t binary;
    uint32_t count;
    char why[160];
    elf_addr entries[];
};

/* The process, and any child that it has later, runs on uncounted. So no module that one of them is seen to
 * map or run has whole counts. */
struct message_unwatched {
    struct message header;
    pid_t pid;
    char why[];
};

struct message_patched {
    struct message header;
    uint32_t binary;
    bool is_hit;       /* patched because it was called just now */
    bool counts_tails; /* all its jumps in a cycle of tail calls */
    char method[10];
    elf_addr entry;
};

enum pause_news {
    PAUSE_BEGUN,   /* calls may be missed from now on */
    PAUSE_ENDED,   /* every process counts them again */
    PAUSE_REFUSED, /* the controller needs that patch for itself */
};

struct message_pause {
    struct message header;
    uint32_t binary;
    enum pause_news news;
    elf_addr entry;
};

/* From `offset` up to the next one, a stub's code stands for the instruction at `original`. */
struct stub_span {
    uint32_t offset;
    bool is_overhead; /* counting or jumping, not the function's own instruction */
    uint8_t pushed;   /* how far the stub has moved the stack pointer down */
    elf_addr original;
};

/* Code of ours in a process, which its children inherit. It hides whatever else is at those addresses, until
 * an exec, or until a file is mapped over it. */
struct message_stub {
    struct message header;
    pid_t pid;
    uint32_t binary; /* 0, and no spans, for code that serves no one function */
    elf_addr entry;
    run_addr start;
    uint32_t size;
    uint32_t count;
    struct stub_span spans[];
};

struct count_change {
    uint32_t binary;
    elf_addr entry;
    int64_t calls; /* since the last message */
};

struct message_counts {
    struct message header;
    uint32_t thread; /* its serial */
    uint32_t count;
    struct count_change changes[];
};

struct edge_change {
    uint32_t binary, caller_binary; /* the latter is 0 if no counted module holds the return address */
    elf_addr entry;
    elf_addr tail; /* if not 0, these are no calls of `entry`, but its jumps to there */
    elf_addr back; /* the return address; without a binary, the run-time one */
    int64_t calls;
};

/* With -g. These calls are in no MESSAGE_COUNTS, which has only those whose return address is not known. */
struct message_edges {
    struct message header;
    uint32_t thread;
    pid_t pid;
    uint32_t count;
    struct edge_change changes[];
};

struct wanted_function {
    elf_addr entry;
    uint8_t details; /* a set of `enum detail` */
    uint8_t hooks;   /* a bit for each, by its place in the selection */
    uint32_t probes; /* the same */
};

/* The binary's functions that --blocks, --time, --probe or --hook names. */
struct message_wanted {
    struct message header;
    uint32_t binary;
    uint32_t count;
    struct wanted_function functions[];
};

/* These details of the function are not whole, nor are the hits of these probes and hooks there. Those are
 * not whole either if its calls are not. */
struct message_no_details {
    struct message header;
    uint32_t binary;
    struct wanted_function function;
    char why[];
};

/* Once for each function, before its first passages. The edges follow the blocks. */
struct message_chart {
    struct message header;
    uint32_t binary;
    elf_addr entry;
    uint32_t block_count, edge_count;
    struct chart_block blocks[];
};

/* How often control has gone along an edge of a chart, since the last message. */
struct passage_change {
    uint32_t binary, edge;
    elf_addr entry;
    uint64_t count;
};

struct message_passages {
    struct message header;
    uint32_t count;
    struct passage_change changes[];
};

struct duration_change {
    uint32_t binary;
    bool is_lost; /* these calls have no duration */
    elf_addr entry;
    uint64_t low_ns, high_ns;
    uint64_t calls, total_ns; /* since the last message */
    uint64_t max_ns;
};

struct message_durations {
    struct message header;
    uint32_t count;
    struct duration_change changes[];
};

/* Its probe's values follow, in `message_hits.value_count` words, of which it may not use all. */
struct probe_hit {
    uint32_t binary, probe;
    elf_addr entry;
    uint64_t time_ns; /* as a message's, and earlier than this one's */
    int64_t values[];
};

/* One thread's, in order. */
struct message_hits {
    struct message header;
    uint32_t thread; /* its serial */
    uint32_t count, value_count;
    uint64_t words[]; /* the hits */
};

/* Hits that met their condition and were not recorded, since the last message. */
struct message_dropped {
    struct message header;
    uint32_t probe;
    uint64_t count;
};

/* One name may come several times. */
struct hook_change {
    uint32_t binary, hook;
    elf_addr entry;
    int64_t amount;   /* since the last message */
    bool is_overflow; /* `amount` is a number of additions for which the function had no counter left */
    char name[TRIPLINE_NAME_BYTES];
};

struct message_hook_counts {
    struct message header;
    uint32_t count;
    struct hook_change changes[];
};

/* These two come from the timer sampler, in place of perf's records. */
struct message_mapping {
    struct message header;
    pid_t pid;
    run_addr start, end;
    file_offset offset;
    struct file_id file;
    char path[];
};

struct message_sample {
    struct message header;
    pid_t pid, tid;
    int32_t cpu;
    run_addr ip;
    uint64_t period_ns; /* the thread's CPU time since its last sample */
    struct registers registers;
    uint32_t size;
    uint8_t stack[];
};

/* A thread was seen blocked. */
struct message_wait {
    struct message header;
    uint32_t thread; /* its serial */
    pid_t pid;
    uint64_t piece_ns;
    bool is_new; /* if not, its last wait has lasted that much longer, and the rest is empty */
    char reason[WAIT_REASON_MAX];
    struct registers registers;
    uint32_t size;
    uint8_t stack[];
};
