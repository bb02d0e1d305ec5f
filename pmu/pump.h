/* Empties the rings on a thread of its own. With stack copies they fill in a tenth of a second, which is less
 * than it can take to read a binary or to commit. */
#pragma once

#include "pmu/ring.h"

struct pump;

/* The rings must outlive it, and nothing else may drain them. No process may be forked from here on. */
struct error *pump_start(struct rings *rings, struct pump **pump) MUST_CHECK;
void pump_free(struct pump *pump);

/* Readable when it holds records. */
int pump_poll_fd(const struct pump *pump);
/* Hands over what it holds and what the rings do, each ring's records in their order. */
void pump_drain(struct pump *pump, ring_visitor *visit, void *context);
