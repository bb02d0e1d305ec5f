/* Choosing a patch.
 *
 * A jump needs five bytes, and they are rarely one instruction. Whatever they cover moves to the stub, and
 * then nothing may arrive in the middle of them: no jump from anywhere in the module, no jump table or
 * landing pad, no return from a call. A jump back to the first byte is harmless but is no call, so it has to
 * get past the counter.
 *
 * So a plan is the first of a list of attempts that fits, each allowing something dearer than the last.
 * Invariants of every plan:
 *   - Return addresses are the original ones. A call moves only as the last instruction, and is imitated.
 *   - Bytes beyond `changed` are left as they are, even where the stub has a copy of them.
 *   - Jumps from other functions are never redirected. Those functions run while we patch this one, whereas
 *     nobody is inside a function before its first hit (and threads found inside at attach are moved). */
#include "patcher/shortcut.h"
#include "patcher/x86_64/planner.h"

#define REDIRECTS_MAX 64

enum allowance {
    ALLOW_AWKWARD = 1, /* move a call, which is then slow, or a syscall, which would block in the stub */
    ALLOW_INNER = 2,   /* redirect jumps into the changed bytes */
    ALLOW_WIDE = 4,    /* move everything up to the last jump that has to be dealt with */
    ALLOW_TRAPS = 8,
    ALLOW_RETRY = 16, /* move a Go stack check, count after it, and let its retry come through the entry */
};

static const struct attempt {
    uint8_t changed;
    unsigned allowed;
} attempts[] = {
    {JUMP_SIZE, ALLOW_RETRY},
    {JUMP_SIZE, 0},
    {HOP_SIZE, 0},
    {JUMP_SIZE, ALLOW_INNER},
    {JUMP_SIZE, ALLOW_INNER | ALLOW_AWKWARD},
    {HOP_SIZE, ALLOW_INNER | ALLOW_AWKWARD},
    {JUMP_SIZE, ALLOW_INNER | ALLOW_AWKWARD | ALLOW_WIDE},
    {HOP_SIZE, ALLOW_INNER | ALLOW_AWKWARD | ALLOW_WIDE},
    {JUMP_SIZE, ALLOW_AWKWARD | ALLOW_TRAPS},
    {TRAP_SIZE, ALLOW_AWKWARD | ALLOW_TRAPS},
};

struct draft {
    struct planner *planner;
    const struct site *site;
    unsigned limits;
    struct attempt attempt;
    elf_addr loop_head; /* the entry, which may be an endbr64 before the site */
    elf_addr changed_end, moved_end;
    bool starts[FLOW_REACH]; /* of moved instructions, from the site */
    bool overhangs, loops, traps, calls;
    elf_addr island;
    bool counts_tails;
    uint8_t tail_count;
    elf_addr tails[PLAN_TAILS_MAX];
    size_t redirect_count;
    struct redirect redirects[REDIRECTS_MAX];
};

/* Each step of an attempt returns NULL, or why it does not fit. */

static bool allows(const struct draft *draft, enum allowance allowance)
{
    return draft->attempt.allowed & allowance;
}

static bool is_moved(const struct draft *draft, elf_addr address)
{
    return address.value >= draft->site->at.value && address.value < draft->moved_end.value;
}

bool call_may_be_imitated(const struct instruction *call)
{
    const uint8_t *opcode = call->bytes + call->shape.opcode_at;
    bool is_near = call->shape.kind == X86_CALL || (opcode[1] & 0x38) == 0x10;
    bool through_stack = call->shape.kind == X86_CALL_INDIRECT && (opcode[1] & 7) == REGISTER_RSP &&
                         !(call->shape.opcode_at && (opcode[-1] & 0xf1) == 0x41);
    if (through_stack && opcode[1] < 0xc0)
        through_stack = (opcode[2] & 7) == REGISTER_RSP;
    return is_near && !through_stack;
}

static const char *check_call(const struct draft *draft, const struct instruction *call)
{
    if (draft->limits & LIMIT_REAL_CALLS)
        return "it begins with a call, and the process has a shadow stack";
    if (!call_may_be_imitated(call))
        return "it begins with a call that cannot be imitated";
    return allows(draft, ALLOW_AWKWARD) ? NULL : "it begins with a call";
}

