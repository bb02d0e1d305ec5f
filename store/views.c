#include "store/views.h"

#include "base/embed.h"
#include "store/query.h"

#include <inttypes.h>
#include <string.h>

EMBED(views_sql, "store/views.sql");

struct span {
    const char *start;
    int length;
};

struct view {
    struct span name, description, select;
};

#define SPAN(span) (span).length, (span).start /* for "%.*s" */

static struct span span_between(const char *start, const char *end)
{
    return (struct span){start, (int)(end - start)};
}

/* Steps to the next view. All zeroes is before the first. */
static bool view_next(struct view *view)
{
    static const char opening[] = "\nCREATE VIEW ";
    const char *create = strstr(view->select.start ? view->select.start : views_sql, opening);
    if (!create)
        return false;
    const char *line_before = memrchr(views_sql, '\n', (size_t)(create - views_sql));
    const char *name = create + strlen(opening);
    view->description = span_between(line_before + strlen("\n-- "), create);
    view->name = span_between(name, strchr(name, ' '));
    view->select = span_between(strchr(name, '\n') + 1, strstr(name, ";\n"));
    return true;
}

struct error *views_create(struct store *store)
{
    return database_run(store, views_sql);
}

struct error *views_drop(struct store *store)
{
    for (struct view view = {0}; view_next(&view);) {
        AUTO_FREE char *drop = text_format("DROP VIEW IF EXISTS main.%.*s", SPAN(view.name));
        TRY(database_run(store, drop));
    }
    return NULL;
}

struct error *views_overlay(struct store *store, int64_t session_id)
{
    for (struct view view = {0}; view_next(&view);) {
        const char *key = strncmp(view.name.start, "sessions ", strlen("sessions ")) ? "session_id" : "id";
        AUTO_FREE char *select = session_id ? text_format("SELECT * FROM (%.*s) WHERE %s = %" PRId64,
                                                          SPAN(view.select), key, session_id)
                                            : text_format("%.*s", SPAN(view.select));
        AUTO_FREE char *create = text_format("CREATE TEMP VIEW %.*s AS %s", SPAN(view.name), select);
        TRY(database_run(store, create));
    }
    return NULL;
}

static void describe_columns(const struct view *view, const char *name, schema_visitor *visit, void *context)
{
    const char *end = view->select.start + view->select.length;
    for (const char *at = view->select.start; (at = strstr(at, " -- ")) && at < end; at = strchr(at, '\n')) {
        const char *word = memrchr(view->select.start, ' ', (size_t)(at - view->select.start));
        AUTO_FREE char *column = text_format("%.*s", (int)strcspn(word + 1, ", "), word + 1);
        AUTO_FREE char *description = text_format("%.*s", SPAN(span_between(at + 4, strchr(at, '\n'))));
        visit(context, name, column, description);
    }
}

void store_describe_views(schema_visitor *visit, void *context)
{
    for (struct view view = {0}; view_next(&view);) {
        AUTO_FREE char *name = text_format("%.*s", SPAN(view.name));
        AUTO_FREE char *description = text_format("%.*s", SPAN(view.description));
        visit(context, name, NULL, description);
        describe_columns(&view, name, visit, context);
    }
}
