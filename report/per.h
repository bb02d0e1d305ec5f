/* The function whose calls are the unit of a report, as in "per request". */
#pragma once

#include "store/store.h"

#include <stdbool.h>

struct per_unit {
    char *name; /* NULL: the report has no unit */
    int64_t calls;
    bool also_inlined;
};

/* Finds the one function of the session that the pattern means, and makes sure that its count can divide. */
struct error *per_find(struct store *store, const char *pattern, struct per_unit *unit) MUST_CHECK;
void per_free(struct per_unit *unit);
