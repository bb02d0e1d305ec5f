/* Samples are taken as Poisson. Given how many two sessions have together, their split is then binomial, and
 * a likelihood-ratio test judges it. Unlike a test of the difference against its error, that holds where a
 * side has few samples or none, as when a function's calls have grown a thousandfold. */
#include "report/diff/noise.h"

#include <math.h>

#define FALSE_ALARMS 0.05

struct noise noise_for(size_t comparisons, double allowance)
{
    /* Both tails beyond z hold less than exp(-z²/2). */
    return (struct noise){allowance, sqrt(2 * log(fmax((double)comparisons, 1) / FALSE_ALARMS))};
}

static double surprise(double seen, double expected)
{
    return seen > 0 ? seen * log(seen / expected) : 0;
}

bool noise_exceeds(struct noise noise, struct sampled a, double factor, struct sampled b)
{
    /* Half a sample goes over, as samples are whole. */
    double in_a = a.ns / a.ns_per_sample - 0.5, in_b = b.ns / b.ns_per_sample + 0.5, all = in_a + in_b;
    double odds = factor * b.ns_per_sample / a.ns_per_sample;
    double due_to_b = all / (1 + odds), due_to_a = due_to_b * odds;
    return in_a > due_to_a &&
           2 * (surprise(in_a, due_to_a) + surprise(in_b, due_to_b)) > noise.deviations * noise.deviations;
}

int noise_compare(struct noise noise, struct sampled a, double factor, struct sampled b)
{
    double room = 1 + noise.allowance;
    return (int)noise_exceeds(noise, a, factor * room, b) - (int)noise_exceeds(noise, b, room / factor, a);
}

double sampled_error(struct sampled time)
{
    return 1.96 * sqrt(time.ns * time.ns_per_sample);
}
