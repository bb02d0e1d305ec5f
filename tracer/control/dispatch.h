/* Acts on one stop of one thread. */
#pragma once

#include "tracer/control/model.h"
#include "tracer/control/stop.h"

void dispatch_stop(struct controller *controller, const struct stop *stop);
/* What is left to do once no stop is waiting: leaving parked spaces, and waking held threads. */
void dispatch_idle(struct controller *controller);
