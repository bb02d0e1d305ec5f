#include "tracer/control/delivery.h"

#include "patcher/rewind.h"
#include "tracer/control/copies.h"
#include "tracer/control/counters.h"
#include "tracer/control/edges.h"
#include "tracer/control/gs.h"
#include "tracer/control/module.h"
#include "tracer/control/outbox.h"
#include "tracer/control/patch.h"
#include "tracer/control/retreat.h"
#include "tracer/control/shortcuts.h"
#include "tracer/control/thread.h"
#include "tracer/details/replicas.h"
#include "tracer/details/timing.h"
#include "tracer/x86_64/restart.h"
#include "tracer/x86_64/whereabouts.h"

static void move_to(struct thread *thread, const struct module *module, elf_addr address)
{
    thread->registers.rip = elf_to_run(address, module->bias).value;
    thread_store_registers(thread);
}

/* A thread on an island goes back to the jump that led there, so that no signal frame outlives the island. */
static void leave_island(struct thread *thread, run_addr ip)
{
    struct module *module = module_at(space_of(thread), ip);
    elf_addr address = module ? run_to_elf(ip, module->bias) : ELF_ADDR(0);
    const union map_value *detour = module ? map_find(&module->detours, address.value) : NULL;
    if (!detour)
        return;
    const struct patch *patch = &module->patches.items[detour->number];
    const struct plan *plan = patch->plan;
    if (plan->replica && patch_of(module, plan->site) == patch)
        replica_leave_island(thread, module, patch);
    if (plan->island.value == address.value)
        move_to(thread, module, plan->site->at);
    for (size_t i = 0; i < plan->redirect_count; i++)
        if (plan->redirects[i].island.value == address.value)
            move_to(thread, module, plan->redirects[i].from);
}

static unsigned long long *register_numbered(struct user_regs_struct *registers, size_t number)
{
    unsigned long long *const all[REWIND_REGISTERS] = {
        &registers->rax, &registers->rcx, &registers->rdx, &registers->rbx, &registers->rsp, &registers->rbp,
        &registers->rsi, &registers->rdi, &registers->r8,  &registers->r9,  &registers->r10, &registers->r11,
        &registers->r12, &registers->r13, &registers->r14, &registers->r15};
    return all[number];
}

static void rewind_to_site(struct thread *thread, const struct whereabouts *where)
{
    struct rewind rewind;
    if (!rewind_find(where->module->binary->planner, where->patch.plan, where->mark.original, &rewind))
        return;
    struct user_regs_struct registers = thread->registers;
    if (where->mark.kind == MARK_PUSHED)
        registers.rsp += sizeof(uint64_t);
    registers.rsp += rewind.stack_growth;
    for (size_t number = 0; number < REWIND_REGISTERS; number++)
        if (rewind.saved_at[number] &&
            !memory_read(space_of(thread)->memory, RUN_ADDR(registers.rsp - rewind.saved_at[number]),
                         register_numbered(&registers, number), sizeof(uint64_t)))
            return;
    thread->registers = registers;
    move_to(thread, where->module, where->patch.plan->site->at);
    counters_discount(thread, where->patch.slot);
}

static bool is_mere_copy(const struct whereabouts *where)
{
    const struct plan *plan = where->patch.plan;
    return !plan->replica && where->mark.kind == MARK_MOVED &&
           where->mark.original.value - plan->site->at.value >= plan->moved;
}

static bool may_go_back(const struct whereabouts *where, int signal)
{
    /* Going back to a lasting trap could go on for ever, if signals come faster than traps are served. */
    const struct plan *plan = where->patch.plan;
    return (plan->method != METHOD_TRAP || signal == SIGNAL_CANCEL) &&
           *module_state(where->module, plan->site) >= SITE_PATCHED;
}

static void look_again(struct thread *thread, const struct whereabouts *where)
{
    if (where->mark.kind != MARK_LOOKING)
        return;
    thread->registers = where->at_mark;
    thread->registers.rip = where->look.value;
    thread_store_registers(thread);
}

void delivery_look_again(struct thread *thread)
{
    struct whereabouts where;
    if (controller_of(thread)->options->edges && whereabouts_find(thread, &where))
        look_again(thread, &where);
}

static void leave_edge_count(struct thread *thread, const struct whereabouts *where, int signal)
{
    if (!where->is_tail && (!may_go_back(where, signal) || where->patch.plan->keeps_flags)) {
        look_again(thread, where);
        return;
    }
    thread->registers = where->outside;
    /* Back to the entry, or on with the jump. */
    move_to(thread, where->module, where->is_tail ? where->mark.original : where->patch.plan->site->at);
    if ((where->mark.kind == MARK_COUNTED) != where->is_tail)
        edges_correct(thread, where->slot, where->is_tail ? 1 : -1);
}

