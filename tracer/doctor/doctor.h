/* What this machine allows. Facts come from trying, on children of our own; advice comes from facts alone, so
 * that it can be tested for machines that are not at hand. */
#pragma once

#include "base/vec.h"

#include <limits.h>
#include <stdbool.h>

#define SETTING_ABSENT INT_MIN
#define USUAL_RING_BYTES ((size_t)512 << 10)

/* A trial gives 0 or an errno value. One that a seccomp filter kills gives TRIAL_KILLED. */
#define TRIAL_KILLED (-1)

struct doctor_trials {
    int trace_launched; /* a process that has named its tracer, as a command under `record` does */
    int trace_stranger; /* one that has not, and is no descendant of the tracer */
    int write_code;
    int share_memory;
    int perf_user, perf_kernel, perf_cycles, perf_system;
    int bpf;
    int tracepoints, msr, power; /* ENODEV if there are none */
};

struct doctor_facts {
    struct doctor_trials trials;
    size_t ring_bytes; /* for each CPU; 0 if there can be no rings */
    int yama_scope, perf_paranoid, kptr_restrict;
    bool is_root, may_trace_anyone, has_seccomp;
    bool sees_kernel_symbols, has_libc_symbols;
};

enum verdict {
    VERDICT_OK,
    VERDICT_EXTRA,   /* only a special recording would miss it */
    VERDICT_LIMITED, /* recording works, with less */
    VERDICT_BROKEN,  /* counting cannot work */
};

struct finding {
    const char *subject;
    enum verdict verdict;
    char *text;      /* what was found, and what follows from it */
    const char *fix; /* or NULL */
};

typedef VEC(struct finding) finding_vec;

void doctor_examine(struct doctor_facts *facts);
void doctor_advise(const struct doctor_facts *facts, finding_vec *findings);
void findings_free(finding_vec *findings);
