#include "store/check.h"

#include "base/embed.h"
#include "store/migrate.h"

EMBED(check_sql, "store/check.sql");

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
