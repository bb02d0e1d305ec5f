#include "store/merge/copy.h"

#include "base/embed.h"
#include "base/vec.h"
#include "store/migrate.h"

EMBED(copy_sql, "store/merge/copy.sql");

enum role {
    ROLE_SESSION = 's',
    ROLE_ID = 'i',
};

struct copied_table {
    char *roles; /* a letter for each column */
    char *select;
    sqlite3_stmt *insert;
};

struct copier {
    struct store *to;
    VEC(struct copied_table) tables;
};

struct route {
    struct store *from, *to;
    int64_t from_id, to_id;
};

static struct error *learn_table(struct copier *copier, sqlite3_stmt *row)
{
    const char *roles = (const char *)sqlite3_column_text(row, 1);
    const char *select = (const char *)sqlite3_column_text(row, 2);
    if (!select)
        return error_new("tripline cannot tell the sessions of its table '%s' apart; please report this",
                         (const char *)sqlite3_column_text(row, 0));
    sqlite3_stmt *insert = NULL;
    if (sqlite3_prepare_v2(copier->to->db, (const char *)sqlite3_column_text(row, 3), -1, &insert, NULL) !=
        SQLITE_OK)
        return database_error(copier->to);
    VEC_PUSH(&copier->tables, (struct copied_table){text_copy(roles), text_copy(select), insert});
    return NULL;
}

static struct error *learn_tables(struct copier *copier, struct store *model)
{
    AUTO_STATEMENT sqlite3_stmt *tables = NULL;
    TRY(database_prepare(model, copy_sql, "tables", &tables));
    while (sqlite3_step(tables) == SQLITE_ROW)
        TRY(learn_table(copier, tables));
    return database_finished(model, tables);
}

struct error *copier_new(struct store *to, struct copier **copier)
{
    AUTO_COPIER struct copier *made = NEW(struct copier);
    made->to = to;
    AUTO_MODEL struct store model = {.name = to->name}; /* a real file may have tables of its user's */
    TRY(format_make_model(&model, current_format.version));
    TRY(learn_tables(made, &model));
    *copier = TAKE(made);
    return NULL;
}

/* Returns false for an id that is not one of the session's. */
static bool carry(const struct route *route, char role, sqlite3_value *value, sqlite3_stmt *insert, int place)
{
    bool is_id = role == ROLE_SESSION || role == ROLE_ID;
    int64_t id = is_id ? sqlite3_value_int64(value) : 0;
    if (id == 0) {
        sqlite3_bind_value(insert, place, value);
        return true;
    }
    if ((role == ROLE_SESSION ? id : id / IDS_PER_SESSION) != route->from_id)
        return false;
    sqlite3_bind_int64(insert, place,
                       role == ROLE_SESSION ? route->to_id
                                            : route->to_id * IDS_PER_SESSION + id % IDS_PER_SESSION);
    return true;
}

static struct error *copy_row(const struct route *route, const struct copied_table *table, sqlite3_stmt *row)
{
    for (int i = 0; table->roles[i]; i++)
        if (!carry(route, table->roles[i], sqlite3_column_value(row, i), table->insert, i + 1))
            return database_damaged(route->from, "a row refers to another session");
    sqlite3_step(table->insert);
    int result = sqlite3_reset(table->insert);
    if (result == SQLITE_CONSTRAINT || result == SQLITE_MISMATCH)
        return database_damaged(route->from, sqlite3_errmsg(route->to->db));
    return result == SQLITE_OK ? NULL : database_error(route->to);
}

static struct error *copy_table(const struct route *route, const struct copied_table *table)
{
    AUTO_STATEMENT sqlite3_stmt *select = NULL;
    if (sqlite3_prepare_v2(route->from->db, table->select, -1, &select, NULL) != SQLITE_OK)
        return database_error(route->from);
    sqlite3_bind_int64(select, 1, route->from_id);
    while (sqlite3_step(select) == SQLITE_ROW)
        TRY(copy_row(route, table, select));
    return database_finished(route->from, select);
}

struct error *copier_copy(struct copier *copier, struct store *from, int64_t from_id, int64_t to_id)
{
    struct route route = {from, copier->to, from_id, to_id};
    VEC_EACH (table, &copier->tables)
        TRY(copy_table(&route, table));
    return NULL;
}

void copier_cleanup(struct copier **copier)
{
    if (!*copier)
        return;
    VEC_EACH (table, &(*copier)->tables) {
        free(table->roles);
        free(table->select);
        sqlite3_finalize(table->insert);
    }
    VEC_FREE(&(*copier)->tables);
    free(*copier);
}
