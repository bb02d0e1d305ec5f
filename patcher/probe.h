/* What --probe asks for: where, which values, and on what condition. */
#pragma once

#include "image/pattern.h"
#include "image/usdt.h"

#define PROBES_MAX 32
#define PROBE_BYTES_MAX 65536 /* of its text */
#define PROBE_VALUES_MAX 6
#define PROBE_TESTS_MAX 16

enum probe_kind {
    PROBE_ENTRY,
    PROBE_RETURN,
    PROBE_USDT,
};

#define PROBE_RETVAL 6
#define PROBE_CONSTANT 7

/* A value as the user wrote it. */
struct probe_term {
    uint8_t source; /* 0 to 5 for arg0 to arg5, or one of the two above */
    uint8_t size;   /* of its type, in bytes; 0: a whole register, or as the USDT note says */
    bool is_signed;
    int64_t constant;
};

enum probe_comparison {
    COMPARE_EQUAL,
    COMPARE_UNEQUAL,
    COMPARE_LESS,
    COMPARE_AT_MOST,
    COMPARE_GREATER,
    COMPARE_AT_LEAST,
};

#define PROBE_ACCEPT (UINT8_MAX - 1)
#define PROBE_REJECT UINT8_MAX

/* A condition is a list of these, which begins at the first. Terms are widened to 64 bits and then compared.
 */
struct probe_test {
    struct probe_term left, right;
    enum probe_comparison comparison;
    bool is_unsigned;
    uint8_t if_true, if_false; /* a later test, or one of the two above */
};

struct probe {
    char *text; /* as typed */
    enum probe_kind kind;
    struct pattern pattern; /* of an entry or a return */
    char *provider, *name;  /* of a USDT probe: globs */
    uint8_t value_count, test_count;
    struct probe_term values[PROBE_VALUES_MAX]; /* in the order of a hit's; none is a constant */
    struct probe_test tests[PROBE_TESTS_MAX];
};

typedef VEC(struct probe) user_probe_vec;

/* The error has two more lines: the text, and a caret under the mistake. */
struct error *probe_parse(const char *text, struct probe *probe) MUST_CHECK;
void probes_free(user_probe_vec *probes);

bool probe_names_usdt(const struct probe *probe, const struct usdt *usdt);
/* NULL, or why it cannot have the values that it asks for there. */
const char *probe_why_unreadable(const struct probe *probe, const struct usdt *usdt);
