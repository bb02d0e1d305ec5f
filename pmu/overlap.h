/* Threads that run while the events are opened may start others. Such a newcomer has inherited all, some or
 * none of the events, and the kernel does not tell which. So it gets a full set of its own, and where two
 * streams then cover one thread on one CPU, the first to write a record is heard and the other is an echo. */
#pragma once

#include "base/map.h"
#include "pmu/record.h"

/* All zeroes is an empty one. */
struct overlap {
    struct map threads; /* by tid: a map from CPU and event to the id of the stream that is heard */
    pid_vec exited, exited_earlier;
};

bool overlap_is_echo(struct overlap *overlap, const struct record *record, uint32_t event);
/* After each pass over all the rings. */
void overlap_end_pass(struct overlap *overlap);
void overlap_free(struct overlap *overlap);
