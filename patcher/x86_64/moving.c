/* Writes an instruction so that it does in a stub what it did in its place. */
#include "patcher/shortcut.h"
#include "patcher/x86_64/writer.h"

/* `bytes` is the instruction's, or a variant of the same shape. */
static void put_copy(struct writer *out, const struct instruction *instruction, const uint8_t *bytes)
{
    uint8_t copy[16];
    memcpy(copy, bytes, instruction->shape.length);
    if (instruction->shape.rip_disp_at)
        store_offset(out, copy + instruction->shape.rip_disp_at,
                     run_plus(here(out), instruction->shape.length), loaded(out, instruction->target));
    put(out, copy, instruction->shape.length);
}

static void put_drop_word(struct writer *out, const struct instruction *call)
{
    mark_pushed(out, MARK_PUSHED, sizeof(uint64_t));
    put_move_stack(out, WORD);
    mark(out, MARK_MOVED, call->address);
}

/* Until the switch is turned, this comes to nothing, and the imitation follows. */
static void put_way_to_relay(struct writer *out, const struct instruction *call)
{
    const uint8_t bytes_to_target = 5 + JUMP_SIZE + 5 + 6 + JUMP_SIZE + sizeof(uint64_t);
    PUT(out, 0xff, 0x35, bytes_to_target, 0, 0, 0); /* push [rip+target] */
    put_drop_word(out, call);
    out->stub->switch_at = out->stub->size;
    PUT(out, OP_PUSH);
    put_offset(out, loaded(out, shortcut_relay_address(out->plan)));
    put_drop_word(out, call);
}

/* Pushes the original return address, which follows the jump. Unwinders and Go's collector will read it. */
static void put_call(struct writer *out, const struct instruction *call)
{
    bool direct = call->shape.kind == X86_CALL;
    if (out->plan->may_relay)
        put_way_to_relay(out, call);
    PUT(out, 0xff, 0x35, direct ? JUMP_SIZE : call->shape.length, 0, 0, 0); /* push [rip+jump] */
    mark_pushed(out, MARK_PUSHED, sizeof(uint64_t));
    if (direct) {
        put_jump(out, loaded(out, call->target));
    } else {
        uint8_t jump[16];
        memcpy(jump, call->bytes, call->shape.length);
        jump[call->shape.opcode_at + 1] ^= 0x30; /* ff /2 becomes ff /4 */
        put_copy(out, call, jump);
    }
    run_addr back = loaded(out, instruction_end(call));
    put(out, &back.value, sizeof back.value);
    if (out->plan->may_relay)
        put(out, &(uint64_t){loaded(out, call->target).value}, sizeof(uint64_t));
}

void put_moved(struct writer *out, const struct instruction *instruction, run_addr target)
{
    switch (instruction->shape.kind) {
    case X86_JUMP:
        put_jump(out, target);
        break;
    case X86_BRANCH:
        PUT(out, 0x0f, (uint8_t)(0x80 | instruction_condition(instruction)));
        put_offset(out, target);
        break;
    case X86_SHORT_BRANCH:
        put(out, instruction->bytes, instruction->shape.length - 1U);
        PUT(out, HOP_SIZE, OP_HOP, JUMP_SIZE);
        put_jump(out, target);
        break;
    case X86_XBEGIN:
        PUT(out, 0xc7, 0xf8);
        put_offset(out, target);
        break;
    case X86_CALL:
    case X86_CALL_INDIRECT:
        put_call(out, instruction);
        break;
    default:
        put_copy(out, instruction, instruction->bytes);
    }
}
