/* A recording's event totals: of those that are sampled, and of those that can only be counted. */
#pragma once

#include "pmu/meter.h"
#include "pmu/sampler.h"
#include "tracer/front/ledger.h"

struct scaled_periods {
    double owed;
    uint64_t raw, scaled;
};

/* All zeroes but for the choice is a new one. */
struct metering {
    const struct choice *choice;
    struct meter *meter;                /* of the choice's `counted`, or NULL */
    VEC(struct scaled_periods) periods; /* of each sampled event's samples so far */
};

struct error *metering_start(struct metering *metering, struct meter_target target) MUST_CHECK;
void metering_stop(const struct metering *metering);
void metering_free(struct metering *metering);

/* Makes a sample stand for the turns that its event has missed, too. */
void metering_scale(struct metering *metering, struct tally so_far, struct record_sample *sample);
/* By how much that has stretched the time base's periods. */
double metering_time_factor(const struct metering *metering);
void metering_store(const struct metering *metering, const struct sampler *sampler, struct ledger *ledger);
