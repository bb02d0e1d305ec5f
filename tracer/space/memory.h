/* A target's memory, through /proc/PID/mem, which can write to code. */
#pragma once

#include "base/address.h"
#include "base/error.h"

#include <stdbool.h>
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

/* These fail when the process is gone or the range is not mapped, which callers expect. */
bool memory_read(struct memory memory, run_addr address, void *bytes, size_t size);
bool memory_write(struct memory memory, run_addr address, const void *bytes, size_t size);
/* As much as is mapped. */
size_t memory_read_some(struct memory memory, run_addr address, void *bytes, size_t size);

/* Has the kernel make the process's own copy of a page of code: most of the first write's cost. */
void memory_unshare(struct memory memory, run_addr address, uint8_t original);

/* Reads ahead, for many small comparisons in ascending order. */
struct code_reader {
    struct memory memory;
    run_addr start;
    size_t size;
    uint8_t bytes[8 * PAGE_BYTES];
};

void code_reader_begin(struct code_reader *reader, struct memory memory);
bool code_reader_matches(struct code_reader *reader, run_addr address, const uint8_t *expected, uint8_t size);
