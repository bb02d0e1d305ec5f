/* The changes to the program's own code. */
#include "patcher/x86_64/writer.h"

struct edit edit_start(const struct image *image, elf_addr at, uint64_t bias, uint8_t length,
                       enum edit_phase phase)
{
    struct edit edit = {.address = elf_to_run(at, bias), .length = length, .phase = (uint8_t)phase};
    size_t available = 0;
    const uint8_t *original = image_bytes(image, at, &available);
    if (original)
        memcpy(edit.before, original, available < length ? available : length);
    memcpy(edit.after, edit.before, length);
    return edit;
}

run_addr edit_jump_target(const struct edit *edit)
{
    int32_t offset = 0;
    memcpy(&offset, edit->after + 1, sizeof offset);
    return run_plus(edit->address, JUMP_SIZE + (uint64_t)(int64_t)offset);
}

struct edit edit_arming(const struct site *site, uint64_t bias)
{
    return (struct edit){elf_to_run(site->at, bias), TRAP_SIZE, PHASE_SITE, {site->first_byte}, {OP_INT3}};
}

void edit_trap(struct writer *out, uint8_t phase, elf_addr at)
{
    struct edit edit = edit_start(out->planner->image, at, out->place->bias, TRAP_SIZE, phase);
    edit.after[0] = OP_INT3;
    VEC_PUSH(&out->stub->edits, edit);
}

void edit_jump(struct writer *out, uint8_t phase, elf_addr at, uint8_t length, uint8_t opcode,
               run_addr target)
{
    struct edit edit = edit_start(out->planner->image, at, out->place->bias, length, phase);
    if (opcode)
        edit.after[0] = opcode;
    store_offset(out, edit.after + length - 4, run_plus(edit.address, length), target);
    VEC_PUSH(&out->stub->edits, edit);
}

void edit_hop(struct writer *out, uint8_t phase, elf_addr at, uint8_t length, uint8_t opcode, elf_addr island)
{
    struct edit edit = edit_start(out->planner->image, at, out->place->bias, length, phase);
    if (opcode)
        edit.after[0] = opcode;
    edit.after[length - 1] = (uint8_t)(island.value - at.value - length);
    VEC_PUSH(&out->stub->edits, edit);
}
