/* System calls made by a stopped thread of the target, on our behalf. A scope always gives the thread back as
 * it was, in a stop from which the kernel restarts an interrupted system call. */
#pragma once

#include "tracer/control/model.h"

#define REMOTE_DATA_MAX 32
#define REMOTE_CODE_MAX 192

struct remote {
    struct thread *thread;
    bool begun;
    bool lost; /* the thread has died, or does not stop */
    uint64_t mask;
    run_addr code;
    bool borrowed; /* `code` is in the slack at the end of the program's own */
};

/* A signal that the thread was stopped for is dropped. Nothing happens until the first call. */
#define REMOTE_SCOPE(name, in_thread) CLEANUP(remote_end) struct remote name = {.thread = (in_thread)}
void remote_end(struct remote *remote);

struct remote_call {
    const char *name;
    long number;
    uint64_t arguments[6];
    /* If `size` is not 0, argument number `data_argument` points to a read-only copy of `data`. */
    const void *data;
    size_t size;
    unsigned data_argument;
};

/* The error's code is the call's errno. `result` may be NULL. */
struct error *remote_run(struct remote *remote, struct remote_call call, uint64_t *result) MUST_CHECK;

#define REMOTE_CALL(remote, result, call, ...)                                                        \
    remote_run(remote,                                                                                \
               (struct remote_call){.name = #call, .number = SYS_##call, .arguments = {__VA_ARGS__}}, \
               result)
