/* A target's memory, through /proc/PID/mem, which can write to code. */
#pragma once

#include "patcher/stub.h"

#include <sys/types.h>

struct memory {
    int fd;
    pid_t stopped; /* 0, or a thread in it that cannot go away, by which long reads are three times as fast */
};

static inline struct memory memory_through(struct memory memory, pid_t stopped)
{
    return (struct memory){memory.fd, stopped};
}

struct error *memory_open(pid_t tid, struct memory *memory) MUST_CHECK;
void memory_close(struct memory *memory);

/* These fail when the process is gone or the range is not mapped, which callers expect and need no words for.
 */
bool memory_read(struct memory memory, run_addr address, void *bytes, size_t size);
bool memory_write(struct memory memory, run_addr address, const void *bytes, size_t size);
/* As much as is mapped. */
size_t memory_read_some(struct memory memory, run_addr address, void *bytes, size_t size);

/* Has the kernel make the process's own copy of a page of code, which is most of the cost of the first write.
 */
void memory_unshare(struct memory memory, run_addr address, uint8_t original);

/* Makes edits to code that no thread is running. Sorts them. */
bool edits_apply(struct memory memory, edit_vec *edits);
/* Makes them, in their order, while other threads run. A thread may meet an int3 on any of them. */
bool edits_apply_live(struct memory memory, const edit_vec *edits);
/* The same for many instructions of one phase that do not depend on each other. */
bool edits_apply_guarded(struct memory memory, edit_vec *edits);
/* The doors of a replica. An int3 stands on each from the start, so that no thread gets into the original. */
bool edits_apply_doors(struct memory memory, edit_vec *edits);
/* Takes back, from code that no thread is running, those that are in place, wholly or in part. Whatever the
 * program has written over one stays. Only the first EDIT_CHECKED bytes of `after` matter. */
bool edits_undo(struct memory memory, edit_vec *edits);
#define EDIT_CHECKED 5

/* Reads ahead, for many small comparisons in ascending order. */
struct code_reader {
    struct memory memory;
    run_addr start;
    size_t size;
    uint8_t bytes[8 * PAGE_BYTES];
};

void code_reader_begin(struct code_reader *reader, struct memory memory);
bool code_reader_matches(struct code_reader *reader, run_addr address, const uint8_t *expected, uint8_t size);
