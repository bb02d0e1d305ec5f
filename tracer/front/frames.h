/* Turns a sampled stack into the session's frames. */
#pragma once

#include "tracer/front/climb.h"

/* All zeroes but for the locator is a new one. */
struct framer {
    struct locator *locator;
    struct map rows; /* a hash of a spot -> its frame_ref */
};

struct frames {
    VEC(frame_ref) all; /* the leaf first */
    bool is_truncated;
};

/* Adds one frame. */
void frames_add(struct framer *framer, const struct spot *spot, struct frames *frames);
/* Adds the kernel's frames, from the one at index `first`. */
void frames_add_kernel(struct framer *framer, const struct record_stack *stack, size_t first,
                       struct frames *frames);
/* Adds the callers of the frame that the climber is at. */
void frames_add_callers(struct framer *framer, struct climber *climber, const struct record_stack *stack,
                        struct frames *frames);
/* Adds all frames in user mode. `climber` is NULL if it could not begin. */
void frames_add_user(struct framer *framer, struct climber *climber, const struct record_stack *stack,
                     struct frames *frames);

stack_ref frames_write(const struct framer *framer, const struct frames *frames);
