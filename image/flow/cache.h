/* What a flow is made of, and how it is kept between runs. */
#pragma once

#include "base/bitset.h"
#include "base/cursor.h"
#include "base/vec.h"
#include "image/flow.h"

enum {
    ODD_MAY_HOLD_DATA = 1,
    ODD_INTRUDED = 2,
    ODD_HIDDEN_WAYS = 4,
};

struct flow_oddity {
    uint64_t entry;
    uint64_t kinds;
};

struct flow {
    VEC(struct flow_jump) jumps;
    VEC(struct flow_padding) padding;
    VEC(struct flow_syscall) syscalls;
    VEC(struct flow_oddity) oddities;
    struct bitset arrivals;
    bool uses_gs;
};

/* NULL if it has to be worked out. */
struct flow *flow_recall(const struct image *image);
void flow_keep(const struct image *image, const struct flow *flow);

/* The form in which it is kept. NULL if the bytes are no flow of this image. */
void flow_pack(const struct flow *flow, FILE *out);
struct flow *flow_unpack(const struct image *image, struct cursor bytes);
