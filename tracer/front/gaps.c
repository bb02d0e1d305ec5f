#include "tracer/front/gaps.h"

#include "base/clock.h"

#include <inttypes.h>

/* Samples that cover less of the CPU time than this get a note, if there are enough of them to tell. */
#define MIN_COVERAGE 0.9
#define MIN_MISSING_SAMPLES 50
/* Less time than this in a kernel that is not sampled gets no warning. */
#define MIN_UNSEEN_SHARE 0.2
#define MIN_UNSEEN_NS (100 * NS_PER_MS)

double gaps_sample_ns(const struct choice *choice, double ns_per_unit)
{
    const struct perf_event_attr *attr = &choice_time_base(choice)->attr;
    return attr->freq ? (double)NS_PER_SECOND / (double)attr->sample_freq
                      : (double)attr->sample_period * ns_per_unit;
}

void gaps_note(struct ledger *ledger, const struct choice *choice, struct sampler_totals totals,
               bool has_waits)
{
    if (totals.throttles)
        ledger_warn(ledger,
                    "the kernel paused sampling %" PRIu64 " times for being too frequent, so some samples "
                    "are missing; give a lower -F or a higher -c",
                    totals.throttles);
    if (totals.lost && has_waits)
        ledger_warn(ledger, "records were lost, so some waits are missing or too long; --stacks fp or none "
                            "keeps up with more context switches");
    if (totals.has_kernel_time)
        ledger_note(ledger,
                    "the time in the kernel could not be measured apart, so it is spread over all functions");
    double sampled_ns = (double)totals.sampled * totals.ns_per_unit, due_ns = (double)totals.due_ns;
    double unseen_share = totals.unseen_ns / (totals.unseen_ns + sampled_ns);
    if (totals.unseen_ns >= MIN_UNSEEN_NS && unseen_share >= MIN_UNSEEN_SHARE)
        ledger_warn(ledger,
                    "about %.0f%% of the CPU time (%.2f s) was in the kernel, and is in no function's time; "
                    "root can sample it, and TRIPLINE_SAMPLER=timer charges it to the callers",
                    100 * unseen_share, totals.unseen_ns / NS_PER_SECOND);
    double missing_ns = due_ns - sampled_ns;
    if (sampled_ns < MIN_COVERAGE * due_ns &&
        missing_ns > MIN_MISSING_SAMPLES * gaps_sample_ns(choice, totals.ns_per_unit))
        ledger_warn(ledger, "the samples cover %.0f%% of the CPU time that was used, so times are too low%s",
                    100 * sampled_ns / due_ns,
                    totals.lost || totals.throttles ? "" : "; if threads are short-lived, a higher -F helps");
}
