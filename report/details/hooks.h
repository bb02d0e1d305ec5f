/* The counters of `record --hook`. */
#pragma once

#include "report/profile.h"
#include "report/table/sheet.h"

/* A row of the view `hook_counters`, or a function in which a hook could not run at all. */
struct hook_count {
    int64_t function_id, value_seen, calls;
    char *hook, *function, *module;
    char *counter;        /* or NULL */
    char *why_incomplete; /* or NULL */
};

typedef VEC(struct hook_count) hook_counts; /* the most called function first */

/* After store_begin_reading(). `name` is NULL for all functions. */
struct error *hook_counts_load(struct store *store, const struct profile_session *session, const char *name,
                               hook_counts *counts) MUST_CHECK;
void hook_counts_free(hook_counts *counts);
void hook_counts_print(const hook_counts *counts, size_t rows, enum table_format format, FILE *out);
