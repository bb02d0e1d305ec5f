/* What writer_rows.c, which buffers, shares with writer.c, which commits. */
#pragma once

#include "store/batch.h"
#include "store/intern.h"
#include "store/writer.h"

struct writer {
    struct store *store;
    int64_t session_id;   /* 0 until a commit has made the session's row */
    struct batch opening; /* makes that row */
    struct batch rows;    /* since the last commit */

    /* Sums since the last commit, by the pair of numbers that each belongs to. */
    struct map calls;  /* thread, function: a number */
    struct map events; /* function, event: a struct event_sum */

    struct intern_table phrases, locations, notes;
    uint32_t modules, functions, threads, event_count;
    uint64_t samples;
    event_ref time_event;
    bool counts;
};

/* Adds the statements that store the sums. */
void writer_batch_sums(const struct writer *writer, struct batch *batch);
/* Forgets the rows and the sums. */
void writer_clear(struct writer *writer);
