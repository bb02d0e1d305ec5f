/* Named queries, by default those of queries.sql, and the texts of their rows. */
#pragma once

#include "report/holdings.h"
#include "store/query.h"

typedef void row_reader(void *context, struct query *row);

struct error *queries_open(struct store *store, const char *name, struct query **query) MUST_CHECK;
/* Calls `read` for each row of the named query. */
struct error *queries_read(struct store *store, const char *name, row_reader *read, void *context) MUST_CHECK;
/* The same for a query in the text of any .sql file. `parameter` is its ?1, if it has one. */
struct error *queries_read_from(struct store *store, const char *file, const char *name, int64_t parameter,
                                row_reader *read, void *context) MUST_CHECK;

/* A copy of the column's text, or else of `otherwise`. NULL if that is too. */
char *row_copy(struct query *row, int column, const char *otherwise);
/* The same, but the copy belongs to `owner`, and `otherwise` is not copied. */
const char *row_keep(holdings *owner, struct query *row, int column, const char *otherwise);
