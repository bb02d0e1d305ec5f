/* What the controller tells of the functions that --blocks and --time name, on its way to the session. */
#pragma once

#include "patcher/selection.h"
#include "tracer/front/catalog.h"
#include "tracer/recorder.h"

/* All zeroes is an empty one. */
struct details {
    VEC(struct detailed *) functions;
    struct map by_function;
    size_t described; /* these many have rows, even if they have not run */
};

/* For MESSAGE_WANTED to MESSAGE_DURATIONS. */
void details_hear(struct details *details, struct catalog *catalog, const struct message *message);
/* Before a commit. The zeroes of functions that have not run may be left for later, after the deadline. */
void details_write(struct details *details, uint64_t deadline_ns);
/* Whether a call of the function, if it has a replica, has left by a tail jump. */
bool details_saw_tail_jump(const struct details *details, const struct function *function);
struct detail_totals details_total(const struct details *details, enum detail kind);
void details_free(struct details *details);