/* The stack has no room for what counting an edge pushes, but may have enough for the function. */
static void count_in_its_place(struct thread *thread, const struct whereabouts *where)
{
    thread->registers = where->outside;
    if (where->patch.plan->keeps_flags && !where->is_tail && where->mark.kind == MARK_LOOKING)
        memory_read(space_of(thread)->memory,
                    RUN_ADDR(where->at_mark.rsp + where->mark.saved * sizeof(uint64_t)),
                    &thread->registers.eflags, sizeof thread->registers.eflags);
    thread->registers.rip = where->after_count.value;
    thread_store_registers(thread);
    edges_correct(thread, where->slot, 1);
}

static void leave_stub(struct thread *thread, const struct whereabouts *where, int signal)
{
    if (thread->registers.orig_rax != NOT_IN_SYSCALL)
        return;
    if (where->mark.kind == MARK_LEAVING || is_mere_copy(where))
        move_to(thread, where->module, where->mark.original);
    else if (where->counts_edge)
        leave_edge_count(thread, where, signal);
    else if (!may_go_back(where, signal))
        return;
    else if (where->mark.kind == MARK_START)
        move_to(thread, where->module, where->patch.plan->site->at);
    else if (!where->patch.plan->replica &&
             (where->mark.kind == MARK_MOVED || where->mark.kind == MARK_PUSHED))
        rewind_to_site(thread, where);
}

static bool covers_second_instruction(const struct space *space, const struct module *module,
                                      const struct patch *patch)
{
    const struct site *site = patch->plan->site;
    unsigned limits = space->limits | LIMIT_NARROW | (site->details ? LIMIT_IN_PLACE : 0);
    return patch->plan->moved != planner_plan(module->binary->planner, site, limits)->moved;
}

/* Whether the instruction is one that the site's present patch has moved. */
static bool is_under_patch(const struct whereabouts *where, elf_addr address)
{
    const struct site *site = where->patch.plan->site;
    const struct patch *present = patch_of(where->module, site);
    return present && address.value - site->function->address.value <
                          site->at.value - site->function->address.value + present->plan->moved;
}

/* A handler may go on at the instruction where the thread is or at the next, so both must be in place. */
static void clear_the_way(struct thread *thread, const struct whereabouts *where, const char *why)
{
    const struct site *site = where->patch.plan->site;
    const struct patch *present = patch_of(where->module, site);
    if (present && present->plan->replica)
        patch_withdraw_replica(thread, where->module, site, elf_plus(where->mark.original, 1), why);
    present = patch_of(where->module, site);
    if (is_under_patch(where, where->mark.original) &&
        covers_second_instruction(space_of(thread), where->module, present))
        patch_narrow(thread, where->module, site);
}

static void report_fault_in_place(struct thread *thread, const struct whereabouts *where, siginfo_t *info)
{
    const struct site *site = where->patch.plan->site;
    /* A crash keeps its block counts. */
    if (!where->patch.plan->replica || thread_catches(thread, info->si_signo))
        clear_the_way(thread, where, "the program handled a fault in it");
    if (!thread_registers(thread))
        return;
    bool names_instruction = (uintptr_t)info->si_addr == thread->registers.rip;
    if (where->mark.kind == MARK_PUSHED)
        thread->registers.rsp += sizeof(uint64_t);
    move_to(thread, where->module, where->mark.original);
    if (names_instruction) {
        memcpy(&info->si_addr, &thread->registers.rip, sizeof info->si_addr);
        trace(PTRACE_SETSIGINFO, thread->tid, 0, (uintptr_t)info);
    }
    if (site->counts && where->mark.original.value == site->at.value && patch_of(where->module, site))
        thread->retry = (struct retry){HANDLER_STOPS_FOLLOWED, RUN_ADDR(thread->registers.rip),
                                       RUN_ADDR(thread->registers.rsp), where->patch.slot, false};
}

static void skip_probe(struct thread *thread, const struct whereabouts *where)
{
    thread->registers.rsp += (uint8_t)(where->mark.pushed - where->probe_end.pushed);
    thread->registers.rip = run_plus(where->patch.stub, where->probe_end.offset).value;
    thread_store_registers(thread);
    outbox_refusal(controller_of(thread), where->module->binary,
                   (struct wanted_function){.entry = where->patch.plan->site->function->address,
                                            .probes = UINT32_C(1) << (where->mark.reader - 1)},
                   "an argument of the static probe was behind a bad pointer, so hits were left out");
}

