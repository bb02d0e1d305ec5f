/* Nearly every Go function begins by comparing the stack pointer with a limit. If the stack is too small, or
 * the scheduler wants the goroutine off its thread, a block at the end calls the runtime and then jumps back
 * to the entry. That jump is often short and has no padding near it. It can stay as it is if the stub counts
 * after the check, which each call passes exactly once. */
#include "patcher/x86_64/planner.h"

#define CHECK_INSTRUCTIONS 4  /* load g, subtract the frame's size, compare, branch */
#define RETRY_INSTRUCTIONS 64 /* spill and reload 24 argument registers, and some no-ops */

static bool is_jbe(const struct instruction *instruction)
{
    return instruction->shape.kind == X86_BRANCH && instruction_condition(instruction) == 6;
}

/* Whether straight code leads from `at`, through one call, to the jump at `retry`. */
static bool leads_to_retry(struct planner *planner, elf_addr at, elf_addr retry)
{
    struct instruction instruction;
    unsigned calls = 0;
    for (int i = 0; i < RETRY_INSTRUCTIONS && decoder_read(planner->decoder, at, &instruction); i++) {
        enum x86_kind kind = instruction.shape.kind;
        if (at.value == retry.value)
            return kind == X86_JUMP && calls == 1;
        if (kind != X86_PLAIN && kind != X86_NOP && kind != X86_CALL)
            break;
        calls += kind == X86_CALL;
        at = instruction_end(&instruction);
    }
    return false;
}

bool golang_find_stack_check(struct planner *planner, const struct site *site, elf_addr *end)
{
    if (!site->function->is_go || !site->counts || site->watch)
        return false;
    struct instruction branch = {0};
    *end = site->at;
    for (int i = 0; i < CHECK_INSTRUCTIONS && branch.shape.kind == X86_PLAIN; i++) {
        if (!decoder_read(planner->decoder, *end, &branch) || !branch.registers_only)
            return false;
        *end = instruction_end(&branch);
    }
    size_t count = 0;
    const struct flow_jump *retry = flow_jumps_into(planner->flow, site->function->address, *end, &count);
    return is_jbe(&branch) && count == 1 && retry->to.value == site->at.value &&
           leads_to_retry(planner, branch.target, retry->from);
}

bool golang_never_preempts_at(const struct site *site, const struct instruction *instruction)
{
    /* cmp LIMIT(%r14), %rsp */
    return site->function->is_go && is_jbe(instruction) && instruction->address.value == site->at.value + 4 &&
           memcmp(instruction->bytes - 4, "\x49\x3b\x66", 3) == 0;
}

bool golang_has_goroutine(const struct planner *planner, const struct site *site)
{
    struct instruction first, second;
    if (!site->function->is_go || !decoder_measure(planner->decoder, site->at, &first) ||
        !decoder_measure(planner->decoder, instruction_end(&first), &second))
        return false;
    /* cmp 16(%r14), %rsp; or for a large frame, cmp 16(%r14), %r12 */
    return (first.shape.length == 4 && memcmp(first.bytes, "\x49\x3b\x66\x10", 4) == 0) ||
           (second.shape.length == 4 && memcmp(second.bytes, "\x4d\x3b\x66\x10", 4) == 0);
}
