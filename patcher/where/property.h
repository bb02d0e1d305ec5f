/* What a condition can ask about a function. */
#pragma once

#include "patcher/where/callgraph.h"

enum value_kind {
    VALUE_UNKNOWN,
    VALUE_NUMBER,
    VALUE_TEXT,
};

struct value {
    enum value_kind kind;
    int64_t number;
    char *text; /* the caller frees it */
};

struct property {
    const char *name;
    enum value_kind kind;
    bool needs_libraries; /* and not only the function's own module */
    struct value (*get)(struct callgraph *graph, struct candidate candidate);
};

/* A question that takes a pattern, such as reaches('write'). */
struct relation {
    const char *name;
    bool needs_libraries;
    struct value (*get)(struct callgraph *graph, struct candidate candidate, const struct pattern *pattern);
};

/* Each list ends with a NULL name. */
extern const struct property properties[];
extern const struct relation relations[];

struct error *relation_too_many_patterns(void) MAKES_ERROR;
/* Parses a relation's argument, which may be NULL. */
struct error *relation_parse(const struct relation *relation, const char *argument,
                             struct pattern *pattern) MUST_CHECK;
