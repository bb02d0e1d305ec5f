/* A thread has hit an int3. If it is ours, the thread is rewound before anything else is done, so that it can
 * go on whenever we die. */
#include "tracer/control/trap.h"

#include "base/clock.h"
#include "patcher/x86_64/opcodes.h"
#include "tracer/control/counters.h"
#include "tracer/control/gs.h"
#include "tracer/control/module.h"
#include "tracer/control/outbox.h"
#include "tracer/control/patch.h"
#include "tracer/control/retreat.h"
#include "tracer/control/sigtrap.h"
#include "tracer/control/thread.h"

#include <unistd.h>

/* A lasting trap may be hit this often for good, which takes a few percent of one thread's time, and this
 * many times at any rate, which takes a fraction of a second. */
#define TRAPS_PER_SECOND 500
#define TRAPS_IN_BURST 10000
#define TRAPS_WARNED_OF 3

enum hit_kind {
    HIT_FOREIGN,
    HIT_FIRST,
    HIT_LATE,    /* the int3 has gone since */
    HIT_LASTING, /* at a site, or on a jump that leads back to one */
    HIT_STALE,   /* the program has copied its code, from before the patch, over the patched one */
};

struct hit {
    enum hit_kind kind;
    struct module *module;
    elf_addr at;
    const struct site *site;
    struct patch *patch;
};

static bool is_trapped(const struct plan *plan, elf_addr at)
{
    const struct door *door = plan->replica ? replica_door_at(plan->replica, at) : NULL;
    if (door)
        return door->length == TRAP_SIZE;
    for (size_t i = 0; i < plan->redirect_count; i++)
        if (plan->redirects[i].from.value == at.value)
            return plan->redirects[i].kind == REDIRECT_TRAP;
    return plan->changed == TRAP_SIZE && plan->site->at.value == at.value;
}

/* An int3 that is there although we have none there now is the program's own, or a copy of an old one of
 * ours. */
static enum hit_kind classify_unexpected(const struct space *space, const struct hit *hit)
{
    uint8_t code[JUMP_SIZE];
    size_t size = hit->site && hit->patch ? hit->patch->plan->changed : TRAP_SIZE, available = 0;
    if (!memory_read(space->memory, elf_to_run(hit->at, hit->module->bias), code, size) || code[0] != OP_INT3)
        return HIT_LATE;
    const uint8_t *original = image_bytes(hit->module->binary->image, hit->at, &available);
    return size > 1 && memcmp(code + 1, original + 1, size - 1) == 0 ? HIT_STALE : HIT_FOREIGN;
}

static struct hit classify(const struct space *space, run_addr address)
{
    struct hit hit = {.module = module_at(space, address)};
    if (!hit.module)
        return hit;
    hit.at = run_to_elf(address, hit.module->bias);
    hit.site = sites_at(&hit.module->binary->sites, hit.at);
    const union map_value *detour = map_find(&hit.module->detours, hit.at.value);
    uint32_t state = hit.site ? *module_state(hit.module, hit.site) : SITE_UNTOUCHED;
    if (state == SITE_UNTOUCHED && !detour)
        return hit;
    hit.patch =
        patch_of(hit.module, hit.site ? hit.site : hit.module->patches.items[detour->number].plan->site);
    if (state == SITE_ARMED)
        hit.kind = HIT_FIRST;
    else if (hit.patch && is_trapped(hit.patch->plan, hit.at))
        hit.kind = HIT_LASTING;
    else
        hit.kind = classify_unexpected(space, &hit);
    return hit;
}

/* A SIGTRAP that somebody sent, and that was still pending, swallows the one from our int3. The thread then
 * stands where it cannot have come otherwise: one byte into an instruction. After a one-byte function it
 * could have, but a signal that was pending because it was blocked has also cost the process its net. */
static bool has_swallowed_ours(struct thread *thread, const struct hit *hit)
{
    if (hit->kind == HIT_FOREIGN || !hit->site)
        return hit->kind != HIT_FOREIGN;
    const struct plan *plan =
        hit->patch ? hit->patch->plan : planner_plan(hit->module->binary->planner, hit->site, 0);
    return (hit->kind == HIT_FIRST || hit->patch) &&
           (plan->moved > 1 || plan->changed > 1 || sigtrap_has_lost_net(thread));
}

