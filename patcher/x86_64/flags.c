/* The ABI leaves the flags undefined at a function's entry, and `inc` changes them. Assembly has its own
 * conventions, though, and saving the flags costs five times as much as counting. So follow the code until it
 * reads or replaces them. If it does neither, trust the ABI only for a function that was compiled. */
#include "patcher/x86_64/planner.h"

#define INSTRUCTIONS_FOLLOWED 24

static bool keeps_to_abi(const struct image_function *function)
{
    return function->has_unwind || function->is_go;
}

static enum flag_use use_from(struct planner *planner, elf_addr at)
{
    struct instruction instruction;
    elf_addr returns[INSTRUCTIONS_FOLLOWED];
    size_t depth = 0;
    for (int i = 0; i < INSTRUCTIONS_FOLLOWED && decoder_read(planner->decoder, at, &instruction); i++) {
        enum x86_kind kind = instruction.shape.kind;
        if (instruction.flags != FLAGS_UNUSED)
            return instruction.flags;
        if (kind == X86_SHORT_BRANCH || kind == X86_XBEGIN)
            return FLAGS_READ; /* two ways go on, and it was written by hand */
        if (kind == X86_CALL)
            returns[depth++] = instruction_end(&instruction);
        if (kind == X86_JUMP || kind == X86_CALL)
            at = instruction.target;
        else if (kind == X86_RETURN && depth)
            at = returns[--depth];
        else if (instruction_falls_through(&instruction))
            at = instruction_end(&instruction);
        else
            break;
    }
    return FLAGS_UNUSED;
}

bool flags_may_be_live(struct planner *planner, const struct site *site)
{
    enum flag_use use = use_from(planner, site->at);
    return use == FLAGS_READ || (use == FLAGS_UNUSED && !keeps_to_abi(site->function));
}

static enum flag_use first_use(struct planner *planner, const struct chart *chart,
                               const struct chart_block *block)
{
    struct instruction instruction;
    for (uint32_t step = block->first_step; step < block->first_step + block->step_count; step++) {
        if (!decoder_read(planner->decoder, chart->steps.items[step].at, &instruction) ||
            instruction.shape.kind == X86_SHORT_BRANCH)
            return FLAGS_READ;
        if (instruction.flags != FLAGS_UNUSED)
            return instruction.flags;
    }
    return block->end == CHART_END_CALL && use_from(planner, block->last) == FLAGS_READ ? FLAGS_READ
                                                                                        : FLAGS_UNUSED;
}

static bool jumps_to_a_reader(struct planner *planner, const struct chart *chart)
{
    struct instruction last;
    VEC_EACH (edge, &chart->edges)
        if (edge->to == CHART_OUTSIDE &&
            decoder_measure(planner->decoder, chart->blocks.items[edge->from].last, &last) &&
            last.shape.kind != X86_JUMP_INDIRECT &&
            use_from(planner, edge->kind == CHART_TAKEN || last.shape.kind == X86_JUMP
                                  ? last.target
                                  : instruction_end(&last)) == FLAGS_READ)
            return true;
    return false;
}

/* No compiler uses popf, sahf, cmc, clc or stc. Assembly does, to hand flags to its caller. */
static bool sets_flags_by_hand(const struct planner *planner, const struct chart *chart)
{
    static const uint8_t opcodes[] = {0x9d, 0x9e, 0xf5, 0xf8, 0xf9};
    size_t available = 0;
    VEC_EACH (step, &chart->steps)
        if (step->length == 1 &&
            memchr(opcodes, *image_bytes(planner->image, step->at, &available), sizeof opcodes))
            return true;
    return false;
}

static bool needs_at_end(const struct replica *replica, const struct chart_block *block, bool cases_need)
{
    switch (block->end) {
    case CHART_END_SWITCH:
        return cases_need || replica->leaves_flags;
    case CHART_END_TAIL:
    case CHART_END_TRAP:
        return true;
    case CHART_END_CALL:
    case CHART_END_RETURN:
        return replica->leaves_flags;
    default:
        return false;
    }
}

/* Returns whether it has found a new need. A call is taken to pass the flags on. */
static bool spread_needs(struct replica *replica, const enum flag_use *uses)
{
    const struct chart *chart = &replica->chart;
    bool has_grown = false, cases_need = false;
    for (size_t i = chart->edges.count; i-- > 0;) {
        const struct chart_edge *edge = &chart->edges.items[i];
        bool is_needed = edge->to == CHART_OUTSIDE ? replica->leaves_flags : replica->needs_flags[edge->to];
        cases_need |= is_needed && edge->kind == CHART_CASE;
        if (is_needed && edge->from != CHART_OUTSIDE && uses[edge->from] == FLAGS_UNUSED &&
            !replica->needs_flags[edge->from])
            has_grown = replica->needs_flags[edge->from] = true;
    }
    for (size_t i = 0; i < chart->blocks.count; i++)
        if (uses[i] == FLAGS_UNUSED && !replica->needs_flags[i] &&
            needs_at_end(replica, &chart->blocks.items[i], cases_need))
            has_grown = replica->needs_flags[i] = true;
    return has_grown;
}

void flags_find_needs(struct planner *planner, const struct site *site, struct replica *replica)
{
    const struct chart *chart = &replica->chart;
    replica->leaves_flags = !keeps_to_abi(site->function) || sets_flags_by_hand(planner, chart) ||
                            jumps_to_a_reader(planner, chart);
    replica->needs_flags = alloc_zeroed(chart->blocks.count, sizeof *replica->needs_flags);
    AUTO_FREE enum flag_use *uses = alloc_resize(NULL, chart->blocks.count, sizeof *uses);
    for (size_t i = 0; i < chart->blocks.count; i++) {
        uses[i] = first_use(planner, chart, &chart->blocks.items[i]);
        replica->needs_flags[i] = uses[i] == FLAGS_READ;
    }
    while (spread_needs(replica, uses))
        continue;
    replica->needs_carry = use_from(planner, site->at) == FLAGS_REPLACED_BUT_CARRY;
    replica->needs_flags[chart->edges.items[0].to] |= flags_may_be_live(planner, site);
}
