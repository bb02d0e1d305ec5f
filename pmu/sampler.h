/* Samples a process, with all the threads and children that it comes to have, through perf events. */
#pragma once

#include "pmu/choice.h"
#include "pmu/record.h"

struct sampler;

struct sampler_totals {
    uint64_t lost;      /* records that found their ring full */
    uint64_t throttles; /* times that the kernel paused an event for being too frequent */
    uint64_t sampled;   /* the periods of the time base's samples, added up */
    /* As of the last sampler_measure(): */
    uint64_t counted; /* the time base's own count */
    uint64_t cpu_ns;  /* the CPU time of all that is sampled, in both modes */
};

/* Gets all but RECORD_LOST and RECORD_THROTTLE. They are in order of time for each CPU only. */
typedef void sampler_visitor(void *context, const struct record *record);

/* Makes the rings. The choice must outlive the sampler. */
struct error *sampler_create(const struct choice *choice, struct sampler **sampler) MUST_CHECK;
void sampler_free(struct sampler *sampler);

/* Starts at once, or at the process's next exec. Its threads may be running. */
struct error *sampler_start(struct sampler *sampler, pid_t pid, bool at_exec) MUST_CHECK;
void sampler_stop(struct sampler *sampler);

int sampler_poll_fd(const struct sampler *sampler);
void sampler_drain(struct sampler *sampler, sampler_visitor *visit, void *context);

/* Reads the counters, which takes a system call for each event of each CPU and first thread. */
void sampler_measure(struct sampler *sampler);
struct sampler_totals sampler_totals(const struct sampler *sampler);
/* How much CPU time one unit of the time base stands for, as of the last sampler_measure(); 0 if unknown. */
double sampler_ns_per_unit(const struct sampler *sampler);
