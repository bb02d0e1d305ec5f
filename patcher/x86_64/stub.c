/* Writes a stub:
 *
 *     inc qword ptr gs:[counter]
 *     the moved instructions
 *     jmp back
 *
 * Every jump in it has the long form, so its layout does not depend on where it is. If a jump leads into it,
 * it is written twice: the first pass finds the marks that the second one needs. */
#include "patcher/stub.h"

#include "patcher/shortcut.h"
#include "patcher/x86_64/writer.h"

/* Where a jump of the function's own now leads: to the copy, if there is one, and so past the counter. */
static run_addr destination(const struct writer *out, elf_addr target)
{
    const struct site *site = out->plan->site;
    bool is_entry = site->counts && target.value == site->function->address.value;
    const struct mark *copy = stub_mark_for(out->layout, MARK_MOVED, is_entry ? site->at : target);
    copy = copy ? copy : stub_mark_for(out->layout, MARK_TAIL, target);
    return copy ? run_plus(out->place->start, copy->offset) : loaded(out, target);
}

static void put_skip_red_zone(struct writer *out)
{
    PUT(out, 0x48, 0x8d, 0x64, 0x24, 0x80); /* lea rsp, [rsp-128] */
    mark_pushed(out, MARK_OVERHEAD, RED_ZONE);
}

static void put_unskip_red_zone(struct writer *out)
{
    PUT(out, 0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0); /* lea rsp, [rsp+128] */
}

static void put_count(struct writer *out)
{
    if (out->place->edges.routine.value) {
        put_count_edge(out, 0, out->plan->keeps_flags);
        return;
    }
    if (out->plan->keeps_flags) {
        put_skip_red_zone(out);
        PUT(out, 0x9c); /* pushfq */
        mark_pushed(out, MARK_OVERHEAD, RED_ZONE + sizeof(uint64_t));
    }
    PUT(out, out->place->shared ? PREFIX_LOCK : PREFIX_GS, 0x48, 0xff, 0x04, 0x25); /* inc qword [counter] */
    put(out, &out->place->counter, sizeof out->place->counter);
    if (out->plan->keeps_flags) {
        PUT(out, 0x9d); /* popfq */
        mark_pushed(out, MARK_OVERHEAD, RED_ZONE);
        put_unskip_red_zone(out);
    }
}

static void put_watch(struct writer *out, elf_addr before)
{
    const struct site *site = out->plan->site;
    mark(out, MARK_OVERHEAD, before);
    put_skip_red_zone(out);
    PUT(out, 0xff, 0x15, 2, 0, 0, 0, OP_HOP, 8); /* call [rip+2], and step over that address */
    put(out, &out->place->watchers[site->watch].value, 8);
    put_unskip_red_zone(out);
    if (site->watch == WATCH_SYSCALL || site->watch == WATCH_MASK) {
        mark_pushed(out, MARK_OVERHEAD, 0);
        PUT(out, 0x0f, 0x82); /* jc: the call has been made, or the controller has stood in for the kernel */
        put_offset(out, loaded(out, elf_plus(site->at, (uint64_t)site->before_syscall + SYSCALL_SIZE)));
    }
}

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
    PUT(out, 0x48, 0x8d, 0x64, 0x24, sizeof(uint64_t)); /* lea rsp, [rsp+8] */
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

static void put_instruction(struct writer *out, const struct instruction *instruction)
{
    const uint8_t *opcode = instruction->bytes + instruction->shape.opcode_at;
    switch (instruction->shape.kind) {
    case X86_JUMP:
        put_jump(out, destination(out, instruction->target));
        break;
    case X86_BRANCH:
        PUT(out, 0x0f, (uint8_t)(0x80 | (opcode[opcode[0] == 0x0f] & 0x0f)));
        put_offset(out, destination(out, instruction->target));
        break;
    case X86_SHORT_BRANCH:
        put(out, instruction->bytes, instruction->shape.length - 1U);
        PUT(out, HOP_SIZE, OP_HOP, JUMP_SIZE);
        put_jump(out, destination(out, instruction->target));
        break;
    case X86_XBEGIN:
        PUT(out, 0xc7, 0xf8);
        put_offset(out, destination(out, instruction->target));
        break;
    case X86_CALL:
    case X86_CALL_INDIRECT:
        put_call(out, instruction);
        break;
    default:
        put_copy(out, instruction, instruction->bytes);
    }
}

/* Returns whether control falls out of the last one. */
static bool put_instructions(struct writer *out, enum mark_kind kind, elf_addr start, elf_addr end)
{
    struct instruction instruction;
    bool falls_through = false;
    for (elf_addr at = start; at.value < end.value; at = instruction_end(&instruction)) {
        if (!decoder_measure(out->planner->decoder, at, &instruction)) {
            out->failed = true;
            return false;
        }
        mark(out, kind, at);
        put_instruction(out, &instruction);
        falls_through = instruction_falls_through(&instruction);
    }
    return falls_through;
}

static void put_leave(struct writer *out, elf_addr to)
{
    mark(out, MARK_LEAVING, to);
    put_jump(out, loaded(out, to));
}