static const char *check_movable(const struct draft *draft, const struct instruction *instruction)
{
    const struct x86_shape *shape = &instruction->shape;
    const uint8_t *opcode = instruction->bytes + shape->opcode_at;
    if (instruction->address.value != draft->site->at.value) {
        if (sites_at(draft->planner->sites, instruction->address))
            return "another patch is in its first bytes";
        bool is_intact = (allows(draft, ALLOW_RETRY) || draft->site->before_syscall) &&
                         instruction->address.value >= draft->changed_end.value;
        if ((draft->limits & LIMIT_NARROW) && !is_intact &&
            !golang_never_preempts_at(draft->site, instruction))
            return "the program may resume at its second instruction";
    }
    if (shape->kind == X86_TRAP && (*opcode == OP_INT3 || *opcode == 0xcd || *opcode == 0xf1))
        return "it begins with a breakpoint of its own";
    if (instruction_is_eip_relative(instruction))
        return "it begins with a 32-bit relative address";
    if (shape->kind == X86_SYSCALL && !allows(draft, ALLOW_AWKWARD))
        return "it begins with a system call";
    return instruction_is_call(instruction) ? check_call(draft, instruction) : NULL;
}

/* Takes whole instructions until they reach `needed`. */
static const char *move_up_to(struct draft *draft, elf_addr needed)
{
    const struct image_function *function = draft->site->function;
    uint64_t limit = draft->site->before_syscall ? draft->site->at.value + draft->site->before_syscall
                                                 : function->address.value + function->size;
    bool falls_through = true;
    while (draft->moved_end.value < needed.value) {
        if (!falls_through && padding_covers(draft->planner, draft->moved_end, needed)) {
            draft->overhangs = true;
            return NULL;
        }
        struct instruction instruction;
        if (draft->moved_end.value >= limit)
            return "it is shorter than a jump, with no padding in reach";
        if (!decoder_read(draft->planner->decoder, draft->moved_end, &instruction))
            return "it begins with an instruction that cannot be decoded";
        if (instruction_end(&instruction).value > limit)
            return "its first instruction reaches into the next function";
        if (instruction_end(&instruction).value > draft->loop_head.value + FLOW_REACH)
            return "a long loop leads back to its first bytes";
        const char *why = check_movable(draft, &instruction);
        if (why)
            return why;
        if (instruction_is_call(&instruction) && instruction_end(&instruction).value < needed.value)
            return "a call returns into its first bytes";
        draft->starts[draft->moved_end.value - draft->site->at.value] = true;
        draft->moved_end = instruction_end(&instruction);
        draft->calls = instruction_is_call(&instruction);
        falls_through = instruction_falls_through(&instruction);
    }
    return NULL;
}

/* The jumps that would land on changed bytes, or pass the counter again. */
static const struct flow_jump *troubled_jumps(const struct draft *draft, size_t *count)
{
    *count = 0;
    if (draft->site->before_syscall && !draft->site->counts)
        return NULL;
    return flow_jumps_into(draft->planner->flow, draft->loop_head, draft->changed_end, count);
}

static elf_addr wide_end(const struct draft *draft)
{
    size_t count = 0;
    const struct flow_jump *jumps = troubled_jumps(draft, &count);
    uint64_t end = draft->changed_end.value;
    for (size_t i = 0; i < count; i++)
        if (jumps[i].from_inside && jumps[i].offset_size == 1 && jumps[i].from.value >= end)
            end = jumps[i].from.value + 1;
    return ELF_ADDR(end);
}

/* The stub's copy must be the only one that runs, or the original would jump back under the patch. */
static const char *check_wide(const struct draft *draft)
{
    if (draft->site->function->is_go)
        return "Go could not preempt a loop that was moved";
    if (bitset_any(&draft->planner->claimed, draft->changed_end.value, draft->moved_end.value))
        return "another patch uses the padding in the loop at its start";
    size_t count = 0;
    const struct flow_jump *jumps =
        flow_jumps_into(draft->planner->flow, draft->changed_end, draft->moved_end, &count);
    for (size_t i = 0; i < count; i++)
        if (!is_moved(draft, jumps[i].from) || !draft->starts[jumps[i].to.value - draft->site->at.value])
            return "a jump leads into the loop at its start";
    bitset_add_range(&draft->planner->pinned, draft->changed_end.value, draft->moved_end.value);
    return NULL;
}

