/* Tables straight from SQL: the user's queries, the sessions, and the schema. */
#pragma once

#include "report/table/table.h"
#include "store/store.h"

/* These two follow store_begin_reading(). */
/* Runs nothing unless every statement is sound. In JSON the rows of all of them make one array. */
struct error *listing_print_script(struct store *store, const char *script, enum table_format format,
                                   FILE *out) MUST_CHECK;
struct error *listing_print_sessions(struct store *store, enum table_format format, FILE *out) MUST_CHECK;

void listing_print_schema(enum table_format format, FILE *out);
