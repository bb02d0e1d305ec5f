/* Drops samples in the kernel, by their instruction or data address. It drops only what it is told to, and
 * forgets a process by itself at the moment of its exec, or of its first thread's exit. */
#pragma once

#include "base/ranges.h"
#include "pmu/event.h"

struct sieve;

/* The run-time addresses of samples to drop, tidy. Of very many ranges, the small ones are let through. */
struct sieve_rule {
    range_vec code;
    range_vec data; /* for events that have a data address */
};

struct sieve_totals {
    uint64_t samples; /* that were dropped */
    uint64_t periods; /* of those of the time base */
};

/* NULL and errno where the kernel is too old for it, or will not allow it. */
struct sieve *sieve_create(void);
void sieve_free(struct sieve *sieve);

/* Applies it to a perf descriptor of the event, and to those that inherit from that. False if it cannot. */
bool sieve_attach(struct sieve *sieve, int fd, const struct event *event);
bool sieve_is_attached(const struct sieve *sieve);

/* For every process and the kernel. Call it before the first sieve_attach(). */
void sieve_set_common(struct sieve *sieve, const struct sieve_rule *rule);
/* Ends the process's rule, and perhaps another's. Call it before looking at the process, so that an exec
 * between the look and sieve_set() voids the new rule. */
void sieve_claim(struct sieve *sieve, pid_t pid);
/* For the user mode of the process that was claimed last. Its children are not affected. */
void sieve_set(struct sieve *sieve, pid_t pid, const struct sieve_rule *rule);
void sieve_release(struct sieve *sieve, pid_t pid);

struct sieve_totals sieve_totals(const struct sieve *sieve);
