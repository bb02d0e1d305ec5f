/* The hits of `record --probe`, summed up by probe, function and value. */
#pragma once

#include "report/profile.h"
#include "report/table/sheet.h"

#define PROBE_VALUE_KINDS 7 /* arg0 to arg5, and retval */

struct value_range {
    int64_t count, least, most;
    double sum;
};

/* A probe in a function where it has hits, or a probe without any. */
struct probe_line {
    char *probe;
    char *function, *module; /* or NULL */
    int64_t probe_id, function_id, hits;
    struct value_range values[PROBE_VALUE_KINDS];
};

typedef VEC(struct probe_line) probe_lines;

/* After store_begin_reading(). `name` is NULL for all functions. */
struct error *probe_lines_load(struct store *store, const struct profile *profile, const char *name,
                               probe_lines *lines) MUST_CHECK;
void probe_lines_free(probe_lines *lines);
void probe_lines_print(const probe_lines *lines, size_t rows, enum table_format format, FILE *out);
