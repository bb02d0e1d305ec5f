/* Stores functions' code in the session, so that they can be annotated when their binary is gone. */
#pragma once

#include "base/vec.h"

#include <stdint.h>

struct function;

enum keeping {
    KEEP_NOT,
    KEEP_IF_ROOM,
    KEEP_SURELY,
    KEEP_DONE,
};

struct keeper_queue {
    VEC(struct function *) functions;
    size_t done;
};

/* All zeroes is a new one. function_keep_code() is the way in. */
struct keeper {
    struct keeper_queue surely, if_room;
    uint64_t room_used; /* in bytes */
};

/* Leaves for the next call what the deadline or the room does not allow. The room grows with the samples. */
void keeper_work(struct keeper *keeper, uint64_t samples, uint64_t deadline_ns);
void keeper_free(struct keeper *keeper);
