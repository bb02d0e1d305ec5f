/* The order of a report's rows. */
#pragma once

#include "report/profile.h"

/* By a column, named as in the table or in CSV: numbers from the largest, names from A. NULL is self time, or
 * calls in a session without samples. A column that the session lacks is an error with the code EINVAL. */
struct error *profile_sort(struct profile *profile, const char *column) MUST_CHECK;
