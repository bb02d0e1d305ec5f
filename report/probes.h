/* The hits of `record --probe`, summed up by probe, function and value. */
#pragma once

#include "report/profile.h"
#include "report/sheet.h"

struct probe_line {
    char *probe;
    char *function, *module; /* NULL for a probe without hits */
    char *value;             /* such as "arg0"; NULL if the probe has none */
    int64_t function_id, hits, least, most;
    double mean;
};

typedef VEC(struct probe_line) probe_lines;

/* After store_begin_reading(). `name` is NULL for all functions. */
struct error *probe_lines_load(struct store *store, const struct profile *profile, const char *name,
                               probe_lines *lines) MUST_CHECK;
void probe_lines_free(probe_lines *lines);
void probe_lines_print(const probe_lines *lines, size_t rows, enum table_format format, FILE *out);
