/* The ABI leaves the flags undefined at a function's entry, and `inc` changes them. Assembly has its own
 * conventions, though, and saving the flags costs five times as much as counting. So follow the code until it
 * reads or replaces them. If it does neither, trust the ABI only for a function that was compiled. */
#include "patcher/x86_64/planner.h"

#define INSTRUCTIONS_FOLLOWED 24

bool flags_may_be_live(struct planner *planner, const struct site *site)
{
    struct instruction instruction;
    elf_addr at = site->at, returns[INSTRUCTIONS_FOLLOWED];
    size_t depth = 0;
    for (int i = 0; i < INSTRUCTIONS_FOLLOWED && decoder_read(planner->decoder, at, &instruction); i++) {
        enum x86_kind kind = instruction.shape.kind;
        if (instruction.flags != FLAGS_UNUSED)
            return instruction.flags == FLAGS_READ;
        if (kind == X86_SHORT_BRANCH || kind == X86_XBEGIN)
            return true; /* two ways go on, and it was written by hand */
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
    return !site->function->has_unwind && !site->function->is_go;
}