static const char *check_other_arrivals(const struct draft *draft)
{
    if (draft->site->before_syscall && !draft->site->counts)
        return NULL;
    elf_addr end = allows(draft, ALLOW_WIDE) ? draft->moved_end : draft->changed_end;
    for (uint64_t at = draft->site->at.value + 1; at < end.value; at++)
        if (flow_has_other_arrival(draft->planner->flow, ELF_ADDR(at)))
            return "a jump table, a label or a landing pad is in its first bytes";
    if (draft->site->counts && (flow_has_other_arrival(draft->planner->flow, draft->loop_head) ||
                                flow_has_other_arrival(draft->planner->flow, draft->site->at)))
        return "its own jump table leads back to its entry, which would pass for a call";
    return NULL;
}

static bool choose_redirect(struct draft *draft, const struct flow_jump *jump, struct redirect *redirect)
{
    struct planner *planner = draft->planner;
    elf_addr end = elf_plus(jump->from, jump->length), long_end = elf_plus(jump->from, JUMP_SIZE);
    size_t available = 0;
    if (jump->offset_size == 4 && jump->length <= JUMP_SIZE + 1) {
        redirect->kind = REDIRECT_OFFSET;
    } else if (*image_bytes(planner->image, jump->from, &available) == OP_HOP &&
               padding_is_free(planner, end, long_end)) {
        padding_claim(planner, end, long_end);
        redirect->kind = REDIRECT_WIDEN;
    } else if (jump->offset_size == 1 && jump->length <= JUMP_SIZE &&
               padding_claim_island(planner, end, draft->limits, &redirect->island)) {
        redirect->kind = REDIRECT_ISLAND;
    } else if (allows(draft, ALLOW_TRAPS)) {
        redirect->kind = REDIRECT_TRAP;
        draft->traps = true;
    } else {
        return false;
    }
    return true;
}

static const char *deal_with_jump(struct draft *draft, const struct flow_jump *jump)
{
    bool to_start = jump->to.value <= draft->site->at.value;
    if (to_start && (!jump->from_inside || !draft->site->counts))
        return NULL;
    if (!to_start && !draft->starts[jump->to.value - draft->site->at.value])
        return "a jump leads into the middle of its first instruction";
    draft->loops = true;
    if (is_moved(draft, jump->from))
        return NULL;
    if (!jump->from_inside)
        return "another function jumps into its first bytes";
    if (!to_start && !allows(draft, ALLOW_INNER))
        return "a jump leads into its first bytes";
    if (draft->redirect_count == REDIRECTS_MAX)
        return "too many jumps lead back to its start";
    struct redirect *redirect = &draft->redirects[draft->redirect_count++];
    *redirect = (struct redirect){.from = jump->from, .to = jump->to, .length = jump->length};
    return choose_redirect(draft, jump, redirect) ? NULL : "a short jump leads back to its start";
}

static const char *fit_stack_check(struct draft *draft)
{
    elf_addr end;
    if (!golang_find_stack_check(draft->planner, draft->site, &end) || end.value < draft->changed_end.value)
        return "it does not begin with a stack check";
    draft->loops = true;
    const char *why = move_up_to(draft, end);
    return why ? why : check_other_arrivals(draft);
}

static const char *fit(struct draft *draft)
{
    if (allows(draft, ALLOW_RETRY))
        return fit_stack_check(draft);
    const char *why = move_up_to(draft, allows(draft, ALLOW_WIDE) ? wide_end(draft) : draft->changed_end);
    if (!why && draft->site->before_syscall)
        why = move_up_to(draft, elf_plus(draft->site->at, draft->site->before_syscall));
    if (!why && allows(draft, ALLOW_WIDE))
        why = check_wide(draft);
    if (!why)
        why = check_other_arrivals(draft);
    size_t count = 0;
    const struct flow_jump *jumps = troubled_jumps(draft, &count);
    for (size_t i = 0; !why && i < count; i++)
        why = deal_with_jump(draft, &jumps[i]);
    if (!why && draft->attempt.changed == HOP_SIZE &&
        !padding_claim_island(draft->planner, draft->changed_end, draft->limits, &draft->island))
        why = "no padding is in reach of a short jump";
    return why;
}

static bool add_tail(struct draft *draft, const struct flow_jump *jump)
{
    size_t index = 0;
    while (index < draft->tail_count && draft->tails[index].value != jump->to.value)
        index++;
    if (index == PLAN_TAILS_MAX || draft->redirect_count == REDIRECTS_MAX)
        return false;
    draft->tails[index] = jump->to;
    draft->tail_count = (uint8_t)(draft->tail_count + (index == draft->tail_count));
    if (is_moved(draft, jump->from))
        return true;
    struct redirect *redirect = &draft->redirects[draft->redirect_count++];
    *redirect = (struct redirect){.from = jump->from, .to = jump->to, .length = jump->length};
    return choose_redirect(draft, jump, redirect) && redirect->kind != REDIRECT_TRAP;
}

