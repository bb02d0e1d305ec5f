#include "pmu/walk.h"

#include <string.h>

struct walk walk_begin(const struct registers *registers, const uint8_t *bytes, size_t size)
{
    return (struct walk){.registers = *registers,
                         .base = RUN_ADDR(registers->values[DWARF_STACK_POINTER]),
                         .bytes = bytes,
                         .size = size};
}

bool walk_read(const struct walk *walk, run_addr address, uint64_t *word)
{
    uint64_t offset = address.value - walk->base.value;
    if (offset >= walk->size || walk->size - offset < sizeof *word)
        return false;
    memcpy(word, walk->bytes + offset, sizeof *word);
    return true;
}

/* An epilogue's rules still name the slots that it has popped, which the copy begins above. The register
 * itself has the value by then. */
static bool read_saved(const struct walk *walk, const struct cfi_rule *rule, run_addr slot, uint64_t *value)
{
    if (slot.value >= walk->base.value || rule->target == DWARF_RETURN_ADDRESS)
        return walk_read(walk, slot, value);
    *value = walk->registers.values[rule->target];
    return registers_have(&walk->registers, rule->target);
}

static bool apply(const struct walk *walk, const struct cfi_rule *rule, uint64_t cfa, uint64_t *value)
{
    switch (rule->kind) {
    case CFI_REGISTER:
        *value = walk->registers.values[rule->base] + (uint64_t)rule->offset;
        return registers_have(&walk->registers, rule->base);
    case CFI_SAVED:
        return read_saved(walk, rule, RUN_ADDR(cfa + (uint64_t)rule->offset), value);
    case CFI_EXPRESSION:
        return walk_evaluate(walk, rule, cfa, value);
    default:
        return walk_evaluate(walk, rule, cfa, value) && read_saved(walk, rule, RUN_ADDR(*value), value);
    }
}

bool walk_by_row(struct walk *walk, const struct cfi_row *row)
{
    uint64_t cfa = 0;
    if (!apply(walk, &row->cfa, 0, &cfa))
        return false;
    struct registers caller = walk->registers;
    caller.known &= ~(1U << DWARF_RETURN_ADDRESS);
    registers_set(&caller, DWARF_STACK_POINTER, cfa);
    for (const struct cfi_rule *rule = row->rules; rule < row->rules + row->count; rule++) {
        uint64_t value = 0;
        if (apply(walk, rule, cfa, &value))
            registers_set(&caller, rule->target, value);
        else
            caller.known &= ~(1U << rule->target);
    }
    if (!registers_have(&caller, DWARF_RETURN_ADDRESS) || !registers_have(&caller, DWARF_STACK_POINTER))
        return false;
    /* A handler may have a stack of its own, and vfork() keeps its return address in a register. */
    uint64_t sp = caller.values[DWARF_STACK_POINTER];
    bool has_moved = sp > walk_sp(walk).value || (sp == walk_sp(walk).value &&
                                                  caller.values[DWARF_RETURN_ADDRESS] != walk_ip(walk).value);
    if (!has_moved && !row->is_signal)
        return false;
    walk->registers = caller;
    return true;
}

bool walk_by_return(struct walk *walk)
{
    if (!walk_read(walk, walk_sp(walk), &walk->registers.values[DWARF_RETURN_ADDRESS]))
        return false;
    walk_pop(walk, RETURN_ADDRESS_BYTES);
    return true;
}

bool walk_by_frame_pointer(struct walk *walk)
{
    uint64_t frame = walk->registers.values[DWARF_FRAME_POINTER], saved = 0;
    struct walk caller = *walk;
    registers_set(&caller.registers, DWARF_STACK_POINTER, frame + sizeof saved);
    if (!registers_have(&walk->registers, DWARF_FRAME_POINTER) || frame < walk_sp(walk).value ||
        frame % sizeof saved || !walk_read(walk, RUN_ADDR(frame), &saved) || !walk_by_return(&caller))
        return false;
    registers_set(&caller.registers, DWARF_FRAME_POINTER, saved);
    *walk = caller;
    return true;
}
