/* The addresses at which the filters are certain to keep no sample, now or later. */
#pragma once

#include "pmu/sieve.h"
#include "tracer/front/catalog.h"

/* A module that its process cannot unload. */
struct resident {
    struct module *module;
    uint64_t bias;
};

/* Holds until the process's next exec. All zeroes is an empty one. */
struct outside {
    struct sieve_rule rule;
    VEC(struct resident) residents; /* the program first */
};

/* What holds in every process. */
void outside_everywhere(const struct ledger *ledger, struct outside *outside);
/* Looks at the process as it is now. Finds nothing in one that is exiting. */
void outside_of_process(struct catalog *catalog, pid_t pid, struct outside *outside);
/* Whether the executable mapping has taken a resident's place after all. */
bool outside_is_upset_by(const struct outside *outside, const struct record_mapping *mapping);
void outside_free(struct outside *outside);
