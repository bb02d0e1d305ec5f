/* Stops counting a function in every process, and later goes on, as the front process orders. */
#pragma once

#include "tracer/control/model.h"

struct pause {
    const struct binary *binary;
    const struct site *site;
    bool is_ending;
};

/* All zeroes is an empty one. */
struct pausing {
    VEC(struct pause) pauses;
    uint64_t patience_ns, next_try_ns; /* while threads are in the way */
};

/* Takes ORDER_PAUSE or ORDER_RESUME. */
void pausing_order(struct pausing *pausing, struct controller *controller, const struct order *order);
/* Brings every process in line, also those that have patched the function since the last time. */
void pausing_enforce(struct pausing *pausing, struct controller *controller);
