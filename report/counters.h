/* Event totals, and what can be derived from them.
 *
 * Rates are per second of elapsed time. That is the counter called "duration_time" if the session has one, as
 * it must if the command ran more than once, and otherwise the session's duration. */
#pragma once

#include "report/profile.h"
#include "report/table/table.h"

/* With its unit. */
char *counter_show_value(const struct profile_counter *counter);
/* 0 rows is all. */
void counters_print(const struct profile *profile, size_t rows, enum table_format format, FILE *out);
/* Reads a session that is finished, and prints its counters: in a table, under the report's header. */
struct error *counters_print_session(const char *path, int64_t session_id, enum table_format format,
                                     FILE *out) MUST_CHECK;
