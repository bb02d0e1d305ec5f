/* What the kernel is asked to put in a sample, so that its stack can be known. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>

enum stack_method {
    STACK_METHOD_NONE,
    STACK_METHOD_COPY,  /* the top of the stack, to be unwound by the tables */
    STACK_METHOD_CHAIN, /* the kernel follows the frame pointers */
};

/* How large each ring should be. A busy event has thousands of samples a second, or bursts of them. */
size_t stacks_ring_bytes(enum stack_method method, bool is_busy);
/* Adds to `attr`, given how large the rings turned out. */
void stacks_request(struct perf_event_attr *attr, enum stack_method method, bool is_busy, size_t ring_bytes);
/* The kernel's frames and where user mode was left, but no more. */
void stacks_request_kernel(struct perf_event_attr *attr);
