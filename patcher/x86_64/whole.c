/* The jump back from a stub costs as much as the count. A small function that calls nothing is spared it: its
 * stub has a copy of all of it. The original stays as it is beyond the patch, so a thread can be moved there
 * from any point of the copy. */
#include "patcher/x86_64/planner.h"

#include "image/x86_64/code.h"

#define WHOLE_BYTES_MAX 64

/* Code that takes an address may be telling the kernel where it is, as a restartable sequence does. */
static bool may_be_copied(const struct planner *planner, const struct instruction *instruction)
{
    const struct x86_shape *shape = &instruction->shape;
    bool takes_address = (shape->rip_disp_at && x86_is_lea(instruction->bytes, shape)) ||
                         x86_constant(instruction->bytes, shape) >= LOWEST_ADDRESS;
    bool goes_back = shape->kind == X86_BRANCH && instruction->target.value <= instruction->address.value;
    bool is_simple = shape->kind == X86_PLAIN || shape->kind == X86_BRANCH || shape->kind == X86_JUMP ||
                     shape->kind == X86_RETURN;
    /* A one-byte no-op is where a static probe goes. */
    return (is_simple || (shape->kind == X86_NOP && shape->length > 1)) && !takes_address && !goes_back &&
           !instruction_is_eip_relative(instruction) &&
           !bitset_any(&planner->claimed, instruction->address.value, instruction_end(instruction).value);
}

uint8_t whole_length(struct planner *planner, const struct site *site)
{
    uint64_t end = site->function->address.value + site->function->size;
    struct instruction instruction;
    for (elf_addr at = site->at; at.value < end && at.value - site->at.value < WHOLE_BYTES_MAX;
         at = instruction_end(&instruction)) {
        if (!decoder_measure(planner->decoder, at, &instruction) || !may_be_copied(planner, &instruction) ||
            (at.value != site->at.value && sites_at(planner->sites, at)))
            return 0;
        if (!instruction_falls_through(&instruction))
            return (uint8_t)(instruction_end(&instruction).value - site->at.value);
    }
    return 0;
}
