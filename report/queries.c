#include "report/queries.h"

#include "base/embed.h"

EMBED(report_queries_sql, "report/queries.sql");

struct error *queries_open(struct store *store, const char *name, struct query **query)
{
    return query_named(store, report_queries_sql, name, query);
}

struct error *queries_read(struct store *store, const char *name, row_reader *read, void *context)
{
    AUTO_QUERY struct query *query = NULL;
    TRY(queries_open(store, name, &query));
    while (query_next(query))
        read(context, query);
    return query_error(query);
}
