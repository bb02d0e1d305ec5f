/* Where in a target's address space a mapping of ours is least in the way. */
#pragma once

#include "base/proc.h"

struct wish {
    run_addr low, high; /* it must lie between these */
    run_addr near;      /* best right below this */
    uint64_t size, least_size;
    uint64_t alignment; /* 0, or it starts one page past a multiple of this */
};

struct spot {
    run_addr start;
    uint64_t size;
};

/* `heap_start` is where brk grows from. A free page is left on each side of the spot. */
bool placement_find(const struct mappings *mappings, run_addr heap_start, const struct wish *wish,
                    struct spot *spot);
