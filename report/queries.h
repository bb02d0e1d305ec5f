/* The queries of queries.sql. */
#pragma once

#include "store/query.h"

typedef void row_reader(void *context, struct query *row);

struct error *queries_open(struct store *store, const char *name, struct query **query) MUST_CHECK;
/* Calls `read` for each row of the named query. */
struct error *queries_read(struct store *store, const char *name, row_reader *read, void *context) MUST_CHECK;
