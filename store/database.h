/* The connection behind a store, for this room's own files. */
#pragma once

#include "store/store.h"
#include "store/watchdog.h"

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

#define APPLICATION_ID 0x54524950 /* "TRIP" */
#define IDS_PER_SESSION INT64_C(100000000)
/* How long a command waits for a file that another process holds. */
#define PATIENCE_MS 30000

struct store {
    sqlite3 *db;
    char *name; /* as the user typed it */
    char *path; /* absolute */
    enum store_access access;
    int64_t size; /* in bytes, when it was opened */
    struct watchdog watchdog;
    bool is_immutable; /* it is read without locks or side files */
    bool is_checked;   /* by check_pages() */
    bool created;
    bool accepted; /* it proved to be tripline's, so it may be tidied */
};

#define AUTO_STATEMENT CLEANUP(statement_cleanup)
void statement_cleanup(sqlite3_stmt **statement);

/* Closes an earlier connection. Nothing in the file's schema gets to act. */
struct error *database_connect(struct store *store) MUST_CHECK;
/* The views that the file itself holds are off at first. Temporary ones always work. */
void database_allow_stored_views(struct store *store, bool allowed);
/* Words the connection's last failure. The code is EBUSY if another process holds the file. */
struct error *database_error(const struct store *store) MAKES_ERROR;
/* Its code is EUCLEAN. */
struct error *database_damaged(const struct store *store, const char *how) MAKES_ERROR;
struct error *database_full(const struct store *store) MAKES_ERROR;
struct error *database_read_only(const struct store *store) MAKES_ERROR;
struct error *database_run(struct store *store, const char *sql) MUST_CHECK;
/* The first value of the first row. */
struct error *database_number(struct store *store, const char *sql, int64_t *number) MUST_CHECK;
/* Resets a statement, and says whether its last step failed. */
struct error *database_finished(struct store *store, sqlite3_stmt *statement) MUST_CHECK;
/* The text of an .sql file from "-- name: NAME" up to the next name. There must be such a name. */
char *database_script(const char *file, const char *name) __attribute__((returns_nonnull));
/* Prepares the statement that follows "-- name: NAME" in the text of an .sql file. */
struct error *database_prepare(struct store *store, const char *file, const char *name,
                               sqlite3_stmt **statement) MUST_CHECK;

/* Runs `work` in a write transaction, which is rolled back if anything fails. */
struct error *database_transact(struct store *store, struct error *(*work)(struct store *, void *),
                                void *context) MUST_CHECK;
