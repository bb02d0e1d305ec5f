/* What a flow is made of, and how it is kept between runs. */
#pragma once

#include "base/bitset.h"
#include "base/vec.h"
#include "image/flow.h"

struct flow {
    VEC(struct flow_jump) jumps;
    VEC(struct flow_padding) padding;
    VEC(struct flow_syscall) syscalls;
    VEC(uint64_t) doubtful; /* the entries of the functions that may hold data */
    struct bitset arrivals;
    bool uses_gs;
};

/* NULL if it has to be worked out. */
struct flow *flow_recall(const struct image *image);
void flow_keep(const struct image *image, const struct flow *flow);
