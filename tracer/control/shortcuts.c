#include "tracer/control/shortcuts.h"

#include "tracer/control/guard.h"
#include "tracer/control/module.h"
#include "tracer/control/outbox.h"
#include "tracer/control/patch.h"
#include "tracer/control/thread.h"

/* Between two looks. A call's shortcut takes microseconds to make, and saves less than a nanosecond. */
#define HOT_CALLS 20000
/* So a module waits until it has made this many calls for each function that is to be looked into. Most short
 * processes never do. */
#define CALLS_PER_FUNCTION 5000

struct round {
    struct space *space;
    struct module *module;
    edit_vec relays, calls;
    struct code_reader reader;
};

static bool turns_hot(const struct space *space, const struct module *module, const struct patch *patch)
{
    return !patch->is_hot && shortcut_may_lead_to(patch->plan) &&
           space->slots.items[patch->slot].recent_calls >= HOT_CALLS &&
           patch_of(module, patch->plan->site) == patch;
}

static bool is_unmade(struct round *round, const struct edit *edit)
{
    return code_reader_matches(&round->reader, edit->address, edit->before, edit->length);
}

static void note_detour(struct module *module, run_addr address, const struct patch *patch)
{
    map_put(&module->detours, run_to_elf(address, module->bias).value)->number =
        (uint64_t)(patch - module->patches.items);
}

static void add_hot(struct round *round, struct patch *patch)
{
    struct module *module = round->module;
    AUTO_STUB struct stub stub = {0};
    patch_stub(round->space, module, patch, &stub);
    VEC_EACH (edit, &stub.edits)
        if (!code_reader_matches(&round->reader, edit->address, edit->after, edit->length))
            return;
    patch->is_hot = true;
    if (!patch->plan->may_relay)
        return;
    size_t relay = round->relays.count;
    shortcut_relay(module->binary->image, patch->plan, module->bias, patch->stub, &stub, &round->relays);
    const struct edit *edit = &round->relays.items[relay];
    if (!is_unmade(round, edit)) {
        round->relays.count = relay;
        return;
    }
    note_detour(module, edit->address, patch);
    const struct stub_span call = {.original = stub_mark_at(&stub, stub.switch_at)->original};
    outbox_code(round->space, module, patch->plan->site, edit->address, edit->length, &call, 1);
}

/* Only functions that have run are looked into. */
static void add_calls(struct round *round)
{
    struct module *module = round->module;
    struct shortcuts *shortcuts = &module->shortcuts;
    for (; shortcuts->patches_read < module->patches.count; shortcuts->patches_read++) {
        const struct patch *caller = &module->patches.items[shortcuts->patches_read];
        if (patch_of(module, caller->plan->site) == caller)
            shortcut_find_calls(module->binary->planner, caller->plan, &shortcuts->waiting);
    }
    size_t kept = 0;
    VEC_EACH (call, &shortcuts->waiting) {
        const struct patch *callee = patch_of(module, call->callee);
        if (!callee || !callee->is_hot) {
            shortcuts->waiting.items[kept++] = *call;
            continue;
        }
        struct edit edit = shortcut_call(module->binary->image, call, module->bias, callee->stub);
        if (!map_find(&module->detours, call->at.value) && is_unmade(round, &edit)) {
            note_detour(module, edit.address, callee);
            VEC_PUSH(&round->calls, edit);
        }
    }
    shortcuts->waiting.count = kept;
}

static void commit(struct round *round)
{
    struct space *space = round->space;
    struct module *module = round->module;
    if (!journal_log_edits(&space->journal, module->owner, &round->relays) ||
        !journal_log_edits(&space->journal, module->owner, &round->calls))
        return;
    VEC_EACH (edit, &round->relays)
        VEC_PUSH(&module->shortcuts.made, *edit);
    VEC_EACH (edit, &round->calls)
        VEC_PUSH(&module->shortcuts.made, *edit);
    if (edits_apply_live(space->memory, &round->relays))
        edits_apply_guarded(space->memory, &round->calls);
}

