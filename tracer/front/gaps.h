/* The session's notes on what the samples have missed. */
#pragma once

#include "pmu/sampler.h"
#include "tracer/front/ledger.h"

/* The CPU time that is meant to pass between two samples of the time base. */
double gaps_sample_ns(const struct choice *choice, double ns_per_unit);
/* `has_waits`: blocked time comes from the same rings. */
void gaps_note(struct ledger *ledger, const struct choice *choice, struct sampler_totals totals,
               bool has_waits);
