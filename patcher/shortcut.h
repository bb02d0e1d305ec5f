/* Further edits that make a hot function cheaper. Counts are right with or without any of them.
 *
 * A direct call can lead straight to the stub, and so skip the jump at the entry.
 *
 * A moved call is imitated by a push and a jump. The processor then guesses wrongly where that call returns,
 * and every call around it. But if the patch covers only the call's first byte, its other four can hold a
 * relay: a real call, through the word below the stack pointer, that has the same return address. The stub
 * leaves the target there, and has a switch: an instruction that one byte turns into a jump to the relay. */
#pragma once

#include "patcher/stub.h"

struct direct_call {
    elf_addr at;
    uint8_t length; /* of a call or jump with a four-byte offset */
    const struct site *callee;
};

typedef VEC(struct direct_call) direct_call_vec;

/* Adds those of the plan's function that stay in place, and that might be led to a stub. */
void shortcut_find_calls(struct planner *planner, const struct plan *plan, direct_call_vec *calls);
bool shortcut_may_lead_to(const struct plan *plan);
struct edit shortcut_call(const struct image *image, const struct direct_call *call, uint64_t bias,
                          run_addr stub);

elf_addr shortcut_relay_address(const struct plan *plan);
/* Adds the relay and then the switch, for a plan that `may_relay`. */
void shortcut_relay(const struct image *image, const struct plan *plan, uint64_t bias, run_addr start,
                    const struct stub *stub, edit_vec *edits);
