/* The session's notes on what the samples have missed. */
#pragma once

#include "pmu/sampler.h"
#include "tracer/front/ledger.h"

/* `has_waits`: blocked time comes from the same rings. */
void gaps_note(struct ledger *ledger, const struct choice *choice, struct sampler_totals totals,
               bool has_waits);
