/* The kernel's records, decoded. */
#pragma once

#include "base/proc.h"
#include "pmu/registers.h"

#include <linux/perf_event.h>

/* What every event asks for, so that all records but samples end alike. An event may add
 * PERF_SAMPLE_PERIOD, PERF_SAMPLE_ADDR, and what pmu/stacks.h asks for. */
#define RECORD_SAMPLE_TYPE \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

enum record_type {
    RECORD_SAMPLE,
    RECORD_MAPPING, /* of executable memory */
    RECORD_DATA_MAPPING,
    RECORD_FORK, /* a new thread or process */
    RECORD_EXEC,
    RECORD_RENAME,
    RECORD_EXIT,
    RECORD_LEAVING, /* a sample as the thread leaves its CPU. One of the next two follows */
    RECORD_BLOCKED,
    RECORD_PREEMPTED,
    RECORD_RESUMED, /* it is on a CPU again */
    RECORD_LOST,
    RECORD_THROTTLE,
};

/* As the kernel found them: the instruction, and then return addresses. */
struct record_chain {
    const run_addr *items;
    uint32_t count;
};

/* Each part is empty unless it was asked for. */
struct record_stack {
    struct record_chain kernel, user;
    bool has_user_mode;         /* a kernel thread has none */
    struct registers registers; /* none are known of a 32-bit program */
    const uint8_t *bytes;       /* from its stack pointer up */
    uint32_t size;
};

struct record_sample {
    run_addr ip;
    uint64_t period;
    uint32_t event; /* its index in the choice */
    bool in_kernel;
    bool has_data_address; /* its event has; 0 says that this instruction touched nothing */
    run_addr data_address;
    struct record_stack stack;
};

struct record_mapping {
    run_addr start, end;
    file_offset offset;
    struct file_id file;
    uint64_t generation; /* tells apart the files that have had one inode number, or is 0 */
    bool is_writable;
    const char *path; /* as the kernel wrote it: "//anon", "[vdso]", "/bin/sh (deleted)" */
};

struct record {
    enum record_type type;
    int32_t cpu;
    uint64_t time_ns;
    pid_t pid, tid; /* whom it is about */
    pid_t writer;   /* the thread that was running */
    uint64_t id;    /* of the event that wrote it, or that one was inherited from */
    union {
        struct record_sample sample; /* RECORD_SAMPLE, RECORD_LEAVING */
        struct record_mapping mapping;
        struct {
            pid_t pid, tid;
        } parent;      /* RECORD_FORK */
        char name[16]; /* RECORD_EXEC, RECORD_RENAME */
        uint64_t lost;
    };
};

/* The id of the event that wrote it, or 0. */
uint64_t record_event_id(const struct perf_event_header *raw);
/* False for a record that is damaged or of no use here. A path and a stack point into `raw`. `attr` is
 * the writing event's. */
bool record_decode(const struct perf_event_header *raw, const struct perf_event_attr *attr,
                   struct record *record);
/* Points the record to a copy of what it pointed to, and returns that for the caller to free; or NULL. */
void *record_keep(struct record *record);

static inline bool record_has_stack(const struct record *record)
{
    return record->type == RECORD_SAMPLE || record->type == RECORD_LEAVING;
}
