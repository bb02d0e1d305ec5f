/* How a process's CPU time divides between user mode and the kernel. No perf event tells an ordinary user. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* In clock ticks, with the children that were waited for. */
struct cpu_ticks {
    uint64_t user, system;
};

struct cpu_share {
    pid_t pid;
    struct cpu_ticks first, last;
    bool has_ended;
};

/* A `pid` of -1 is the whole machine, without its idle time. */
struct cpu_share cpu_share_begin(pid_t pid);
/* Keeps what it knew if the process is gone. */
void cpu_share_update(struct cpu_share *share);
/* The last update that counts. */
void cpu_share_end(struct cpu_share *share);
/* The part of `cpu_ns` that was spent in user mode; 0 if the ticks account for too little of it to tell. */
uint64_t cpu_share_user_ns(const struct cpu_share *share, uint64_t cpu_ns);
/* In both modes, since the beginning. It is only as fine as the ticks. */
uint64_t cpu_share_ns(const struct cpu_share *share);
