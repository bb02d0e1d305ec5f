#include "store/database.h"

#include "base/vec.h"
#include "store/journal.h"
#include "store/side_files.h"

#include <errno.h>

void statement_cleanup(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}

static char *uri_of(const char *path, bool immutable)
{
    sqlite3_str *uri = sqlite3_str_new(NULL);
    sqlite3_str_appendall(uri, "file:");
    for (const char *c = path; *c; c++)
        sqlite3_str_appendf(uri, strchr("%?#", *c) ? "%%%02x" : "%c", *c);
    sqlite3_str_appendall(uri, immutable ? "?immutable=1" : "");
    return sqlite3_str_finish(uri);
}

/* Older versions of SQLite cannot switch the file's views off without the temporary ones. */
void database_allow_stored_views(struct store *store, bool allowed)
{
    if (sqlite3_libversion_number() >= 3035000)
        sqlite3_db_config(store->db, SQLITE_DBCONFIG_ENABLE_VIEW, (int)allowed, NULL);
}

static void distrust(sqlite3 *db)
{
    static const char *harmless_modules[] = {"json_each", "json_tree", "dbstat", NULL};
    sqlite3_drop_modules(db, harmless_modules);
    sqlite3_db_config(db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0, NULL);
    sqlite3_limit(db, SQLITE_LIMIT_ATTACHED, 0);
}

struct error *database_connect(struct store *store)
{
    sqlite3_close(store->db);
    char *uri = uri_of(store->path, store->is_immutable);
    /* Readers too ask for writing, which is what lets them finish what a killed recorder left. */
    const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_NOFOLLOW;
    int result = sqlite3_open_v2(uri, &store->db, flags, side_files_vfs());
    sqlite3_free(uri);
    if (result != SQLITE_OK)
        return database_error(store);
    distrust(store->db);
    database_allow_stored_views(store, false);
    sqlite3_busy_timeout(store->db, PATIENCE_MS);
    /* None of these reads the file. Tripline's own tables have no CHECK. */
    return database_run(store, "PRAGMA cell_size_check = ON; PRAGMA secure_delete = OFF; "
                               "PRAGMA ignore_check_constraints = ON");
}

struct error *database_damaged(const struct store *store, const char *how)
{
    return error_coded(EUCLEAN,
                       "%s is damaged (%s); use another file, or rescue what is left with sqlite3's .dump as "
                       "docs/format.md shows",
                       store->name, how);
}

struct error *database_full(const struct store *store)
{
    return error_coded(ENOSPC,
                       "cannot write %s: the disk is full, or a quota or size limit is reached; what it held "
                       "is whole, so make room or use another file",
                       store->name);
}

struct error *database_read_only(const struct store *store)
{
    return error_new("cannot write %s: the file or its directory is read-only; use another file",
                     store->name);
}

struct error *database_error(const struct store *store)
{
    const char *message = sqlite3_errmsg(store->db);
    int cause = sqlite3_system_errno(store->db);
    int code = sqlite3_extended_errcode(store->db);
    switch (code & 0xff) {
    case SQLITE_BUSY:
    case SQLITE_PROTOCOL:
        return error_coded(EBUSY, "another program keeps %s locked; close it and try again", store->name);
    case SQLITE_FULL:
        return database_full(store);
    case SQLITE_CANTOPEN:
        TRY(side_files_check(store->path));
        __attribute__((fallthrough));
    case SQLITE_IOERR:
        if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG || code == SQLITE_IOERR_WRITE ||
            code == SQLITE_IOERR_SHMSIZE)
            return cause == EIO ? error_new("cannot write %s: %s", store->name, strerror(cause))
                                : database_full(store);
        return error_new("cannot use %s: %s; check that you may use the file and its directory", store->name,
                         cause ? strerror(cause) : message);
    case SQLITE_READONLY:
        return database_read_only(store);
    case SQLITE_PERM:
        return error_new(
            "the journal beside %s named another file, as tripline's never do; that file was left alone",
            store->name);
    case SQLITE_INTERRUPT:
        return error_new("%s", store->watchdog.verdict ? store->watchdog.verdict->message : message);
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_CONSTRAINT:
    case SQLITE_ERROR: /* our own statements are sound, so the tables are not what they should be */
        return database_damaged(store, message);
    default:
        return error_new("cannot use %s: %s", store->name, message);
    }
}

struct error *database_run(struct store *store, const char *sql)
{
    return sqlite3_exec(store->db, sql, NULL, NULL, NULL) == SQLITE_OK ? NULL : database_error(store);
}

struct error *database_number(struct store *store, const char *sql, int64_t *number)
{
    AUTO_STATEMENT sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(store->db, sql, -1, &statement, NULL) != SQLITE_OK ||
        sqlite3_step(statement) != SQLITE_ROW)
        return database_error(store);
    *number = sqlite3_column_int64(statement, 0);
    return NULL;
}

struct error *database_finished(struct store *store, sqlite3_stmt *statement)
{
    return sqlite3_reset(statement) == SQLITE_OK ? NULL : database_error(store);
}

static const char *find_named(const char *file, const char *name)
{
    AUTO_FREE char *marker = text_format("-- name: %s\n", name);
    return strstr(file, marker);
}

char *database_script(const char *file, const char *name)
{
    const char *start = find_named(file, name);
    if (!start)
        abort();
    const char *end = strstr(start, "\n-- name: ");
    return end ? text_format("%.*s", (int)(end - start), start) : text_copy(start);
}

struct error *database_prepare(struct store *store, const char *file, const char *name,
                               sqlite3_stmt **statement)
{
    const char *sql = find_named(file, name);
    if (!sql)
        return error_new("tripline has no SQL statement '%s'; please report this", name);
    return sqlite3_prepare_v2(store->db, sql, -1, statement, NULL) == SQLITE_OK ? NULL
                                                                                : database_error(store);
}

struct error *database_transact(struct store *store, struct error *(*work)(struct store *, void *),
                                void *context)
{
    /* With a rollback journal, IMMEDIATE would meet a reader only at the commit, after all the work. */
    TRY(database_run(store, "BEGIN EXCLUSIVE"));
    struct error *error = work(store, context);
    if (!error)
        error = journal_reserve(store);
    if (!error)
        error = database_run(store, "COMMIT");
    if (error)
        sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    return error;
}
