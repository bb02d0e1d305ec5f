/* Adds sessions of one file up, as one more session. */
#pragma once

#include "base/vec.h"
#include "store/database.h"

struct sum_part {
    int64_t session_id;
    /* Where it came from. */
    const char *input;
    int64_t input_id;
};

typedef VEC(struct sum_part) sum_part_vec;

/* Within a transaction, and once for a connection. A recording counts once, in its latest state, however
 * often it is among the parts. Parts whose figures cannot be added are refused. */
struct error *sum_sessions(struct store *store, const sum_part_vec *parts, const char *label, int64_t sum_id,
                           int64_t *part_count) MUST_CHECK;
