/* Copies whole sessions between files. It learns the tables from the migrations, so it knows a new one by
 * itself, provided that the table keeps to these rules:
 *
 * - an INTEGER column called session_id holds the session's id;
 * - one called id, or whose name ends in _id, holds the id of one of the session's rows, 0 or NULL;
 * - the primary key starts with such a column, and no other column holds an id. */
#pragma once

#include "store/database.h"

struct copier;

struct error *copier_new(struct store *to, struct copier **copier) MUST_CHECK;
/* Within a transaction on each file. The copy has no recorder. */
struct error *copier_copy(struct copier *copier, struct store *from, int64_t from_id,
                          int64_t to_id) MUST_CHECK;
void copier_cleanup(struct copier **copier);
#define AUTO_COPIER CLEANUP(copier_cleanup)
