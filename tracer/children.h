/* The children that a process has already. Attaching does not take them. */
#pragma once

#include "base/map.h"
#include "base/proc.h"

/* Adds each process whose parent is a key of `parents`, unless it is one itself. */
void children_add(const struct map *parents, pid_vec *children);
/* NULL, or a line that says how to record the children of `pid` that are not among `recorded`, which may be
 * NULL. The caller frees it. */
char *children_left_out(pid_t pid, const pid_vec *recorded);
