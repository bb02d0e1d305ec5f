/* The ABI leaves the flags undefined at a function's entry, and `inc` changes them. Assembly has its own
 * conventions, though, and saving the flags costs five times as much as counting. So follow the code until it
 * reads or replaces them. If it does neither, trust the ABI only for a function that was compiled. */
#include "patcher/x86_64/planner.h"

#define INSTRUCTIONS_FOLLOWED 24

bool flags_may_be_live(struct planner *planner, const struct site *site)
{
    struct instruction instruction;
    elf_addr at = site->at;
    for (int i = 0; i < INSTRUCTIONS_FOLLOWED && decoder_read(planner->decoder, at, &instruction); i++) {
        if (instruction.flags != FLAGS_UNUSED)
            return instruction.flags == FLAGS_READ;
        if (instruction.shape.kind == X86_SHORT_BRANCH || instruction.shape.kind == X86_XBEGIN)
            break; /* two ways go on, and neither has looked at the flags */
        if (instruction.shape.kind == X86_JUMP || instruction.shape.kind == X86_CALL)
            at = instruction.target;
        else if (instruction_falls_through(&instruction))
            at = instruction_end(&instruction);
        else
            break;
    }
    return !site->function->has_unwind && !site->function->is_go;
}
