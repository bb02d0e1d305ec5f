/* The kernel's records, decoded. */
#pragma once

#include "base/proc.h"

#include <linux/perf_event.h>

/* What every event asks for, so that all records but samples end alike. An event may add PERF_SAMPLE_PERIOD.
 */
#define RECORD_SAMPLE_TYPE \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

enum record_type {
    RECORD_SAMPLE,
    RECORD_MAPPING, /* of executable memory */
    RECORD_FORK,    /* a new thread or process */
    RECORD_EXEC,
    RECORD_RENAME,
    RECORD_EXIT,
    RECORD_LOST,
    RECORD_THROTTLE,
};

struct record_sample {
    run_addr ip;
    uint64_t period;
    uint32_t event; /* its index in the choice */
    bool in_kernel;
};

struct record_mapping {
    run_addr start, end;
    file_offset offset;
    struct file_id file;
    uint64_t generation; /* tells apart the files that have had one inode number, or is 0 */
    const char *path;    /* as the kernel wrote it: "//anon", "[vdso]", "/bin/sh (deleted)" */
};

struct record {
    enum record_type type;
    int32_t cpu;
    uint64_t time_ns;
    pid_t pid, tid; /* whom it is about */
    pid_t writer;   /* the thread that was running */
    uint64_t id;    /* of the event that wrote it, or that one was inherited from */
    union {
        struct record_sample sample;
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
/* False for a record that is damaged or of no use here. A path points into `raw`. `attr` is the writing
 * event's. */
bool record_decode(const struct perf_event_header *raw, const struct perf_event_attr *attr,
                   struct record *record);
