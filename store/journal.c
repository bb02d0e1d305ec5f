/* Neither of SQLite's journals will do alone. Under a rollback journal, readers and the recorder lock each
 * other out. The write-ahead log has no such trouble, but a file in that mode cannot be read in a read-only
 * directory, gathers side files, and is corrupted by two machines that share it.
 *
 * So the log is used only while someone records, and only on a local file system. The last tripline to close
 * the file, be it a reader that comes after a kill, switches it back. The log is copied into the file after
 * each commit, so that a copy of the file alone lacks nothing even after a kill. Without the log, a recorder
 * that finds the file held keeps its rows in memory until the next commit. */
#include "store/journal.h"

#include "base/clock.h"

#include <sys/vfs.h>
#include <unistd.h>

#define END_LOG_TRIES 8
#define LONGEST_PAUSE_US 5003

static bool is_local(const char *path)
{
    static const uint32_t types[] = {
        0xef53,     /* ext2 to ext4 */
        0x58465342, /* xfs */
        0x9123683e, /* btrfs */
        0x2fc12fc1, /* zfs */
        0xf2f52010, /* f2fs */
        0xca451a4e, /* bcachefs */
        0x01021994, /* tmpfs */
        0x858458f6, /* ramfs */
        0x794c7630, /* overlay */
    };
    struct statfs system;
    if (statfs(path, &system) != 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if ((uint32_t)system.f_type == types[i])
            return true;
    return false;
}

/* Whether the pragma, which sets or asks for the journal mode, answers with `mode`. */
static bool pragma_answers(struct store *store, const char *pragma, const char *mode)
{
    AUTO_STATEMENT sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(store->db, pragma, -1, &statement, NULL) != SQLITE_OK ||
        sqlite3_step(statement) != SQLITE_ROW)
        return false;
    bool same = sqlite3_stricmp((const char *)sqlite3_column_text(statement, 0), mode) == 0;
    return sqlite3_step(statement) == SQLITE_DONE && same;
}

static bool uses_log(struct store *store)
{
    return pragma_answers(store, "PRAGMA journal_mode", "wal");
}

void journal_start_log(struct store *store)
{
    if (!is_local(store->path) || !pragma_answers(store, "PRAGMA journal_mode = WAL", "wal"))
        return;
    /* The read opens the log, and from then on nobody else can switch it off. */
    error_free(database_run(store, "PRAGMA synchronous = NORMAL; PRAGMA user_version"));
}

/* A commit that fits in the log but not in the file would leave the file half written, and of no use without
 * its log, for as long as the disk stays full. */
struct error *journal_reserve(struct store *store)
{
    if (!uses_log(store))
        return NULL;
    int64_t pages = 0, page_size = 0;
    TRY(database_number(store, "PRAGMA page_count", &pages));
    TRY(database_number(store, "PRAGMA page_size", &page_size));
    int chunk = (int)page_size; /* SQLite ignores the hint unless it has a chunk size */
    sqlite3_int64 size = pages * page_size;
    sqlite3_file_control(store->db, "main", SQLITE_FCNTL_CHUNK_SIZE, &chunk);
    int result = sqlite3_file_control(store->db, "main", SQLITE_FCNTL_SIZE_HINT, &size);
    return result == SQLITE_OK ? NULL : database_full(store);
}

void journal_checkpoint(struct store *store)
{
    sqlite3_wal_checkpoint_v2(store->db, "main", SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
}

static bool try_end_log(struct store *store)
{
    sqlite3_busy_timeout(store->db, 0);
    error_free(database_run(store, "PRAGMA query_only = OFF"));
    /* A kill can leave a journal with nothing to roll back. SQLite removes that only on leaving this mode. */
    AUTO_FREE char *journal = text_format("%s-journal", store->path);
    if (access(journal, F_OK) == 0)
        pragma_answers(store, "PRAGMA main.journal_mode = PERSIST", "persist");
    return pragma_answers(store, "PRAGMA main.journal_mode = DELETE", "delete");
}

bool journal_end_log(struct store *store)
{
    for (int tries = 1; !try_end_log(store); tries++) {
        if (tries == END_LOG_TRIES || sqlite3_errcode(store->db) != SQLITE_BUSY)
            return false;
        /* Two that close at once each see the other. Both let go, and come back at different moments. */
        AUTO_ERROR struct error *error = database_connect(store);
        if (error)
            return false;
        usleep((useconds_t)(clock_now_ns() % LONGEST_PAUSE_US));
    }
    return true;
}

bool journal_file_has_moved(const struct store *store)
{
    int moved = 0;
    sqlite3_file_control(store->db, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    return moved;
}
