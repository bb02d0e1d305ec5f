/* Three things keep a query from changing anything, so that a gap in one is no hole: the connection is
 * query-only, a statement that SQLite does not call read-only is refused, and an authorizer stops what SQLite
 * does call so but that reaches outside (ATTACH, most pragmas, extensions). */
#include "store/query.h"

#include "store/check.h"
#include "store/sessions.h"
#include "store/views.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define READ_ONLY "'tripline sql' only reads; to remove a session, use 'tripline sessions --delete ID'"
#define SCHEMA_HINT "'tripline sql --schema' lists the views and their columns"
#define STORED_VIEW_STEPS_PER_BYTE 100 /* of the file */

struct query {
    struct store *store;
    sqlite3_stmt *statement;
    bool from_user, needs_stored_views;
    struct error *error;
    char *spelt; /* what query_text() last returned, if SQLite does not own it */
};

static bool is_among(const char *word, const char *const *words)
{
    for (; *words; words++)
        if (sqlite3_stricmp(word, *words) == 0)
            return true;
    return false;
}

static bool pragma_only_reads(const char *name, const char *argument)
{
    static const char *const lookups[] = {"table_info",    "table_xinfo",       "table_list",
                                          "index_list",    "index_info",        "integrity_check",
                                          "quick_check",   "function_list",     "compile_options",
                                          "database_list", "foreign_key_check", NULL};
    static const char *const settings[] = {"user_version", "application_id", "journal_mode", "page_count",
                                           "page_size",    "freelist_count", "encoding",     NULL};
    return is_among(name, lookups) || (!argument && is_among(name, settings));
}

static int authorize(void *context, int action, const char *first, const char *second, const char *database,
                     const char *view)
{
    (void)context, (void)database, (void)view;
    static const char *const unsafe_functions[] = {"load_extension", "fts3_tokenizer", NULL};
    bool denied = action == SQLITE_ATTACH || action == SQLITE_DETACH ||
                  (action == SQLITE_PRAGMA && !pragma_only_reads(first, second)) ||
                  (action == SQLITE_FUNCTION && is_among(second, unsafe_functions));
    if (action == SQLITE_TRANSACTION) /* a script's BEGIN and COMMIT: it runs in one transaction anyway */
        return SQLITE_IGNORE;
    return denied ? SQLITE_DENY : SQLITE_OK;
}

/* A view that the file holds may be a stranger's, and endless. So a statement that needs one gets a limit. */
static void use_stored_views(struct store *store, bool are_used)
{
    database_allow_stored_views(store, are_used);
    if (are_used)
        watchdog_limit(store, STORED_VIEW_STEPS_PER_BYTE * store->size,
                       "holds a view that takes too long, and may never end; if you trust it, write its "
                       "SELECT into the query");
    else
        watchdog_lift_limit(store);
}

struct error *store_use_own_views(struct store *store, const char *selector)
{
    int64_t id = 0;
    if (selector)
        TRY(store_find_session(store, selector, &id));
    TRY(session_overlay_heartbeats(store));
    return views_overlay(store, id);
}

struct error *store_begin_reading(struct store *store, const char *selector)
{
    check_register(store->db);
    TRY(database_run(store, "BEGIN"));
    TRY(store_use_own_views(store, selector));
    TRY(database_run(store, "PRAGMA query_only = ON"));
    sqlite3_set_authorizer(store->db, authorize, NULL);
    return NULL;
}

void store_end_reading(struct store *store)
{
    sqlite3_set_authorizer(store->db, NULL, NULL);
    use_stored_views(store, false);
    if (!sqlite3_get_autocommit(store->db))
        error_free(database_run(store, "ROLLBACK"));
}

static struct query *query_wrap(struct store *store, sqlite3_stmt *statement, bool from_user)
{
    struct query *query = NEW(struct query);
    *query = (struct query){.store = store, .statement = statement, .from_user = from_user};
    return query;
}

struct error *query_named(struct store *store, const char *file, const char *name, struct query **query)
{
    sqlite3_stmt *statement = NULL;
    TRY(database_prepare(store, file, name, &statement));
    *query = query_wrap(store, statement, false);
    return NULL;
}

static const char *hint_for(const char *message)
{
    static const struct {
        const char *message, *hint;
    } hints[] = {
        {"no such table", SCHEMA_HINT},
        {"no such column", SCHEMA_HINT},
        {"ambiguous column", "put the view's name before it, as in profile.function"},
        {"cannot modify", READ_ONLY},
        {"may not be", READ_ONLY},
        {"to delete", READ_ONLY},
        {"not authorized", READ_ONLY},
        {"near \".\"", "the sqlite3 shell's dot commands do not work here; try --schema or --format"},
        {"incomplete input", "the query ends too soon; put all of it in one pair of quotes"},
    };
    for (size_t i = 0; i < COUNT_OF(hints); i++)
        if (strstr(message, hints[i].message))
            return hints[i].hint;
    return "the dialect is SQLite's, and 'tripline sql --help' has examples";
}

