/* Opens and closes a store. Merely reading a database lets SQLite replay a journal into it or put side files
 * next to it, so a file's header is checked before SQLite gets to read anything. */
#include "store/check.h"
#include "store/journal.h"
#include "store/liveness.h"
#include "store/migrate.h"
#include "store/owner.h"
#include "store/query.h"
#include "store/sessions.h"
#include "store/side_files.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Checking a larger file would hold up a recording or a report. Its damage shows when they meet it. */
#define LARGEST_CHECKED (4 << 20)
#define MOST_SCHEMA_STEPS 10000000

/* The start of every SQLite file. Numbers are big-endian. */
struct file_header {
    char magic[16];
    uint16_t page_size;
    uint8_t journal; /* 2: the write-ahead log */
    uint8_t unused_19[21];
    uint32_t schema_changes;
    uint8_t unused_44[16];
    uint32_t user_version;
    uint32_t unused_64;
    uint32_t application_id;
};

static bool may_write_directory(const struct store *store)
{
    AUTO_FREE char *path = text_copy(store->path);
    return faccessat(AT_FDCWD, dirname(path), W_OK, AT_EACCESS) == 0;
}

static struct error *find_or_create(struct store *store)
{
    struct stat status;
    AUTO_ERROR struct error *error = owner_find_place(store->name, &store->path);
    if (error)
        return error_coded(error->code, "cannot %s %s: %s; name another file%s",
                           error->code == EACCES ? "write" : "create", store->name, error->message,
                           store->access == STORE_CREATE ? " with -o" : "");
    if (store->access != STORE_CREATE || lstat(store->path, &status) == 0)
        return NULL;
    TRY(side_files_check(store->path)); /* before there is a file to take away again */
    store->created = owner_create(store->path);
    if (!store->created && errno != EEXIST)
        return error_coded(errno, "cannot create %s: %s; name another file with -o", store->name,
                           strerror(errno));
    return NULL;
}

static struct error *find_existing(struct store *store)
{
    store->path = realpath(store->name, NULL);
    if (!store->path && errno == ENOENT)
        return error_coded(ENOENT,
                           "there is no file %s; make it with 'tripline record', or name another with -i",
                           store->name);
    if (!store->path)
        return error_errno("cannot open %s", store->name);
    if (store->access == STORE_READ)
        return NULL;
    free(TAKE(store->path));
    return find_or_create(store);
}

