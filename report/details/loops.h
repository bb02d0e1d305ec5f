/* The loops that ran, in the functions that `record --blocks` named. */
#pragma once

#include "report/profile.h"
#include "report/table/sheet.h"

/* A row of the view `loop_counts`. */
struct counted_loop {
    int64_t function_id, address, line, entries, trips;
    char *function, *module;
    char *file; /* or NULL */
};

typedef VEC(struct counted_loop) counted_loops; /* the most trips first */

/* After store_begin_reading(). `name` is NULL for all functions. */
struct error *loops_load(struct store *store, const struct profile_session *session, const char *name,
                         counted_loops *loops) MUST_CHECK;
void loops_free(counted_loops *loops);
void loops_print(const counted_loops *loops, size_t rows, enum table_format format, FILE *out);