/* `line` is 0 where it is unknown or would not help. */
static struct error *user_error(struct store *store, size_t line)
{
    int code = sqlite3_errcode(store->db);
    if (code != SQLITE_ERROR && code != SQLITE_AUTH && code != SQLITE_MISMATCH && code != SQLITE_TOOBIG)
        return database_error(store);
    const char *message = sqlite3_errmsg(store->db);
    AUTO_FREE char *where = line ? text_format(" in line %zu", line) : text_copy("");
    return error_new("SQL error%s: %.200s; %s", where, message, hint_for(message));
}

static size_t line_of_error(sqlite3 *db, const char *script, const char *statement)
{
    const char *newline = strchr(script, '\n');
    if (!newline || !newline[1])
        return 0;
    const char *at = statement + strspn(statement, " \t\r\n");
#if SQLITE_VERSION_NUMBER >= 3038000
    int offset = sqlite3_error_offset(db);
    if (offset >= 0 && (size_t)offset <= strlen(statement))
        at = statement + offset;
#else
    (void)db;
#endif
    size_t line = 1;
    for (; script < at; script++)
        line += *script == '\n';
    return line;
}

static bool prepares(struct query *query, const char *sql, const char **rest, bool with_stored_views)
{
    query->needs_stored_views = with_stored_views;
    use_stored_views(query->store, with_stored_views);
    return sqlite3_prepare_v2(query->store->db, sql, -1, &query->statement, rest) == SQLITE_OK;
}

struct error *query_from_user(struct store *store, const char *script, const char **rest,
                              struct query **query)
{
    AUTO_QUERY struct query *prepared = query_wrap(store, NULL, true);
    while (!prepared->statement && **rest) {
        const char *start = *rest;
        if (!prepares(prepared, start, rest, false) && !prepares(prepared, start, rest, true))
            return user_error(store, line_of_error(store->db, script, start));
    }
    if (prepared->statement && !sqlite3_stmt_readonly(prepared->statement))
        return error_new("the statement would write; " READ_ONLY);
    if (sqlite3_bind_parameter_count(prepared->statement))
        return error_new("the query has a parameter, which nothing would fill; write its value in");
    *query = prepared->statement ? TAKE(prepared) : NULL;
    return NULL;
}

void query_bind(struct query *query, const char *text)
{
    sqlite3_bind_text(query->statement, 1, text, -1, SQLITE_STATIC);
}

void query_restart_with(struct query *query, int64_t number)
{
    sqlite3_reset(query->statement);
    sqlite3_bind_int64(query->statement, 1, number);
}

bool query_next(struct query *query)
{
    if (query->from_user && !sqlite3_stmt_busy(query->statement))
        use_stored_views(query->store, query->needs_stored_views);
    int result = sqlite3_step(query->statement);
    if (result != SQLITE_ROW && result != SQLITE_DONE && !query->error)
        query->error = query->from_user ? user_error(query->store, 0) : database_error(query->store);
    return result == SQLITE_ROW;
}

struct error *query_error(struct query *query)
{
    return TAKE(query->error);
}

int query_column_count(const struct query *query)
{
    return sqlite3_column_count(query->statement);
}

const char *query_column_name(const struct query *query, int column)
{
    return sqlite3_column_name(query->statement, column);
}

enum value_type query_type(const struct query *query, int column)
{
    switch (sqlite3_column_type(query->statement, column)) {
    case SQLITE_NULL:
        return VALUE_NULL;
    case SQLITE_INTEGER:
        return VALUE_INT;
    case SQLITE_FLOAT:
        return VALUE_REAL;
    default:
        return VALUE_TEXT;
    }
}

int64_t query_int(const struct query *query, int column)
{
    return sqlite3_column_int64(query->statement, column);
}

double query_real(const struct query *query, int column)
{
    return query_type(query, column) == VALUE_NULL ? (double)NAN
                                                   : sqlite3_column_double(query->statement, column);
}

const char *query_text(struct query *query, int column)
{
    if (sqlite3_column_type(query->statement, column) != SQLITE_BLOB)
        return (const char *)sqlite3_column_text(query->statement, column);
    const unsigned char *bytes = sqlite3_column_blob(query->statement, column);
    size_t size = (size_t)sqlite3_column_bytes(query->statement, column);
    free(query->spelt);
    query->spelt = alloc_zeroed(size + 1, 2);
    for (size_t i = 0; i < size; i++)
        snprintf(query->spelt + 2 * i, 3, "%02x", bytes[i]);
    return query->spelt;
}

void query_free(struct query *query)
{
    if (!query)
        return;
    sqlite3_finalize(query->statement);
    error_free(query->error);
    free(query->spelt);
    free(query);
}

void query_cleanup(struct query **query)
{
    query_free(*query);
}
