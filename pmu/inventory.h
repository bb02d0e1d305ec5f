/* The events that have names, and what this user can do with each on this machine. */
#pragma once

#include "pmu/sysfs.h"

enum event_use {
    USE_ABSENT,
    USE_DENIED, /* it may be there, but not for this user */
    USE_COUNT,
    USE_SAMPLE,
};

struct inventory_entry {
    char *name;
    const char *kind;  /* software, hardware, cache, pmu, vendor or tracepoint */
    char *description; /* or NULL */
    enum event_use use;
    bool needs_privilege; /* where kernel.perf_event_paranoid has its usual value of 2 */
};

struct inventory {
    VEC(struct inventory_entry) entries;
    char *why_no_events;      /* or NULL */
    char *why_no_tracepoints; /* or NULL */
    bool has_breakpoints;
};

/* Tries each event whose name holds `pattern` or matches it as a glob, in any case, or whose kind it is. NULL
 * picks all. `with_foreign` adds those of every processor that libpfm4 knows. */
void inventory_take(const char *pattern, bool with_foreign, struct inventory *inventory);
void inventory_free(struct inventory *inventory);

/* The name that is nearest to all that was typed, or to what comes before its modifiers; or NULL. */
char *inventory_nearest(const char *typed);
/* The end of a message about an event: a name that is nearly `typed` (which may be NULL), and some that open.
 * The caller frees it. */
char *inventory_advise(const char *typed);
