#include "store/sessions.h"

#include "base/embed.h"
#include "store/journal.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

EMBED(sessions_sql, "store/sessions.sql");
EMBED(delete_sql, "store/delete.sql");

static struct error *no_such_session(struct store *store, const char *selector)
{
    int64_t count = 0;
    TRY(database_number(store, "SELECT count(*) FROM session", &count));
    if (count == 0)
        return error_coded(ENOENT, "%s holds no session; add one with 'tripline record'", store->name);
    return error_coded(ENOENT, "%s has no session '%s'; 'tripline sessions' lists the ids and labels",
                       store->name, selector);
}

struct error *store_find_session(struct store *store, const char *selector, int64_t *id)
{
    AUTO_STATEMENT sqlite3_stmt *find = NULL;
    TRY(database_prepare(store, sessions_sql, "find", &find));
    sqlite3_bind_text(find, 1, selector ? selector : "latest", -1, SQLITE_STATIC);
    int result = sqlite3_step(find);
    if (result != SQLITE_ROW)
        return result == SQLITE_DONE ? no_such_session(store, selector) : database_error(store);
    *id = sqlite3_column_int64(find, 0);
    return session_check_id(store, *id);
}

struct error *session_check_id(const struct store *store, int64_t id)
{
    bool sound = id > 0 && id < INT64_MAX / IDS_PER_SESSION;
    return sound ? NULL : database_damaged(store, "a session's id is out of range");
}

struct error *session_next_id(struct store *store, int64_t *id)
{
    AUTO_FREE char *sql = database_script(sessions_sql, "next_id");
    TRY(database_number(store, sql, id));
    return session_check_id(store, *id);
}

struct error *session_delete_rows(struct store *store, int64_t id)
{
    int64_t values[] = {id, id * IDS_PER_SESSION, (id + 1) * IDS_PER_SESSION - 1};
    for (const char *sql = delete_sql; *sql;) {
        AUTO_STATEMENT sqlite3_stmt *statement = NULL;
        if (sqlite3_prepare_v2(store->db, sql, -1, &statement, &sql) != SQLITE_OK)
            return database_error(store);
        for (int i = 0; i < (int)COUNT_OF(values) && i < sqlite3_bind_parameter_count(statement); i++)
            sqlite3_bind_int64(statement, i + 1, values[i]);
        if (statement && sqlite3_step(statement) != SQLITE_DONE)
            return database_error(store);
    }
    return NULL;
}

static struct error *refuse_if_recording(struct store *store, int64_t id)
{
    AUTO_STATEMENT sqlite3_stmt *recorder = NULL;
    TRY(database_prepare(store, sessions_sql, "recorder", &recorder));
    sqlite3_bind_int64(recorder, 1, id);
    int result = sqlite3_step(recorder);
    if (result != SQLITE_ROW)
        return result == SQLITE_DONE ? NULL : database_error(store);
    return error_new("session %" PRId64 " is still being recorded, by process %d on %s; end that first", id,
                     sqlite3_column_int(recorder, 0), (const char *)sqlite3_column_text(recorder, 1));
}

static struct error *delete_if_ended(struct store *store, void *id)
{
    TRY(refuse_if_recording(store, *(int64_t *)id));
    return session_delete_rows(store, *(int64_t *)id);
}

struct error *store_delete_session(struct store *store, int64_t id)
{
    TRY(database_transact(store, delete_if_ended, &id));
    journal_checkpoint(store);
    return NULL;
}

bool session_has_other_recorder(struct store *store)
{
    AUTO_STATEMENT sqlite3_stmt *others = NULL;
    AUTO_ERROR struct error *error = database_prepare(store, sessions_sql, "other_recorders", &others);
    return !error && sqlite3_bind_int(others, 1, getpid()) == SQLITE_OK && sqlite3_step(others) == SQLITE_ROW;
}

struct error *session_overlay_heartbeats(struct store *store)
{
    AUTO_STATEMENT sqlite3_stmt *create = NULL;
    TRY(database_prepare(store, sessions_sql, "known_heartbeats", &create));
    return sqlite3_step(create) == SQLITE_DONE ? NULL : database_error(store);
}
