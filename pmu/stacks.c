#include "pmu/stacks.h"

#include "pmu/registers.h"

#include <unistd.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

#define PLAIN_RING_BYTES (512 * KIB) /* what an ordinary user may lock for each CPU by default */
#define ROOMY_RING_BYTES (4 * MIB)
#define VAST_RING_BYTES (16 * MIB)
#define ALL_RINGS_BYTES (128 * MIB)

/* A copy takes its full size in the ring, however shallow the stack is. */
#define COPY_BYTES_MAX (32 * KIB)
#define COPY_BYTES_MIN (8 * KIB)
#define COPIES_PER_RING 64
#define BUSY_COPIES_PER_RING 1024
/* Enough to unwind the innermost function, whose frame pointer is often not set. */
#define LEAF_COPY_BYTES 256

size_t stacks_ring_bytes(enum stack_method method, bool is_busy)
{
    bool copies = method == STACK_METHOD_COPY;
    size_t bytes = copies && is_busy   ? VAST_RING_BYTES
                   : copies || is_busy ? ROOMY_RING_BYTES
                                       : PLAIN_RING_BYTES;
    long cpus = sysconf(_SC_NPROCESSORS_ONLN);
    while (bytes > PLAIN_RING_BYTES && cpus > 0 && bytes * (size_t)cpus > ALL_RINGS_BYTES)
        bytes /= 2;
    return bytes;
}

void stacks_request_kernel(struct perf_event_attr *attr)
{
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER;
    attr->sample_regs_user = registers_perf_mask();
    attr->exclude_callchain_user = true;
    attr->exclude_callchain_kernel = attr->exclude_kernel; /* or it takes privilege */
}

void stacks_request(struct perf_event_attr *attr, enum stack_method method, bool is_busy, size_t ring_bytes)
{
    if (method == STACK_METHOD_NONE)
        return;
    stacks_request_kernel(attr);
    size_t bytes = COPY_BYTES_MAX, copies = is_busy ? BUSY_COPIES_PER_RING : COPIES_PER_RING;
    while (bytes > COPY_BYTES_MIN && bytes * copies > ring_bytes)
        bytes /= 2;
    attr->sample_type |= PERF_SAMPLE_STACK_USER;
    attr->sample_stack_user = method == STACK_METHOD_COPY ? (uint32_t)bytes : LEAF_COPY_BYTES;
    attr->exclude_callchain_user = method == STACK_METHOD_COPY;
}
