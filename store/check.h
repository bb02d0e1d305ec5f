/* Whether a file, which may be damaged or anyone's, is what the rest of tripline takes it for. */
#pragma once

#include "store/database.h"

/* Its tables must be those of format `version`, to the letter, so that none is a view, a virtual table, or
 * has an expression in it. Tables, indexes and views of a user's own may stand beside them. */
struct error *check_tables(struct store *store, int version) MUST_CHECK;
/* Reads the whole file, unless it has passed before. */
struct error *check_pages(struct store *store) MUST_CHECK;
/* Adds the SQL function that store_doubt_session() needs. */
void check_register(sqlite3 *db);
