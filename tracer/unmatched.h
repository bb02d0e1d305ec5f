/* The check for a mistyped name in a recording's options. */
#pragma once

#include "tracer/recording.h"

/* NULL, or a line about a pattern that picks nothing so far; the caller frees it. With `spare_modules`, a
 * pattern that names a module is spared: that module may be loaded later. */
char *unmatched_find(struct recorder *recorder, const struct recording_options *options, bool spare_modules);
/* The same after recorder_finish() for the whole system, where only the files with samples have been read. */
char *unmatched_find_in_system(struct recorder *recorder, const struct recording_options *options,
                               const struct recorder_totals *totals);
