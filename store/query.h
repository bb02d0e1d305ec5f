/* Read-only SQL on the public views: tripline's own queries, and the user's. */
#pragma once

#include "store/store.h"

#include <stdbool.h>

struct query;

enum value_type {
    VALUE_NULL,
    VALUE_INT,
    VALUE_REAL,
    VALUE_TEXT,
};

/* Call it once, before any query. It restricts the views to the session that `selector` names, as for
 * store_find_session(), or with NULL shows them all. Every query after it sees the same moment of a
 * recording. */
struct error *store_begin_reading(struct store *store, const char *selector) MUST_CHECK;
/* The same views, for a connection that goes on to write. */
struct error *store_use_own_views(struct store *store, const char *selector) MUST_CHECK;
/* Lets go of the file, once all queries have run to their end. */
void store_end_reading(struct store *store);

/* The statement that follows "-- name: NAME" in the text of an .sql file. */
struct error *query_named(struct store *store, const char *file, const char *name,
                          struct query **query) MUST_CHECK;
/* The next statement of the user's `script`, from `*rest`, which it advances; NULL at the end. Anything that
 * would write or reach another file is refused. */
struct error *query_from_user(struct store *store, const char *script, const char **rest,
                              struct query **query) MUST_CHECK;
/* Sets ?1. The text must outlive the query. */
void query_bind(struct query *query, const char *text);
/* Goes back to before the first row, with another ?1. */
void query_restart_with(struct query *query, int64_t number);

/* Steps to the next row. After false, query_error() tells a failure from the end. */
bool query_next(struct query *query);
struct error *query_error(struct query *query) MUST_CHECK;

int query_column_count(const struct query *query);
const char *query_column_name(const struct query *query, int column);
/* A blob counts as text, and reads as hexadecimal digits. */
enum value_type query_type(const struct query *query, int column);
int64_t query_int(const struct query *query, int column);
/* NAN for NULL. */
double query_real(const struct query *query, int column);
/* NULL for NULL. Valid until the next call on this query. */
const char *query_text(struct query *query, int column);

void query_free(struct query *query);
void query_cleanup(struct query **query);
#define AUTO_QUERY CLEANUP(query_cleanup)

/* Called for each view, with a NULL column, and then for each of its columns. */
typedef void schema_visitor(void *context, const char *view, const char *column, const char *description);
void store_describe_views(schema_visitor *visit, void *context);