static void put_stub(struct writer *out)
{
    const struct plan *plan = out->plan;
    const struct site *site = plan->site;
    if (site->counts && !plan->counts_last) {
        mark(out, MARK_START, site->at);
        put_count(out);
    }
    if (site->watch && !site->before_syscall)
        put_watch(out, site->at);
    bool falls_through = put_instructions(out, MARK_MOVED, site->at, elf_plus(site->at, plan->copied));
    if (plan->counts_last) {
        mark(out, out->place->edges.routine.value ? MARK_UNCOUNTED : MARK_OVERHEAD,
             elf_plus(site->at, plan->moved));
        put_count(out);
    }
    if (site->before_syscall)
        put_watch(out, elf_plus(site->at, plan->moved));
    if (falls_through)
        put_leave(out, elf_plus(site->at, plan->moved));
    for (const struct redirect *jump = plan->redirects; jump != plan->redirects + plan->redirect_count;
         jump++) {
        elf_addr end = elf_plus(jump->from, jump->length);
        if (jump->kind == REDIRECT_TRAP && put_instructions(out, MARK_TRAPPED, jump->from, end))
            put_leave(out, end);
    }
    for (uint8_t i = 0; i < plan->tail_count; i++) {
        mark(out, MARK_TAIL, plan->tails[i]);
        put_count_edge(out, i + 1, false);
        put_leave(out, plan->tails[i]);
    }
    put_edge_misses(out);
}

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

static struct edit edit_trap(const struct image *image, elf_addr at, uint64_t bias)
{
    struct edit edit = edit_start(image, at, bias, TRAP_SIZE, PHASE_SITE);
    edit.after[0] = OP_INT3;
    return edit;
}

/* Makes the instruction at `at` lead to `target`. An `opcode` of 0 keeps the one that is there. */
static void edit_jump(struct writer *out, enum edit_phase phase, elf_addr at, uint8_t length, uint8_t opcode,
                      run_addr target)
{
    struct edit edit = edit_start(out->planner->image, at, out->place->bias, length, phase);
    if (opcode)
        edit.after[0] = opcode;
    store_offset(out, edit.after + length - 4, run_plus(edit.address, length), target);
    VEC_PUSH(&out->stub->edits, edit);
}

/* The same with a one-byte offset, by way of an island. */
static void edit_hop(struct writer *out, enum edit_phase phase, elf_addr at, uint8_t length, uint8_t opcode,
                     elf_addr island, run_addr target)
{
    edit_jump(out, PHASE_ISLAND, island, JUMP_SIZE, OP_JUMP, target);
    struct edit edit = edit_start(out->planner->image, at, out->place->bias, length, phase);
    if (opcode)
        edit.after[0] = opcode;
    edit.after[length - 1] = (uint8_t)(island.value - at.value - length);
    VEC_PUSH(&out->stub->edits, edit);
}

static void edit_redirect(struct writer *out, const struct redirect *jump)
{
    run_addr target = destination(out, jump->to);
    if (jump->kind == REDIRECT_OFFSET)
        edit_jump(out, PHASE_REDIRECT, jump->from, jump->length, 0, target);
    else if (jump->kind == REDIRECT_WIDEN)
        edit_jump(out, PHASE_REDIRECT, jump->from, JUMP_SIZE, OP_JUMP, target);
    else if (jump->kind == REDIRECT_ISLAND)
        edit_hop(out, PHASE_REDIRECT, jump->from, jump->length, 0, jump->island, target);
    else
        VEC_PUSH(&out->stub->edits, edit_trap(out->planner->image, jump->from, out->place->bias));
}

/* In an order that is safe to make them in. */
static void list_edits(struct writer *out)
{
    const struct plan *plan = out->plan;
    for (size_t i = 0; i < plan->redirect_count; i++)
        edit_redirect(out, &plan->redirects[i]);
    if (plan->changed == JUMP_SIZE)
        edit_jump(out, PHASE_SITE, plan->site->at, JUMP_SIZE, OP_JUMP, out->place->start);
    else if (plan->changed == HOP_SIZE)
        edit_hop(out, PHASE_SITE, plan->site->at, HOP_SIZE, OP_HOP, plan->island, out->place->start);
    else
        VEC_PUSH(&out->stub->edits, edit_trap(out->planner->image, plan->site->at, out->place->bias));
}

bool stub_build(struct planner *planner, const struct plan *plan, const struct stub_place *place,
                struct stub *stub)
{
    AUTO_STUB struct stub layout = {0};
    struct writer out = {
        .planner = planner, .plan = plan, .place = place, .layout = &layout, .stub = &layout};
    if (plan->loops || plan->copied > plan->moved)
        put_stub(&out);
    stub_free(stub);
    out.stub = stub;
    out.failed = false;
    put_stub(&out);
    list_edits(&out);
    return !out.failed;
}

void stub_free(struct stub *stub)
{
    VEC_FREE(&stub->marks);
    VEC_FREE(&stub->edits);
    stub->size = stub->switch_at = stub->edge_count = 0;
}

const struct mark *stub_mark_at(const struct stub *stub, uint64_t offset)
{
    size_t after = VEC_PARTITION_POINT(&stub->marks, found, found->offset <= offset);
    const struct mark *last = after ? &stub->marks.items[after - 1] : NULL;
    return last && (last->offset == offset || last->kind == MARK_LOOKING) ? last : NULL;
}

const struct mark *stub_mark_for(const struct stub *stub, enum mark_kind kind, elf_addr original)
{
    VEC_EACH (found, &stub->marks)
        if (found->kind == kind && found->original.value == original.value)
            return found;
    return NULL;
}
