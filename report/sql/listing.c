#include "report/sql/listing.h"

#include "base/vec.h"
#include "report/queries.h"
#include "report/sql/spelling.h"
#include "report/text/text.h"

#include <errno.h>

#define SCHEMA_NAME_WIDTH 18

typedef VEC(struct query *) query_vec;

static void queries_free(query_vec *queries)
{
    VEC_EACH (query, queries)
        query_free(*query);
    VEC_FREE(queries);
}

static void add_row(struct table *table, struct query *query)
{
    for (int i = 0; i < query_column_count(query); i++) {
        enum value_type type = query_type(query, i);
        if (type == VALUE_INT)
            table_add_int(table, query_int(query, i));
        else if (type == VALUE_REAL)
            table_add_real(table, query_real(query, i));
        else
            table_add_text(table, query_text(query, i));
    }
}

/* Numbers stay as SQL gave them, so that they can be pasted into the next query. */
static void add_user_column(struct table *table, const char *name)
{
    bool is_name = strcmp(name, "function") == 0;
    bool is_path = strcmp(name, "file") == 0 || strcmp(name, "path") == 0;
    table_add_column(table, name, is_name ? COLUMN_NAME : is_path ? COLUMN_PATH : COLUMN_PLAIN);
}

static void add_session_column(struct table *table, const char *name)
{
    bool is_duration = strcmp(name, "duration") == 0;
    bool is_needed = is_duration || !strcmp(name, "id") || !strcmp(name, "label") ||
                     !strcmp(name, "status") || !strcmp(name, "command");
    (is_needed ? table_add_column : table_add_optional_column)(table, name,
                                                               is_duration ? COLUMN_DURATION : COLUMN_PLAIN);
}

static struct error *add_result(struct table *table, struct query *query,
                                void (*add_column)(struct table *, const char *), FILE *out)
{
    /* A query that fails at once prints no heading. */
    bool has_row = query_next(query);
    TRY(query_error(query));
    if (query_column_count(query) > 0)
        table_start_over(table);
    for (int i = 0; i < query_column_count(query); i++)
        add_column(table, query_column_name(query, i));
    for (; has_row && !ferror(out); has_row = query_next(query))
        add_row(table, query);
    return query_error(query);
}

struct error *listing_print_script(struct store *store, const char *script, enum table_format format,
                                   FILE *out)
{
    CLEANUP(queries_free) query_vec queries = {0};
    for (const char *rest = script; *rest;) {
        struct query *query = NULL;
        TRY(spelling_suggest(script, query_from_user(store, script, &rest, &query)));
        if (query)
            VEC_PUSH(&queries, query);
    }
    if (queries.count == 0)
        return error_coded(EINVAL, "the query is empty");
    struct table *table = table_begin(format, out);
    struct error *error = NULL;
    for (size_t i = 0; !error && i < queries.count; i++)
        error = add_result(table, queries.items[i], add_user_column, out);
    store_end_reading(store); /* a pager may take its time over the table */
    table_end(table);
    return error;
}

struct error *listing_print_sessions(struct store *store, enum table_format format, FILE *out)
{
    AUTO_QUERY struct query *query = NULL;
    TRY(queries_open(store, format == FORMAT_TABLE ? "session_list" : "session_data", &query));
    struct table *table = table_begin(format, out);
    struct error *error = add_result(table, query, add_session_column, out);
    table_end(table);
    return error;
}

static void print_schema_line(void *out, const char *view, const char *column, const char *description)
{
    if (column) {
        AUTO_FREE char *lead = text_format("  %-*s ", SCHEMA_NAME_WIDTH, column);
        text_print_wrapped(out, lead, description);
        return;
    }
    bool bold = terminal_has_styles(out);
    AUTO_FREE char *lead = text_format("%s: ", view);
    fputs(bold ? "\n" STYLE_BOLD : "\n", out);
    text_print_wrapped(out, lead, description);
    fputs(bold ? STYLE_PLAIN : "", out);
}

static void add_schema_row(void *table, const char *view, const char *column, const char *description)
{
    table_add_text(table, view);
    table_add_text(table, column);
    table_add_text(table, description);
}

void listing_print_schema(enum table_format format, FILE *out)
{
    if (format == FORMAT_TABLE) {
        text_print_wrapped(out, "",
                           "These views open in any SQLite client. The tables under them are private.");
        store_describe_views(print_schema_line, out);
        return;
    }
    struct table *table = table_begin(format, out);
    table_add_column(table, "view", COLUMN_PLAIN);
    table_add_column(table, "column", COLUMN_PLAIN);
    table_add_column(table, "description", COLUMN_PLAIN);
    store_describe_views(add_schema_row, table);
    table_end(table);
}
