/* Whether to wait for the next stop without sleeping. Traps come in bursts, and waking a sleeping CPU costs
 * more than serving a trap. But on a machine with no CPU to spare, spinning takes the very time that the
 * target needs to reach its next trap, and makes that several times slower. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct spin {
    uint64_t judged_ns;
    bool pays;
};

/* Until when to spin, after a stop that has just been served; 0 not to. */
uint64_t spin_deadline(struct spin *spin);
