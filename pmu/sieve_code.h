/* The sieve's BPF programs, and the memory that they share with tripline. */
#pragma once

#include "pmu/bpf.h"
#include "pmu/sieve.h"

#include <sys/stat.h>

#define SIEVE_BOUNDS 256 /* a power of two */
#define SIEVE_RANGES_MAX (SIEVE_BOUNDS / 2 - 1)
#define SIEVE_SLOTS 256 /* a power of two */

/* Each range's start and end, and then UINT64_MAX: an address is dropped if an odd number are not above it.
 */
struct sieve_tables {
    uint64_t code[SIEVE_BOUNDS], data[SIEVE_BOUNDS];
};

struct sieve_slot {
    _Atomic uint64_t owner; /* a pid, or 0 */
    _Atomic uint64_t stamp; /* 0 while the tables are not to be used; never the same twice */
    struct sieve_tables tables;
};

struct sieve_shared {
    struct sieve_totals dropped;
    struct sieve_tables common;
    struct sieve_slot slots[SIEVE_SLOTS]; /* by the low bits of the pid */
};

struct sieve_setting {
    int memory; /* holds a struct sieve_shared */
    struct stat pid_namespace;
};

void sieve_tables_write(struct sieve_tables *tables, const struct sieve_rule *rule);

/* For a perf event: returns 0 to drop the sample. */
bpf_code sieve_filter_code(const struct sieve_setting *setting, bool has_data, bool is_time_base);
/* For a raw tracepoint: makes the process that passes it lose its slot. */
bpf_code sieve_guard_code(const struct sieve_setting *setting, bool by_any_thread);
