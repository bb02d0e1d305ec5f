/* The SQL functions with which sum.sql gives the rows of its parts their ids in the sum. KIND is a table's
 * name.
 *
 * renumber(KIND, OLD, KEY…)  the sum's id for a row. Rows with equal keys get one id, and ids leave no gaps.
 *                            OLD is the row's id in the part, or NULL. A frame's code stands for its id.
 * new_id(KIND, OLD)          what renumber() gave for that row of the present part. 0 and NULL stay.
 * new_codes(CODES)           the same for a string of frame codes.
 * scaled(AMOUNT, SCALE)      their product, rounded as the views round it. A NULL scale changes nothing.
 * pack(EVENT, THREAD, LOCATION, STACK, PERIOD)  an aggregate: the blob of a sample_pack. */
#pragma once

#include "store/database.h"

struct renumbering;

struct renumbering *renumbering_begin(sqlite3 *db, int64_t sum_id) __attribute__((returns_nonnull));
/* Forgets the old ids of the part before. */
void renumbering_start_part(struct renumbering *numbers);
void renumbering_cleanup(struct renumbering **numbers);
#define AUTO_RENUMBERING CLEANUP(renumbering_cleanup)
