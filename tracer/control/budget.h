/* --max-overhead: stops counting the functions that cost most, for as long as counting costs too much.
 *
 * The cost is the calls times what one of that kind typically takes. Samples would say it better, but there
 * may be none, and they come half a second late. */
#pragma once

#include "tracer/control/model.h"

/* Judges the time since it was last called. */
void budget_enforce(struct space *space);
