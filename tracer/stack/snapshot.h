/* Every thread's stack now, taken one thread after another. */
#pragma once

#include "tracer/stack/unwind.h"

struct thread_stack {
    pid_t tid;
    char *name;
    char state;    /* its letter in /proc before we came */
    bool is_stuck; /* it had to be stopped for more of its stack, and did not stop */
    struct stack stack;
};

struct snapshot {
    pid_t pid;
    VEC(struct thread_stack) threads; /* the main one first */
    struct memory memory;
    struct unwinder *unwinder; /* has the mappings that the addresses lie in */
};

#define AUTO_SNAPSHOT CLEANUP(snapshot_free)

/* Nothing is traced any more when this returns. */
struct error *snapshot_take(pid_t pid, struct snapshot *snapshot) MUST_CHECK;
void snapshot_free(struct snapshot *snapshot);
