/* The DWARF expressions of unwind tables: PLTs, signal frames, realigned stacks and hand-written assembly.
 * They are straight-line arithmetic, so one with a branch is given up. */
#include "pmu/walk.h"

#include <dwarf.h>

#define OPERANDS_MAX 16

struct operands {
    uint64_t values[OPERANDS_MAX];
    size_t count;
    bool failed;
};

static void push(struct operands *operands, uint64_t value)
{
    if (operands->count == OPERANDS_MAX)
        operands->failed = true;
    else
        operands->values[operands->count++] = value;
}

static uint64_t peek(struct operands *operands, uint64_t depth)
{
    operands->failed |= depth >= operands->count;
    return operands->failed ? 0 : operands->values[operands->count - 1 - depth];
}

static uint64_t pop(struct operands *operands)
{
    uint64_t value = peek(operands, 0);
    operands->count -= !operands->failed;
    return value;
}

static uint64_t combine(struct operands *operands, uint8_t atom)
{
    uint64_t b = pop(operands), a = pop(operands);
    switch (atom) {
    case DW_OP_plus:
        return a + b;
    case DW_OP_minus:
        return a - b;
    case DW_OP_mul:
        return a * b;
    case DW_OP_and:
        return a & b;
    case DW_OP_or:
        return a | b;
    case DW_OP_xor:
        return a ^ b;
    case DW_OP_shl:
        return b < 64 ? a << b : 0;
    case DW_OP_shr:
        return b < 64 ? a >> b : 0;
    case DW_OP_eq:
        return a == b;
    case DW_OP_ne:
        return a != b;
    case DW_OP_ge:
        return (int64_t)a >= (int64_t)b;
    case DW_OP_gt:
        return (int64_t)a > (int64_t)b;
    case DW_OP_le:
        return (int64_t)a <= (int64_t)b;
    case DW_OP_lt:
        return (int64_t)a < (int64_t)b;
    default:
        operands->failed = true;
        return 0;
    }
}

static uint64_t register_plus(const struct walk *walk, struct operands *operands, uint64_t number,
                              uint64_t offset)
{
    operands->failed |= !registers_have(&walk->registers, number);
    return operands->failed ? 0 : walk->registers.values[number] + offset;
}

/* What the operation leaves on top. */
static uint64_t operate(const struct walk *walk, struct operands *operands, const Dwarf_Op *op, uint64_t cfa)
{
    uint64_t word = 0;
    if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
        return op->atom - (unsigned)DW_OP_lit0;
    if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
        return op->number;
    if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
        return register_plus(walk, operands, op->atom - (unsigned)DW_OP_breg0, op->number);
    switch (op->atom) {
    case DW_OP_bregx:
        return register_plus(walk, operands, op->number, op->number2);
    case DW_OP_call_frame_cfa:
        return cfa;
    case DW_OP_plus_uconst:
        return pop(operands) + op->number;
    case DW_OP_deref:
        word = pop(operands);
        operands->failed |= !walk_read(walk, RUN_ADDR(word), &word);
        return word;
    case DW_OP_dup:
        return peek(operands, 0);
    case DW_OP_over:
        return peek(operands, 1);
    case DW_OP_drop:
        pop(operands);
        return pop(operands);
    case DW_OP_nop:
    case DW_OP_stack_value:
        return pop(operands);
    default:
        return combine(operands, op->atom);
    }
}

bool walk_evaluate(const struct walk *walk, const struct cfi_rule *rule, uint64_t cfa, uint64_t *result)
{
    struct operands operands = {0};
    for (size_t i = 0; i < rule->op_count && !operands.failed; i++)
        push(&operands, operate(walk, &operands, &rule->ops[i], cfa));
    *result = pop(&operands);
    return !operands.failed;
}
