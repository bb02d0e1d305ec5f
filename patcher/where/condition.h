/* An SQL condition on the properties of functions, as given to --where. */
#pragma once

#include "base/bitset.h"
#include "patcher/where/property.h"

#define CONDITION_BYTES_MAX (1 << 20)

/* A relation with a pattern that is spelt out in the condition. */
struct question {
    const struct relation *relation;
    struct pattern pattern;
};

struct condition {
    char *text;       /* on one line, without comments */
    char *sql;        /* as SQLite gets it */
    uint64_t columns; /* a bit for each of `properties` that it reads */
    VEC(struct question) questions;
    bool needs_libraries;
};

/* A wrong one gives SQLite's message, and the names that may be used. */
struct error *condition_parse(const char *text, struct condition *condition) MUST_CHECK;
void condition_free(struct condition *condition);

bool condition_reads(const struct condition *condition, const char *column);

/* `chosen` holds indexes of the study's functions. This takes out those for which the condition is not true.
 */
struct error *condition_narrow(const struct condition *condition, struct callgraph *graph,
                               struct study *study, struct bitset *chosen) MUST_CHECK;

/* condition_text.c: sets all but `columns`. */
struct error *condition_scan(const char *text, struct condition *condition) MUST_CHECK;
/* The hidden column that condition_scan() passes to each relation. */
#define CONDITION_ROW "_row"
