#include "store/check.h"

#include "base/embed.h"
#include "store/migrate.h"
#include "store/sessions.h"

EMBED(check_sql, "store/check.sql");

#define LARGEST_AMOUNT (UINT64_C(1) << 62) /* 146 years, in nanoseconds */

static struct error *require_table(struct store *store, sqlite3_stmt *has_table, sqlite3_stmt *wanted)
{
    sqlite3_bind_value(has_table, 1, sqlite3_column_value(wanted, 0));
    sqlite3_bind_value(has_table, 2, sqlite3_column_value(wanted, 1));
    bool is_there = sqlite3_step(has_table) == SQLITE_ROW;
    TRY(database_finished(store, has_table));
    if (is_there)
        return NULL;
    AUTO_FREE char *how =
        text_format("'%s' is missing or was changed", (const char *)sqlite3_column_text(wanted, 0));
    return database_damaged(store, how);
}

static struct error *compare_tables(struct store *store, struct store *model)
{
    AUTO_STATEMENT sqlite3_stmt *wanted = NULL;
    AUTO_STATEMENT sqlite3_stmt *has_table = NULL;
    TRY(database_prepare(model, check_sql, "tables", &wanted));
    TRY(database_prepare(store, check_sql, "has_table", &has_table));
    while (sqlite3_step(wanted) == SQLITE_ROW)
        TRY(require_table(store, has_table, wanted));
    return database_finished(model, wanted);
}

struct error *check_tables(struct store *store, int version)
{
    AUTO_MODEL struct store model = {.name = store->name};
    TRY(format_make_model(&model, version));
    TRY(compare_tables(store, &model));
    AUTO_FREE char *sql = database_script(check_sql, "computed_columns");
    int64_t computed = 0;
    TRY(database_number(store, sql, &computed));
    if (computed)
        return error_new(
            "%s has a table with generated columns, which tripline will not run; drop that table",
            store->name);
    return NULL;
}

struct error *check_pages(struct store *store)
{
    if (store->is_checked)
        return NULL;
    store->watchdog.check_at = 0;
    AUTO_STATEMENT sqlite3_stmt *check = NULL;
    if (sqlite3_prepare_v2(store->db, "PRAGMA main.quick_check(1)", -1, &check, NULL) != SQLITE_OK ||
        sqlite3_step(check) != SQLITE_ROW)
        return database_error(store);
    store->is_checked = sqlite3_stricmp((const char *)sqlite3_column_text(check, 0), "ok") == 0;
    return store->is_checked ? NULL : database_damaged(store, "it fails SQLite's check");
}

static void are_amounts(sqlite3_context *call, int count, sqlite3_value **values)
{
    bool all_are = true;
    for (int i = 0; i < count; i++)
        all_are &= sqlite3_value_type(values[i]) == SQLITE_INTEGER &&
                   (uint64_t)sqlite3_value_int64(values[i]) < LARGEST_AMOUNT;
    sqlite3_result_int(call, all_are);
}

void check_register(sqlite3 *db)
{
    sqlite3_create_function(db, "are_amounts", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, NULL, are_amounts, NULL,
                            NULL);
}

struct error *store_doubt_session(struct store *store, int64_t id, char **warning)
{
    TRY(session_check_id(store, id));
    AUTO_STATEMENT sqlite3_stmt *impossible = NULL;
    TRY(database_prepare(store, check_sql, "impossible", &impossible));
    sqlite3_bind_int64(impossible, 1, id * IDS_PER_SESSION);
    sqlite3_bind_int64(impossible, 2, (id + 1) * IDS_PER_SESSION - 1);
    if (sqlite3_step(impossible) != SQLITE_ROW)
        return database_finished(store, impossible);
    *warning = text_format("%s seems damaged: %s in this session is impossible, so any figure may be wrong",
                           store->name, (const char *)sqlite3_column_text(impossible, 0));
    return NULL;
}
