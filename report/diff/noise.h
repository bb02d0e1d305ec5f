/* Whether two sampled times differ by more than chance. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct sampled {
    double ns, ns_per_sample;
};

struct noise {
    double allowance;  /* the fraction by which runs may differ, however many samples they have */
    double deviations; /* how far out the samples must be beyond that */
};

/* Such that of `comparisons` that have no true difference, any shows one in under one diff of twenty. */
struct noise noise_for(size_t comparisons, double allowance);
/* Whether `a` is surely more than `factor` times `b`, by the samples alone. */
bool noise_exceeds(struct noise noise, struct sampled a, double factor, struct sampled b);
/* 1 or -1 if `a` is surely more or less than `factor` times `b`, with the allowance; otherwise 0. */
int noise_compare(struct noise noise, struct sampled a, double factor, struct sampled b);
/* The sampling error of the time, in ns, at 95% confidence. */
double sampled_error(struct sampled time);
