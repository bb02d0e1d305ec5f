/* report --advice: what in a session is worth a look. Each rule is a file of SQL in this folder. */
#pragma once

#include "report/profile.h"
#include "report/table/table.h"

enum advice_status {
    ADVICE_FOUND,
    ADVICE_CLEAR,    /* the rule was judged, and found nothing */
    ADVICE_UNJUDGED, /* the evidence says why */
};

struct advice_rule {
    const char *key, *title;
    const char *sql;
};

/* What is unknown or does not apply is NULL or NAN. */
struct advice_item {
    const struct advice_rule *rule;
    enum advice_status status;
    double at_stake_ns;
    int64_t function_id; /* or 0 */
    char *function, *module;
    char *finding, *evidence, *next;
};

struct advice {
    struct profile profile;
    VEC(struct advice_item) items; /* the findings by the time at stake, and then the rules without one */
};

/* The commands that it suggests name the file, unless that `is_default`. */
struct advice_source {
    const char *path, *session;
    bool is_default;
};

struct error *advice_load(struct advice_source source, struct advice *advice) MUST_CHECK;
/* At most `most` findings; 0 is all. */
void advice_print(const struct advice *advice, size_t most, enum table_format format, FILE *out);
void advice_free(struct advice *advice);
#define AUTO_ADVICE CLEANUP(advice_free)
