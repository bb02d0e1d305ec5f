/* Goes up the user-mode part of a sampled stack, from one function to its caller. Stubs are passed through:
 * the climber is always at the program's own code, with the registers that it would have there. */
#pragma once

#include "pmu/walk.h"
#include "tracer/front/spot.h"

struct climber {
    struct locator *locator;
    struct process *process;
    struct walk walk;
    struct spot spot;
};

/* False if the thread has no user mode, or that was in no known code. `in_trap` says that it has entered the
 * kernel by an int3. */
bool climber_begin(struct climber *climber, struct locator *locator, struct process *process,
                   const struct record_stack *stack, bool in_trap);
/* False, and it stays, at the first frame or where the copy or the tables end. */
bool climber_go_up(struct climber *climber);
/* Goes to a return address that something else has found. The registers are void from then on. */
bool climber_jump(struct climber *climber, run_addr address);

bool climber_is_at_first_frame(const struct climber *climber);
/* False if the tables say that this function has not set the frame pointer, or has given it up. */
bool climber_may_have_frame(const struct climber *climber);
