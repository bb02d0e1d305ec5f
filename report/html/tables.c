/* What comes straight from SQL: each thread's calls and timeline, and the spread of a sum. */
#include "base/embed.h"
#include "report/html/parts.h"
#include "store/query.h"

#include <math.h>

#define MOST_SLICES 300
#define FEWEST_SAMPLES_IN_SLICE 4 /* of a busy thread */

EMBED(html_tables_sql, "report/html/tables.sql");

/* 1, 2 or 5 times a power of ten. */
static int64_t slice_ns(const struct profile *profile)
{
    double least = fmax((double)profile->session.duration_ns / MOST_SLICES,
                        FEWEST_SAMPLES_IN_SLICE * profile_ns_per_sample(profile));
    int64_t power = 1000;
    while (5 * (double)power < least && power < INT64_MAX / 100)
        power *= 10;
    return (double)power >= least ? power : 2 * (double)power >= least ? 2 * power : 5 * power;
}

static void put_row(struct json *json, struct query *row)
{
    json_begin(json, NULL, JSON_ROW);
    for (int i = 0; i < query_column_count(row); i++) {
        if (query_type(row, i) == VALUE_TEXT)
            json_text(json, query_column_name(row, i), query_text(row, i));
        else
            json_real(json, query_column_name(row, i), query_real(row, i));
    }
    json_end(json);
}

/* `parameter` is 0 for a query that has none. */
static struct error *put_query(struct page *page, const char *name, int64_t parameter)
{
    AUTO_QUERY struct query *query = NULL;
    TRY(query_named(page->store, html_tables_sql, name, &query));
    if (parameter)
        query_restart_with(query, parameter);
    json_begin(&page->json, name, JSON_TABLE);
    while (query_next(query))
        put_row(&page->json, query);
    json_end(&page->json);
    return query_error(query);
}

struct error *page_put_tables(struct page *page)
{
    int64_t slice = slice_ns(&page->profile);
    json_int(&page->json, "sliceLength", slice);
    TRY(put_query(page, "threads", 0));
    TRY(put_query(page, "threadCalls", 0));
    TRY(put_query(page, "spread", 0));
    return put_query(page, "slices", slice);
}