static bool is_fault(const siginfo_t *info)
{
    int signal = info->si_signo;
    return info->si_code > 0 &&
           (signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL);
}

static bool is_between_instructions(const struct whereabouts *where)
{
    return where->mark.kind == MARK_MOVED || where->mark.kind == MARK_PASSING ||
           where->mark.kind == MARK_LEAVING;
}

void delivery_leave_replica(struct thread *thread)
{
    struct whereabouts where;
    if (whereabouts_find(thread, &where) && where.patch.plan->replica && is_between_instructions(&where))
        move_to(thread, where.module, where.mark.original);
}

void delivery_evict(struct thread *thread, const char *why)
{
    struct whereabouts where;
    if (!whereabouts_find(thread, &where) || !where.patch.plan->replica || !is_between_instructions(&where))
        return;
    const struct site *site = where.patch.plan->site;
    const struct patch *present = patch_of(where.module, site);
    if (present && present->plan->replica)
        patch_withdraw_replica(thread, where.module, site, ELF_ADDR(0), why);
    if (!thread_registers(thread))
        return;
    if (!is_under_patch(&where, where.mark.original)) {
        move_to(thread, where.module, where.mark.original);
        return;
    }
    AUTO_STUB struct stub stub = {0};
    present = patch_of(where.module, site);
    patch_stub(space_of(thread), where.module, present, &stub);
    const struct mark *copy = stub_mark_for(
        &stub, MARK_MOVED, where.mark.original.value < site->at.value ? site->at : where.mark.original);
    if (copy)
        thread_set_ip(thread, run_plus(present->stub, copy->offset));
}

int delivery_prepare(struct thread *thread, siginfo_t *info)
{
    if (!thread_registers(thread))
        return info->si_signo;
    run_addr ip = RUN_ADDR(thread->registers.rip);
    /* A program that steps through itself would never get past a stub if each step sent it back. */
    if (info->si_signo == SIGTRAP && info->si_code == TRAP_TRACE)
        return SIGTRAP;
    shortcuts_leave_relay(thread);
    struct whereabouts where;
    if (!whereabouts_find(thread, &where)) {
        leave_island(thread, ip);
        if (is_fault(info) && timing_rescue(thread))
            return 0;
        timing_note_signal(thread);
        return copies_rescue(thread, info) ? 0 : info->si_signo;
    }
    if (!is_fault(info)) {
        leave_stub(thread, &where, info->si_signo);
    } else if (where.mark.kind == MARK_MOVED || where.mark.kind == MARK_PUSHED) {
        report_fault_in_place(thread, &where, info);
    } else if (where.mark.reader) {
        skip_probe(thread, &where);
        return 0;
    } else if (gs_was_taken(thread)) {
        return 0;
    } else if (where.counts_edge && where.mark.kind != MARK_COUNTED) {
        count_in_its_place(thread, &where);
        return 0;
    }
    return info->si_signo;
}

/* The call is taken off the count again, but what the entry's probes and hooks did cannot be undone. */
static void discount_retry(struct thread *thread, const struct retry *retry)
{
    counters_discount(thread, retry->slot);
    const struct module *module = module_at(space_of(thread), retry->ip);
    const struct site *site =
        module ? sites_at(&module->binary->sites, run_to_elf(retry->ip, module->bias)) : NULL;
    if (site && (site->probes || site->hooks))
        outbox_refusal(controller_of(thread), module->binary,
                       (struct wanted_function){
                           .entry = site->function->address, .hooks = site->hooks, .probes = site->probes},
                       "a fault handler sent a call back to its entry, which then ran twice");
}

void delivery_follow_handler(struct thread *thread)
{
    struct retry *retry = &thread->retry;
    const struct user_regs_struct *registers = thread_registers(thread);
    if (!registers || !retry->stops_left)
        return;
    retry->stops_left--;
    /* Only sigreturn ends with this mark. */
    if (registers->orig_rax != NOT_IN_SYSCALL || registers->rsp < retry->sp.value - sizeof(uint64_t) ||
        registers->rsp > retry->sp.value + sizeof(uint64_t))
        return;
    bool is_back = registers->rip == retry->ip.value && registers->rsp == retry->sp.value;
    if (retry->is_preemption)
        thread->missed_preemptions = is_back ? thread->missed_preemptions + 1 : 0;
    else if (is_back)
        discount_retry(thread, retry);
    retry->stops_left = 0;
}
