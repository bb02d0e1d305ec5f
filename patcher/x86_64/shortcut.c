#include "patcher/shortcut.h"

#include "patcher/x86_64/planner.h"

static bool is_compiled(const struct site *site)
{
    return site->counts && !site->watch && site->function->has_unwind && !site->function->is_go;
}

bool shortcut_may_lead_to(const struct plan *plan)
{
    return is_compiled(plan->site) && plan->method < METHOD_TRAP;
}

static const struct site *callee_at(const struct planner *planner, elf_addr target)
{
    const struct image_function *function = image_function_at(planner->image, target);
    if (!function || function->address.value != target.value)
        return NULL;
    const struct site *site = sites_at(planner->sites, site_address(planner->image, function));
    return site && is_compiled(site) ? site : NULL;
}

static void find_calls(const struct planner *planner, const struct plan *plan, direct_call_vec *calls)
{
    const struct image_function *function = plan->site->function;
    elf_addr at = elf_plus(plan->site->at, plan->copied);
    size_t available = 0;
    const uint8_t *code = image_bytes(planner->image, at, &available);
    struct x86_shape shape;
    for (;
         code && at.value - function->address.value < function->size && x86_measure(code, available, &shape);
         at = elf_plus(at, shape.length), code += shape.length, available -= shape.length) {
        struct instruction transfer;
        if (shape.offset_size != sizeof(int32_t) || shape.opcode_at || shape.kind == X86_XBEGIN ||
            !decoder_measure(planner->decoder, at, &transfer))
            continue;
        /* A jump to its own entry is a loop. */
        bool stays = transfer.target.value - function->address.value < function->size &&
                     !instruction_is_call(&transfer);
        const struct site *callee = stays ? NULL : callee_at(planner, transfer.target);
        if (callee)
            VEC_PUSH(calls, (struct direct_call){at, shape.length, callee});
    }
}

static void find_calls_of_replica(const struct planner *planner, const struct replica *replica,
                                  direct_call_vec *calls)
{
    struct instruction call;
    VEC_EACH (step, &replica->chart.steps) {
        if (!replica->steps[step - replica->chart.steps.items].runs_in_place ||
            !decoder_measure(planner->decoder, step->at, &call) || call.shape.kind != X86_CALL ||
            call.shape.opcode_at)
            continue;
        const struct site *callee = callee_at(planner, call.target);
        if (callee)
            VEC_PUSH(calls, (struct direct_call){step->at, step->length, callee});
    }
}

void shortcut_find_calls(struct planner *planner, const struct plan *plan, direct_call_vec *calls)
{
    if (!is_compiled(plan->site) || !flow_is_all_code(planner->flow, plan->site->function))
        return;
    union map_value *known = map_put(&planner->calls, (uintptr_t)plan);
    if (!known->pointer && plan->replica)
        find_calls_of_replica(planner, plan->replica, known->pointer = NEW(direct_call_vec));
    else if (!known->pointer)
        find_calls(planner, plan, known->pointer = NEW(direct_call_vec));
    const direct_call_vec *found = known->pointer;
    VEC_EACH (call, found)
        VEC_PUSH(calls, *call);
}

struct edit shortcut_call(const struct image *image, const struct direct_call *call, uint64_t bias,
                          run_addr stub)
{
    struct edit edit = edit_start(image, call->at, bias, call->length, PHASE_CALLER);
    uint32_t offset = (uint32_t)(stub.value - edit.address.value - edit.length);
    memcpy(edit.after + edit.length - sizeof offset, &offset, sizeof offset);
    return edit;
}

bool relay_fits(struct planner *planner, const struct plan *plan)
{
    if (!shortcut_may_lead_to(plan) || plan->moved < plan->changed + RELAY_SIZE)
        return false;
    struct instruction instruction;
    elf_addr at = plan->site->at;
    while (decoder_measure(planner->decoder, at, &instruction) && !instruction_is_call(&instruction))
        at = instruction_end(&instruction);
    return instruction.shape.kind == X86_CALL &&
           instruction_end(&instruction).value == plan->site->at.value + plan->moved;
}

elf_addr shortcut_relay_address(const struct plan *plan)
{
    return elf_plus(plan->site->at, (uint64_t)plan->moved - RELAY_SIZE);
}

void shortcut_relay(const struct image *image, const struct plan *plan, uint64_t bias, run_addr start,
                    const struct stub *stub, edit_vec *edits)
{
    struct edit relay = edit_start(image, shortcut_relay_address(plan), bias, RELAY_SIZE, PHASE_RELAY);
    memcpy(relay.after, (const uint8_t[]){0xff, 0x54, 0x24, 0xf8}, RELAY_SIZE); /* call [rsp-8] */
    VEC_PUSH(edits, relay);
    struct edit turn = {
        .address = run_plus(start, stub->switch_at), .length = JUMP_SIZE, .phase = PHASE_SWITCH};
    memcpy(turn.before, stub->code + stub->switch_at, JUMP_SIZE);
    memcpy(turn.after, turn.before, JUMP_SIZE);
    turn.after[0] = OP_JUMP;
    VEC_PUSH(edits, turn);
}