/* All of them or none, and never at the price of a trap. */
static void add_tails(struct draft *draft)
{
    struct flow_jump jumps[CYCLE_JUMPS_MAX];
    size_t count = cycles_find_jumps(draft->planner, draft->site, jumps);
    struct draft wider = *draft;
    wider.counts_tails = count != SIZE_MAX;
    for (size_t i = 0; wider.counts_tails && i < count; i++)
        wider.counts_tails = add_tail(&wider, &jumps[i]);
    padding_settle(draft->planner, wider.counts_tails);
    wider.loops |= wider.tail_count > 0;
    if (wider.counts_tails)
        *draft = wider;
}

static enum method method_of(const struct draft *draft)
{
    if (draft->traps || draft->attempt.changed == TRAP_SIZE)
        return METHOD_TRAP;
    if (allows(draft, ALLOW_WIDE))
        return METHOD_WIDE;
    if (draft->attempt.changed == HOP_SIZE)
        return METHOD_HOP;
    return draft->overhangs ? METHOD_PADDING : METHOD_JUMP;
}

/* A fault or a signal in the copy needs the controller. */
static uint8_t copied_length(const struct draft *draft, const struct plan *plan)
{
    const struct site *site = draft->site;
    bool may_grow = site->counts && !site->watch && !site->function->is_go && site->function->has_unwind &&
                    !draft->loops && plan->method != METHOD_TRAP &&
                    !(draft->limits & (LIMIT_NARROW | LIMIT_UNATTENDED));
    uint8_t whole = may_grow ? whole_length(draft->planner, site) : 0;
    return whole > plan->moved ? whole : plan->moved;
}

static struct plan *plan_from(const struct draft *draft, const char *why_no_jump)
{
    size_t redirects_size = draft->redirect_count * sizeof(struct redirect);
    size_t tails_size = draft->tail_count * sizeof(elf_addr);
    struct plan *plan = alloc_zeroed(1, sizeof *plan + redirects_size + tails_size);
    plan->site = draft->site;
    plan->method = method_of(draft);
    plan->why_not = plan->method == METHOD_TRAP ? why_no_jump : NULL;
    plan->changed = draft->attempt.changed;
    plan->moved = (uint8_t)(draft->moved_end.value - draft->site->at.value);
    plan->copied = copied_length(draft, plan);
    plan->keeps_flags = draft->site->counts && flags_may_be_live(draft->planner, draft->site);
    plan->imitates_call = draft->calls;
    plan->may_relay = draft->calls && relay_fits(draft->planner, plan);
    plan->counts_last = allows(draft, ALLOW_RETRY);
    plan->loops = draft->loops;
    plan->island = draft->island;
    plan->redirect_count = draft->redirect_count;
    memcpy(plan->redirects, draft->redirects, redirects_size);
    plan->counts_tails = draft->counts_tails;
    plan->tail_count = draft->tail_count;
    plan->tails = memcpy(plan->redirects + plan->redirect_count, draft->tails, tails_size);
    return plan;
}

struct plan *plan_entry(struct planner *planner, const struct site *site, unsigned limits)
{
    const char *why = NULL, *why_no_jump = NULL;
    for (size_t i = 0; i < COUNT_OF(attempts); i++) {
        struct draft draft = {
            .planner = planner,
            .site = site,
            .limits = limits,
            .attempt = attempts[i],
            .loop_head = site->before_syscall && !site->counts ? site->at : site->function->address,
            .changed_end = elf_plus(site->at, attempts[i].changed),
            .moved_end = site->at,
        };
        why = fit(&draft);
        padding_settle(planner, !why);
        if (!why && site->counts && (limits & LIMIT_EDGES))
            add_tails(&draft);
        if (!why)
            return plan_from(&draft, why_no_jump);
        if (attempts[i].changed == JUMP_SIZE && attempts[i].allowed == (ALLOW_INNER | ALLOW_AWKWARD))
            why_no_jump = why;
    }
    struct plan *plan = NEW(struct plan);
    plan->site = site;
    plan->method = METHOD_NONE;
    plan->why_not = why;
    return plan;
}
