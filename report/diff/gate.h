/* --fail-on: a limit on how much any function may grow. */
#pragma once

#include "report/diff/diff.h"

struct gate {
    const char *text; /* as typed */
    bool is_on_time;  /* and not on calls */
    bool is_relative;
    double limit; /* a percentage, or calls */
};

struct gate_verdict {
    bool has_failed;
    VEC(char *) lines; /* for the user: the functions at fault, and then the outcome */
};

/* "calls>5%", "calls>1000" or "time>50%". A mistake is an error with the code EINVAL. */
struct error *gate_parse(const char *text, struct gate *gate) MUST_CHECK;
/* Marks the changes, and adds to the verdict. Sessions that cannot be judged at all fail. */
void gate_apply(const struct gate *gate, struct diff *diff, struct gate_verdict *verdict);
void gate_verdict_free(struct gate_verdict *verdict);