static bool has_work(const struct space *space, struct module *module)
{
    struct shortcuts *shortcuts = &module->shortcuts;
    if (shortcuts->is_banned)
        return false;
    size_t unread = module->patches.count - shortcuts->patches_read;
    bool has_news = shortcuts->patches_read && unread;
    VEC_EACH (patch, &module->patches) {
        has_news |= turns_hot(space, module, patch);
        if (patch->plan->site->counts)
            shortcuts->calls += space->slots.items[patch->slot].recent_calls;
    }
    bool has_paid = space->controller->options->counting == COUNTING_EAGER ||
                    shortcuts->calls >= (int64_t)unread * CALLS_PER_FUNCTION;
    return has_news && has_paid;
}

static void make_in_module(struct space *space, struct module *module)
{
    journal_step(&space->journal);
    module->shortcuts.is_banned = !guard_module(space, module);
    if (!module->shortcuts.is_banned) {
        AUTO_FREE struct round *round = NEW(struct round);
        round->space = space;
        round->module = module;
        code_reader_begin(&round->reader, space->memory);
        VEC_EACH (patch, &module->patches)
            if (turns_hot(space, module, patch))
                add_hot(round, patch);
        /* Changing a call while it runs takes an int3 for a moment. */
        if (space->controller->options->counting == COUNTING_LAZY)
            add_calls(round);
        commit(round);
        module->shortcuts.calls = 0;
        VEC_FREE(&round->relays);
        VEC_FREE(&round->calls);
    }
    journal_step(&space->journal);
}

void shortcuts_make(struct space *space)
{
    /* --max-overhead would soon have to take them back. */
    if (!space->armed || space->goal != GOAL_RUN || space->controller->options->max_overhead_percent > 0)
        return;
    VEC_EACH (module, &space->modules)
        if (has_work(space, *module))
            make_in_module(space, *module);
    VEC_EACH (slot, &space->slots)
        slot->recent_calls = 0;
}

static bool serves(const struct module *module, const struct edit *edit, const struct patch *patch)
{
    if (edit->phase == PHASE_SWITCH)
        return edit->address.value - patch->stub.value < patch->size;
    const union map_value *detour = map_find(&module->detours, run_to_elf(edit->address, module->bias).value);
    return detour && &module->patches.items[detour->number] == patch;
}

void shortcuts_list(const struct module *module, const struct patch *patch, edit_vec *edits)
{
    VEC_EACH (edit, &module->shortcuts.made)
        if (!module->shortcuts.is_banned && serves(module, edit, patch))
            VEC_PUSH(edits, *edit);
}

void shortcuts_leave_relay(struct thread *thread)
{
    const struct space *space = space_of(thread);
    const struct user_regs_struct *registers = thread_registers(thread);
    const struct module *module = registers ? module_at(space, RUN_ADDR(registers->rip)) : NULL;
    elf_addr address = module ? run_to_elf(RUN_ADDR(registers->rip), module->bias) : ELF_ADDR(0);
    const union map_value *detour = module ? map_find(&module->detours, address.value) : NULL;
    const struct patch *patch = detour ? &module->patches.items[detour->number] : NULL;
    if (!patch || !patch->plan->may_relay || shortcut_relay_address(patch->plan).value != address.value)
        return;
    AUTO_STUB struct stub stub = {0};
    patch_stub(space, module, patch, &stub);
    thread_set_ip(thread, run_plus(patch->stub, stub.switch_at));
}

/* The edits stay on the list, for the program may yet put back a copy of its code that has them. */
void shortcuts_withdraw(struct space *space, struct module *module)
{
    journal_step(&space->journal);
    module->shortcuts.is_banned = true;
    if (module->shortcuts.made.count) {
        space_freeze(space);
        SPACE_EACH_THREAD (thread, space)
            shortcuts_leave_relay(*thread);
        edits_undo(space->memory, &module->shortcuts.made);
    }
    journal_step(&space->journal);
}