static struct error *locate(struct store *store)
{
    TRY(store->access == STORE_CREATE ? find_or_create(store) : find_existing(store));
    struct stat status;
    if (lstat(store->path, &status) != 0)
        return error_errno("cannot open %s", store->name);
    if (!S_ISREG(status.st_mode))
        return error_new("%s is %s; name a tripline database, such as tripline.db", store->name,
                         S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
    if (store->access != STORE_READ && !store->created)
        TRY(owner_check(store->name, store->path, &status));
    if (faccessat(AT_FDCWD, store->path, R_OK, AT_EACCESS) != 0)
        return error_coded(errno, "cannot read %s: %s; a recording belongs to the user who made it%s",
                           store->name, strerror(errno), status.st_uid ? "" : ", so use sudo, or chown it");
    return side_files_check(store->path);
}

/* Through SQLite's own descriptor: closing another would drop the locks of every store on this file. */
static struct error *read_header(struct store *store, struct file_header *header, bool *blank)
{
    sqlite3_file *file = NULL;
    sqlite3_int64 size = 0;
    sqlite3_file_control(store->db, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    int result = file->pMethods->xFileSize(file, &size);
    if (result == SQLITE_OK && size > 0)
        result = file->pMethods->xRead(file, header, sizeof *header, 0);
    if (result != SQLITE_OK && result != SQLITE_IOERR_SHORT_READ)
        return error_errno("cannot read %s", store->name);
    if (size > 0 &&
        (result != SQLITE_OK || memcmp(header->magic, "SQLite format 3", sizeof header->magic) != 0))
        return error_new("%s is not a tripline database; name another file", store->name);
    /* A recorder that is making the file leaves it like this for a moment. */
    *blank =
        !header->application_id && !header->user_version && !header->schema_changes && header->journal != 2;
    return NULL;
}

static struct error *check_identity(struct store *store, bool blank, int64_t application_id, int64_t version)
{
    if (blank && store->access == STORE_CREATE)
        return NULL;
    if (blank)
        return error_new("%s is empty; record into it with 'tripline record -o', or name another file",
                         store->name);
    if (application_id != APPLICATION_ID)
        return error_new("%s is not a tripline database, but another program's; name another file",
                         store->name);
    if (version < 1)
        return database_damaged(store, "it has no format version");
    return version > current_format.version ? format_too_new(store, version) : NULL;
}

static struct error *check_header(struct store *store)
{
    struct file_header header = {0};
    bool blank = false;
    TRY(read_header(store, &header, &blank));
    TRY(check_identity(store, blank, ntohl(header.application_id), (int32_t)ntohl(header.user_version)));
    if (!sqlite3_db_readonly(store->db, "main") && may_write_directory(store))
        return NULL;
    if (store->access != STORE_READ)
        return database_read_only(store);
    /* Left in the log's mode, but with no log: SQLite would have to make one, and could not remove it. */
    AUTO_FREE char *log = text_format("%s-wal", store->path);
    store->is_immutable = header.journal == 2 && access(log, F_OK) != 0;
    return store->is_immutable ? database_connect(store) : NULL;
}

/* This also replays a journal, and finds a file that was cut short. */
static struct error *read_schema(struct store *store, int *version)
{
    int64_t stamped = 0, pages = 0, page_size = 0;
    watchdog_limit(store, MOST_SCHEMA_STEPS, "is damaged: its list of tables does not end; use another file");
    TRY(database_run(store, "BEGIN; SELECT count(sql) FROM sqlite_master"));
    TRY(database_number(store, "PRAGMA page_count", &pages));
    TRY(database_number(store, "PRAGMA page_size", &page_size));
    store->size = pages * page_size;
    /* The header may have been behind its journal. */
    TRY(database_number(store, "PRAGMA user_version", &stamped));
    TRY(check_identity(store, stamped == 0, APPLICATION_ID, stamped));
    *version = (int)stamped;
    if (stamped)
        TRY(check_tables(store, *version));
    watchdog_lift_limit(store);
    return database_run(store, "ROLLBACK");
}

static struct error *prepare_store(struct store *store)
{
    TRY(locate(store));
    TRY(database_connect(store));
    TRY(check_header(store));
    int version = 0;
    TRY(read_schema(store, &version));
    bool is_old = version < current_format.version;
    if (version && (is_old || store->access == STORE_CHANGE || store->size <= LARGEST_CHECKED))
        TRY(check_pages(store));
    store->accepted = true;
    if (is_old)
        TRY((store->access == STORE_READ ? format_migrate_copy : format_migrate)(store, &current_format));
    if (store->access == STORE_READ && !store->is_checked)
        watchdog_check_later(store);
    liveness_register(store->db);
    return NULL;
}

struct error *store_open(const char *path, enum store_access access, struct store **store)
{
    if (strcmp(path, "-") == 0)
        return error_new("sessions cannot go through a pipe; name a file, or write ./- for one called -");
    AUTO_STORE struct store *opened = NEW(struct store);
    opened->name = text_copy(path);
    opened->access = access;
    TRY(prepare_store(opened));
    *store = TAKE(opened);
    return NULL;
}

const char *store_name(const struct store *store)
{
    return store->name;
}

/* Under the lock, so that no other recorder is adding the first session. */
static void remove_if_unused(struct store *store)
{
    int64_t version = 0, sessions = 0;
    AUTO_ERROR struct error *error = database_run(store, "BEGIN EXCLUSIVE");
    struct stat status;
    bool never_written = stat(store->path, &status) == 0 && status.st_size == 0;
    if (!error)
        error = database_number(store, "PRAGMA user_version", &version);
    if (!error && version)
        error = database_number(store, "SELECT count(*) FROM main.session", &sessions);
    if (error ? never_written && error->code != EBUSY : sessions == 0)
        unlink(store->path);
}

static void tidy(struct store *store)
{
    store_end_reading(store);
    sqlite3_busy_timeout(store->db, 0);
    bool alone = !store->accepted || (!session_has_other_recorder(store) && journal_end_log(store));
    if (alone && store->created)
        remove_if_unused(store);
}

void store_close(struct store *store)
{
    if (!store)
        return;
    if (store->db && !journal_file_has_moved(store))
        tidy(store);
    sqlite3_close_v2(store->db);
    error_free(store->watchdog.verdict);
    free(store->name);
    free(store->path);
    free(store);
}

void store_cleanup(struct store **store)
{
    store_close(*store);
}
