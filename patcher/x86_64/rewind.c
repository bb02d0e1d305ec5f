#include "patcher/rewind.h"

#include "patcher/x86_64/planner.h"

/* rax, rcx, rdx, rsi, rdi and r8 to r11: an unwinder does not need their values at the entry. */
#define SCRATCH_REGISTERS 0x0fc7

bool rewind_find(struct planner *planner, const struct plan *plan, elf_addr next, struct rewind *rewind)
{
    *rewind = (struct rewind){0};
    if (plan->loops || plan->site->watch || plan->site->probes || plan->site->hooks ||
        (plan->keeps_flags && next.value != plan->site->at.value))
        return false;
    register_set read = 0, written = 0, saved = 0;
    bool has_loaded = false, may_turn_off = false;
    struct instruction done;
    for (elf_addr at = plan->site->at; at.value < next.value; at = instruction_end(&done)) {
        if (!decoder_read(planner->decoder, at, &done) || !done.registers_only)
            return false;
        if (done.shape.kind == X86_BRANCH && done.target.value > at.value && done.target.value <= next.value)
            return false;
        /* The handler may change what a branch depended on, and the other way needs everything as it was. */
        if (may_turn_off && (done.writes || done.pushes >= 0))
            return false;
        has_loaded |= done.reads_memory;
        may_turn_off |= has_loaded && done.shape.kind == X86_BRANCH;
        rewind->stack_growth += done.stack_growth;
        if (done.pushes >= 0 && done.pushes != REGISTER_RSP && !(written & (1U << done.pushes))) {
            saved |= (register_set)(1U << done.pushes);
            rewind->saved_at[done.pushes] = rewind->stack_growth;
        }
        read |= (register_set)(done.reads & ~written);
        written |= done.writes;
        if (written & ~saved & (read | ~SCRATCH_REGISTERS))
            return false;
    }
    return true;
}