/* Should we die before the stop is collected, the net gets this signal, with the thread rewound or not. The
 * claim tells it where to go on in either case. */
static void rewind_thread(struct thread *thread, siginfo_t info, run_addr address)
{
    info.si_code = SI_KERNEL;
    info.si_errno = TRAP_CLAIMED;
    memcpy(&info.si_addr, &address.value, sizeof address.value);
    trace(PTRACE_SETSIGINFO, thread->tid, 0, (uintptr_t)&info);
    thread_set_ip(thread, address);
    stop_collect(&(struct stop){.kind = STOP_SIGNAL, .tid = thread->tid});
}

static bool is_too_hot(struct patch *patch)
{
    const uint64_t cost = NS_PER_SECOND / TRAPS_PER_SECOND;
    uint64_t now = clock_now_ns();
    patch->trap_debt_ns = (patch->trap_debt_ns > now ? patch->trap_debt_ns : now) + cost;
    return patch->trap_debt_ns - now > TRAPS_IN_BURST * cost && !patch->plan->site->watch;
}

static void warn_of_slow_trap(struct controller *controller, const struct hit *hit)
{
    if (!controller->options->selection->timed.count || hit->patch->trap_debt_ns ||
        controller->traps_warned_of++ >= TRAPS_WARNED_OF)
        return;
    AUTO_FREE char *name = image_function_name(hit->module->binary->image, hit->patch->plan->site->function);
    outbox_note(
        controller,
        "%.200s has room only for a trap, which adds tens of microseconds to the durations of the calls "
        "that are under way%s",
        name, controller->traps_warned_of == TRAPS_WARNED_OF ? "; so may other functions" : "");
}

static void pass_lasting_trap(struct thread *thread, const struct hit *hit)
{
    struct space *space = space_of(thread);
    const struct plan *plan = hit->patch->plan;
    warn_of_slow_trap(space->controller, hit);
    bool is_hot = is_too_hot(hit->patch);
    if (is_hot && plan->replica) {
        patch_withdraw_replica(
            thread, hit->module, plan->site, ELF_ADDR(0),
            "it has room only for a trap after one of its calls, and that was hit too often");
        return;
    }
    if (is_hot) {
        patch_give_up(space, hit->module, hit->patch,
                      "only a trap could count it, and that was hit too often to keep");
        return;
    }
    run_addr next = hit->patch->stub;
    if (!hit->site) {
        AUTO_STUB struct stub stub = {0};
        patch_stub(space, hit->module, hit->patch, &stub);
        next = run_plus(next,
                        plan->replica
                            ? stub.door_offsets
                                  .items[replica_door_at(plan->replica, hit->at) - plan->replica->doors.items]
                            : stub_mark_for(&stub, MARK_TRAPPED, hit->at)->offset);
    }
    thread_set_ip(thread, next);
}

static void patch_again(const struct space *space, const struct hit *hit)
{
    AUTO_STUB struct stub stub = {0};
    if (!patch_stub(space, hit->module, hit->patch, &stub))
        return;
    if (hit->patch->plan->replica)
        edits_apply_doors(space->memory, &stub.edits);
    else
        edits_apply_live(space->memory, &stub.edits);
}

bool trap_handle(struct thread *thread, const siginfo_t *info)
{
    struct space *space = space_of(thread);
    const struct user_regs_struct *registers = thread_registers(thread);
    if (!registers || space->controller->options->counting != COUNTING_LAZY)
        return false;
    run_addr address = RUN_ADDR(registers->rip - TRAP_SIZE);
    struct hit hit = classify(space, address);
    bool was_sent = info->si_code <= 0;
    if (hit.kind == HIT_FOREIGN ||
        (was_sent ? !has_swallowed_ours(thread, &hit) : info->si_code != SI_KERNEL))
        return false;
    rewind_thread(thread, *info, address);
    sigtrap_mend(thread);
    if (was_sent)
        tgkill(thread->process->pid, thread->tid, SIGTRAP);
    gs_was_taken(thread);

    if (hit.kind == HIT_FIRST)
        patch_first_hit(thread, hit.module, hit.site);
    else if (hit.kind == HIT_LASTING)
        pass_lasting_trap(thread, &hit);
    else if (hit.kind == HIT_STALE)
        patch_again(space, &hit);
    return true;
}
