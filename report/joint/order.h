/* The order of a report's rows. */
#pragma once

#include "report/profile.h"

/* By a column, named as in the table or in CSV: numbers from the largest, names from A. NULL is self time, or
 * calls in a session without samples, or the first hit, from the earliest, with --first-hit. A column that
 * the session lacks is an error with the code EINVAL. */
struct error *profile_sort(struct profile *profile, const char *column) MUST_CHECK;
/* Moves the functions of system libraries, and those without a first hit, to the end. Returns how many stay
 * ahead; if none would, nothing moves and that is all of them. */
size_t profile_put_own_hits_first(struct profile *profile);
