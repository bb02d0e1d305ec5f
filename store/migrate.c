#include "store/migrate.h"

#include "base/embed.h"
#include "store/views.h"

#include <inttypes.h>

EMBED(migration_1, "store/migrations/1.sql");

static const char *const migrations[] = {migration_1};

const struct format current_format = {migrations, COUNT_OF(migrations)};

struct error *format_too_new(const struct store *store, int64_t version)
{
    return error_new("%s is from a newer version of tripline (format %" PRId64 "; this one knows up to %d); "
                     "upgrade tripline, or use another file",
                     store->name, version, current_format.version);
}

static struct error *apply_migrations(struct store *store, void *context)
{
    const struct format *format = context;
    /* Asked again under the lock, as another process may have come first. */
    int64_t version = 0;
    TRY(database_number(store, "PRAGMA user_version", &version));
    if (version == format->version)
        return NULL;
    if (version < 0 || version > format->version)
        return format_too_new(store, version);
    TRY(views_drop(store));
    for (; version < format->version; version++)
        TRY(database_run(store, format->migrations[version]));
    TRY(views_create(store));
    AUTO_FREE char *stamp =
        text_format("PRAGMA application_id = %d; PRAGMA user_version = %d", APPLICATION_ID, format->version);
    return database_run(store, stamp);
}

struct error *format_migrate(struct store *store, const struct format *format)
{
    /* Deleting a session then shrinks the file, with no VACUUM that needs the file to itself and as much room
     * again. It takes effect only before the first table, and outside a transaction. */
    TRY(database_run(store, "PRAGMA auto_vacuum = FULL"));
    struct format context = *format;
    return database_transact(store, apply_migrations, &context);
}

struct error *format_migrate_copy(struct store *store, const struct format *format)
{
    struct store copy = {.name = store->name, .path = ""}; /* SQLite's name for a temporary file */
    struct error *error = database_connect(&copy);
    sqlite3_backup *backup = error ? NULL : sqlite3_backup_init(copy.db, "main", store->db, "main");
    int result = backup ? sqlite3_backup_step(backup, -1) : SQLITE_ERROR;
    sqlite3_backup_finish(backup);
    if (!error && result != SQLITE_DONE)
        error = error_new("cannot copy %s to read its older format: %s", store->name, sqlite3_errstr(result));
    sqlite3_close(store->db);
    store->db = copy.db;
    store->accepted = false;
    return error ? error : format_migrate(store, format);
}

struct error *format_make_model(struct store *model, int version)
{
    model->path = ":memory:";
    TRY(database_connect(model));
    TRY(database_run(model, "BEGIN"));
    for (int i = 0; i < version; i++)
        TRY(database_run(model, current_format.migrations[i]));
    return NULL;
}

void format_model_cleanup(struct store *model)
{
    sqlite3_close(model->db);
}
