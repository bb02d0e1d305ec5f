/* Ends statements that a stranger's file would keep running for ever. Work is counted in steps of SQLite's
 * machine, of which some 50 million take a second, so the outcome does not depend on the computer. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct store;

struct watchdog {
    int64_t steps;
    int64_t check_at, stop_at; /* or 0 */
    const char *why_stop;
    struct error *verdict; /* why a statement was interrupted */
};

/* Pages that are linked in wrongly can make a table endless. A large file is too slow to check before each
 * report, so it is checked once reading it has taken ten times as long as that would. */
void watchdog_check_later(struct store *store);
/* From now, statements fail after `steps`, with the file's name and then `why`. */
void watchdog_limit(struct store *store, int64_t steps, const char *why);
void watchdog_lift_limit(struct store *store);
