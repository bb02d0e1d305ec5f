/* The files that SQLite keeps beside a database: -journal, -wal and -shm. It believes whatever it finds
 * there, even to read. It waits on a FIFO, replays anyone's pages, and deletes the file that a journal names
 * as its super-journal. */
#pragma once

#include "base/error.h"

/* Says what is wrong with those of a database, before SQLite meets them. */
struct error *side_files_check(const char *database) MUST_CHECK;
/* The name of a VFS that checks each again as it is opened, and answers SQLITE_PERM for a super-journal. */
const char *side_files_vfs(void);
