/* Samples a process, with all the threads and children that it comes to have, through perf events. */
#pragma once

#include "pmu/choice.h"
#include "pmu/record.h"
#include "pmu/sieve.h"
#include "pmu/stacks.h"
#include "pmu/tally.h"

/* In place of a process's id. */
#define EVERY_PROCESS (-1)

struct sampler;

struct sampler_options {
    enum stack_method stacks;
    bool waits;          /* report every context switch, if sampler_can_see_waits() */
    bool pumped;         /* empty the rings in the background, from sampler_start() on */
    bool is_crowded;     /* every CPU may give samples all the time */
    bool data_mappings;  /* report those that are not executable too */
    struct sieve *sieve; /* or NULL. It must outlive the sampler */
    bool no_children;    /* leave out the processes that it starts, where the kernel can */
};

struct sampler_totals {
    uint64_t lost;      /* records that found their ring full, and clock ticks that the kernel missed */
    uint64_t throttles; /* times that the kernel paused an event for being too frequent */
    uint64_t sampled;   /* the periods of the time base's samples, those that the sieve dropped too */
    /* As of the last sampler_measure(): */
    uint64_t counted;     /* the time base's own count */
    uint64_t cpu_ns;      /* the CPU time of all that is sampled, in both modes */
    uint64_t due_ns;      /* the part of it that the samples should add up to; 0 if that is not known */
    double ns_per_unit;   /* the CPU time that one unit of the time base stands for */
    bool has_kernel_time; /* which could not be taken out of that, though only user mode is sampled */
    double unseen_ns;     /* the time in the kernel that the samples leave out; NAN if that is not known */
};

/* Gets all but RECORD_LOST and RECORD_THROTTLE. They are in order of time for each CPU only. */
typedef void sampler_visitor(void *context, const struct record *record);

bool sampler_can_see_waits(void);

/* Makes the rings. The choice must outlive the sampler. */
struct error *sampler_create(const struct choice *choice, struct sampler_options options,
                             struct sampler **sampler) MUST_CHECK;
void sampler_free(struct sampler *sampler);

/* Starts at once, or at the process's next exec. Its threads may be running. `pid` may be EVERY_PROCESS. */
struct error *sampler_start(struct sampler *sampler, pid_t pid, bool at_exec) MUST_CHECK;
/* After an exec: starts the groups with breakpoints on names, which the choice now has addresses for. The
 * process has one thread. */
struct error *sampler_start_watching(struct sampler *sampler) MUST_CHECK;
void sampler_stop(struct sampler *sampler);

int sampler_poll_fd(const struct sampler *sampler);
void sampler_drain(struct sampler *sampler, sampler_visitor *visit, void *context);

/* Now and then, and once at the end. */
void sampler_measure(struct sampler *sampler, bool is_last);
struct sampler_totals sampler_totals(const struct sampler *sampler);
/* Of one of the choice's events, as of the last sampler_measure(). */
struct tally sampler_tally(const struct sampler *sampler, size_t event);
/* False if the tallies hold some threads twice, or children that were not wanted. */
bool sampler_has_totals(const struct sampler *sampler);
