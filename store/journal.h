/* Which of SQLite's journals a store uses, and when. */
#pragma once

#include "store/database.h"

/* Switches to the write-ahead log where that is safe. If it cannot now, the rollback journal stays in use. */
void journal_start_log(struct store *store);
/* Within a transaction: makes sure that the file itself has room for it. */
struct error *journal_reserve(struct store *store) MUST_CHECK;
/* Copies the log into the file, as far as readers allow. */
void journal_checkpoint(struct store *store);
/* Goes back to one plain file, unless another process still uses the log. Returns whether it did. */
bool journal_end_log(struct store *store);
/* Whether the file was deleted or renamed since it was opened. */
bool journal_file_has_moved(const struct store *store);
