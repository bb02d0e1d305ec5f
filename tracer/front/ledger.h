/* The session being written, as all its modules see it. */
#pragma once

#include "base/map.h"
#include "image/pattern.h"
#include "store/writer.h"
#include "tracer/front/keeper.h"

struct ledger {
    struct writer *writer;
    const pattern_vec *filters, *data_filters;
    bool is_system_wide;       /* then files are read, and rows written, only for what a sample needs */
    const char *why_no_counts; /* NULL if the session counts */
    bool is_selective;         /* some functions are left out of that */
    bool has_edges, is_first_hit;
    uint64_t calls, functions_called;
    struct keeper keeper;
    struct map notes; /* their hashes */
};

/* Adds a note to the session. False if it has that one already. */
bool ledger_note(struct ledger *ledger, const char *format, ...) PRINTF_LIKE(2, 3);
/* Adds a note that some figures may be wrong, which every view repeats. */
void ledger_warn(struct ledger *ledger, const char *format, ...) PRINTF_LIKE(2, 3);
