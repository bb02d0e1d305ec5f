/* Whether this machine and these events can do what a recording's options ask. */
#pragma once

#include "pmu/choice.h"
#include "pmu/sieve.h"
#include "tracer/recorder.h"

/* Makes the choice, which the caller frees also after an error. */
struct error *demands_choose(const struct recorder_options *options, struct choice *choice) MUST_CHECK;
/* Gives NULL where the filters stay out of the kernel. */
struct error *demands_make_sieve(const struct recorder_options *options, struct sieve **sieve) MUST_CHECK;
