/* A call and a tail jump leave the same return address, so functions that jump to each other in a circle
 * would pass for being called again and again. The jumps that close such a circle get counters of their own.
 */
#include "patcher/x86_64/planner.h"

size_t cycles_find_jumps(struct planner *planner, const struct site *site,
                         struct flow_jump jumps[CYCLE_JUMPS_MAX])
{
    const transfer_vec *transfers = transfers_of(planner_transfers(planner), site->function);
    size_t count = 0;
    VEC_EACH (jump, transfers) {
        if (!transfers_is_in_cycle(planner->transfers, site->function, jump))
            continue;
        const struct site target = {.at = site_address(planner->image, jump->function),
                                    .function = jump->function};
        struct instruction instruction;
        if (count == CYCLE_JUMPS_MAX || !jump->length || site->function->is_go ||
            flags_may_be_live(planner, &target) || !decoder_read(planner->decoder, jump->at, &instruction))
            return SIZE_MAX;
        jumps[count++] = (struct flow_jump){.from = jump->at,
                                            .to = jump->function->address,
                                            .length = jump->length,
                                            .offset_size = instruction.shape.offset_size,
                                            .from_inside = true};
    }
    return count;
}
