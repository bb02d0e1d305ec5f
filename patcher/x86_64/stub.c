/* Writes a stub:
 *
 *     inc qword ptr gs:[counter]
 *     the moved instructions
 *     jmp back
 *
 * Every jump in it has the long form, so its layout does not depend on where it is. If a jump leads into it,
 * it is written twice: the first pass finds the marks that the second one needs. */
#include "patcher/stub.h"

#include "patcher/x86_64/snippet.h"

/* Where a jump of the function's own now leads: to the copy, if there is one, and so past the counter. */
static run_addr destination(const struct writer *out, elf_addr target)
{
    const struct site *site = out->plan->site;
    bool is_entry = site->counts && target.value == site->function->address.value;
    const struct mark *copy = stub_mark_for(out->layout, MARK_MOVED, is_entry ? site->at : target);
    copy = copy ? copy : stub_mark_for(out->layout, MARK_TAIL, target);
    return copy ? run_plus(out->place->start, copy->offset) : loaded(out, target);
}

void put_count(struct writer *out)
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
    put_increment(out, out->place->counter);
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
    put_far_call(out, out->place->watchers[site->watch]);
    put_unskip_red_zone(out);
    if (site->watch == WATCH_SYSCALL || site->watch == WATCH_MASK) {
        mark_pushed(out, MARK_OVERHEAD, 0);
        PUT(out, 0x0f, 0x82); /* jc: the call has been made, or the controller has stood in for the kernel */
        put_offset(out, loaded(out, elf_plus(site->at, (uint64_t)site->before_syscall + SYSCALL_SIZE)));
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
        put_moved(out, &instruction,
                  instruction.shape.offset_size ? destination(out, instruction.target) : RUN_ADDR(0));
        falls_through = instruction_falls_through(&instruction);
    }
    return falls_through;
}

static void put_stub(struct writer *out)
{
    const struct plan *plan = out->plan;
    const struct site *site = plan->site;
    if (site->counts && !plan->counts_last) {
        mark(out, MARK_START, site->at);
        put_count(out);
        put_snippets(out, (struct point){.kind = POINT_ENTRY, .at = site->at});
    }
    if (site->watch && !site->before_syscall)
        put_watch(out, site->at);
    bool falls_through = put_instructions(out, MARK_MOVED, site->at, elf_plus(site->at, plan->copied));
    if (plan->counts_last) {
        mark(out, out->place->edges.routine.value ? MARK_UNCOUNTED : MARK_OVERHEAD,
             elf_plus(site->at, plan->moved));
        put_count(out);
        put_snippets(out, (struct point){.kind = POINT_ENTRY, .at = elf_plus(site->at, plan->moved)});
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

static void edit_by_island(struct writer *out, uint8_t phase, elf_addr at, uint8_t length, uint8_t opcode,
                           elf_addr island, run_addr target)
{
    edit_jump(out, PHASE_ISLAND, island, JUMP_SIZE, OP_JUMP, target);
    edit_hop(out, phase, at, length, opcode, island);
}

static void edit_redirect(struct writer *out, const struct redirect *jump)
{
    run_addr target = destination(out, jump->to);
    if (jump->kind == REDIRECT_OFFSET)
        edit_jump(out, PHASE_REDIRECT, jump->from, jump->length, 0, target);
    else if (jump->kind == REDIRECT_WIDEN)
        edit_jump(out, PHASE_REDIRECT, jump->from, JUMP_SIZE, OP_JUMP, target);
    else if (jump->kind == REDIRECT_ISLAND)
        edit_by_island(out, PHASE_REDIRECT, jump->from, jump->length, 0, jump->island, target);
    else
        edit_trap(out, PHASE_SITE, jump->from);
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
        edit_by_island(out, PHASE_SITE, plan->site->at, HOP_SIZE, OP_HOP, plan->island, out->place->start);
    else
        edit_trap(out, PHASE_SITE, plan->site->at);
}

bool stub_build(struct planner *planner, const struct plan *plan, const struct stub_place *place,
                struct stub *stub)
{
    AUTO_STUB struct stub layout = {0};
    struct writer out = {
        .planner = planner, .plan = plan, .place = place, .layout = &layout, .stub = &layout};
    if (!plan->replica && (plan->loops || plan->copied > plan->moved))
        put_stub(&out);
    stub_free(stub);
    out.stub = stub;
    out.failed = false;
    if (plan->replica) {
        put_replica(&out);
    } else {
        put_stub(&out);
        list_edits(&out);
    }
    return !out.failed && stub->size <= REPLICA_MAX;
}

void stub_free(struct stub *stub)
{
    VEC_FREE(&stub->marks);
    VEC_FREE(&stub->door_offsets);
    VEC_FREE(&stub->edits);
    free(TAKE(stub->code));
    stub->capacity = stub->size = stub->switch_at = stub->edge_count = 0;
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

const struct mark *stub_mark_for_old_call(const struct stub *stub, elf_addr original)
{
    const struct mark *found = NULL;
    VEC_EACH (mark, &stub->marks)
        if (mark->kind == MARK_MOVED && mark->original.value == original.value)
            found = mark;
    return found;
}
