#include "report/queries.h"

#include "base/embed.h"

EMBED(report_queries_sql, "report/queries.sql");

struct error *queries_open(struct store *store, const char *name, struct query **query)
{
    return query_named(store, report_queries_sql, name, query);
}

struct error *queries_read(struct store *store, const char *name, row_reader *read, void *context)
{
    return queries_read_from(store, report_queries_sql, name, 0, read, context);
}

struct error *queries_read_from(struct store *store, const char *file, const char *name, int64_t parameter,
                                row_reader *read, void *context)
{
    AUTO_QUERY struct query *query = NULL;
    TRY(query_named(store, file, name, &query));
    query_restart_with(query, parameter);
    while (query_next(query))
        read(context, query);
    return query_error(query);
}

char *row_copy(struct query *row, int column, const char *otherwise)
{
    const char *text = query_text(row, column);
    return text || otherwise ? text_copy(text ? text : otherwise) : NULL;
}

const char *row_keep(holdings *owner, struct query *row, int column, const char *otherwise)
{
    char *copy = row_copy(row, column, NULL);
    return copy ? holdings_add(owner, copy) : otherwise;
}
