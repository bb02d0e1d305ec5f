/* The figures that one event gives when divided by another, such as IPC and miss rates. */
#pragma once

#include "report/text/units.h"

#include <stdbool.h>

struct ratio {
    const char *heading; /* of a column */
    const char *key;     /* in CSV and JSON */
    const char *meaning; /* reads on from the figure */
    struct figure (*show)(double);
};

/* NULL unless the quotient means something, for which both must be on one PMU and count in the same modes.
 * Events are named as the user typed them. */
const struct ratio *ratio_of(const char *numerator, const char *denominator);
/* Whether the event is the one that perf calls `name`, by any spelling and with any modifiers. */
bool event_is(const char *event, const char *name);
