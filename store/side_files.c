#include "store/side_files.h"

#include "store/owner.h"

#include <pthread.h>
#include <sqlite3.h>
#include <string.h>

#ifndef SQLITE_OPEN_SUPER_JOURNAL /* before 3.33 */
#define SQLITE_OPEN_SUPER_JOURNAL SQLITE_OPEN_MASTER_JOURNAL
#endif

static sqlite3_vfs *usual_vfs, wary_vfs;

struct error *side_files_check(const char *database)
{
    static const char *const suffixes[] = {"-journal", "-wal", "-shm"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        AUTO_FREE char *side = text_format("%s%s", database, suffixes[i]);
        TRY(owner_check_side_file(database, side));
    }
    return NULL;
}

/* SQLite creates without O_EXCL, so it would take a file that was planted just after the check. It gives the
 * empty one the mode and the owner of the database. */
static bool claim(const char *database, const char *suffix, int flags)
{
    AUTO_FREE char *side = text_format("%s%s", database, suffix);
    if (flags & SQLITE_OPEN_CREATE && owner_create(side))
        return true;
    AUTO_ERROR struct error *error = owner_check_side_file(database, side);
    return !error;
}

static int open_warily(sqlite3_vfs *vfs, const char *path, sqlite3_file *file, int flags, int *granted)
{
    (void)vfs;
    file->pMethods = NULL;
    if (flags & SQLITE_OPEN_SUPER_JOURNAL)
        return SQLITE_PERM;
    const char *suffix =
        path && flags & (SQLITE_OPEN_MAIN_JOURNAL | SQLITE_OPEN_WAL) ? strrchr(path, '-') : NULL;
    AUTO_FREE char *database = suffix ? text_format("%.*s", (int)(suffix - path), path) : NULL;
    /* The log's index does not come through here. */
    if (suffix &&
        (!claim(database, suffix, flags) || (flags & SQLITE_OPEN_WAL && !claim(database, "-shm", flags))))
        return SQLITE_CANTOPEN;
    return usual_vfs->xOpen(usual_vfs, path, file, flags, granted);
}

static void register_vfs(void)
{
    usual_vfs = sqlite3_vfs_find(NULL);
    wary_vfs = *usual_vfs;
    wary_vfs.zName = "tripline";
    wary_vfs.xOpen = open_warily;
    sqlite3_vfs_register(&wary_vfs, false);
}

const char *side_files_vfs(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_vfs);
    return wary_vfs.zName;
}
