/* A paused patch is one whose edits are taken back for a while, with the shortcuts that lead to its stub. The
 * journal keeps them, so that making them again adds nothing to it, and undoing them at detach does no harm.
 *
 * Both changes are made with all threads stopped. Resuming is the harder one: a thread may be in the bytes
 * that change, and is then moved to the stub's copy, as at attach. But the main loop has yet to hear why each
 * thread stopped, and one that has a signal or a system call to be dealt with must be found where it was. If
 * such a thread is in the way, nothing is changed, and we try again later.
 *
 * The front process hears of a pause before the first call can be missed, and of its end after the last. */
#include "tracer/control/pausing.h"

#include "base/clock.h"
#include "tracer/control/batch.h"
#include "tracer/control/module.h"
#include "tracer/control/outbox.h"
#include "tracer/control/patch.h"
#include "tracer/control/shortcuts.h"
#include "tracer/control/stop.h"
#include "tracer/control/thread.h"
#include "tracer/x86_64/restart.h"

#define LEAST_PATIENCE_NS (10 * NS_PER_MS)
#define MOST_PATIENCE_NS (10 * NS_PER_SECOND)
/* Tries that fail may keep the program stopped for one part in this many of the time. */
#define TRY_DUTY 50

static void list_edits(const struct stub *stub, edit_vec *edits)
{
    VEC_EACH (edit, &stub->edits)
        if (edit->phase != PHASE_ISLAND) /* a thread may be on one */
            VEC_PUSH(edits, *edit);
}

static void pause_patch(struct space *space, struct module *module, struct patch *patch)
{
    AUTO_STUB struct stub stub = {0};
    patch_stub(space, module, patch, &stub);
    AUTO_VEC edit_vec edits = {0};
    list_edits(&stub, &edits);
    shortcuts_list(module, patch, &edits);
    space_freeze(space);
    journal_step(&space->journal);
    if (patch->is_hot && patch->plan->may_relay)
        SPACE_EACH_THREAD (thread, space)
            shortcuts_leave_relay(*thread);
    edits_undo(space->memory, &edits);
    journal_step(&space->journal);
    *module_state(module, patch->plan->site) = SITE_RESTORED;
    patch->is_paused = true;
}

static bool is_in_the_way(struct thread *thread, run_addr start, uint64_t size)
{
    const struct user_regs_struct *registers = thread_registers(thread);
    if (!registers)
        return true; /* it has not stopped, and nobody knows where it will go on */
    uint64_t offset = registers->rip - start.value;
    if (offset > size)
        return false;
    struct stop stop;
    bool may_call_again = registers->orig_rax != NOT_IN_SYSCALL && !restart_is_due(registers);
    return !stop_peek(thread->tid, &stop) || (stop.kind != STOP_PAUSE && stop.kind != STOP_GROUP) ||
           thread_owes_stop(thread) || thread->mending.stage || (offset == size && may_call_again);
}

static bool code_is(const struct space *space, run_addr address, const uint8_t *expected, uint8_t size)
{
    uint8_t found[UINT8_MAX];
    return memory_read(space->memory, address, found, size) && memcmp(found, expected, size) == 0;
}

static bool are_ready(const struct space *space, const edit_vec *edits)
{
    VEC_EACH (edit, edits)
        if (!code_is(space, edit->address, edit->phase == PHASE_ISLAND ? edit->after : edit->before,
                     edit->length))
            return false;
    return true;
}

static bool is_as_it_was_left(const struct space *space, const struct module *module, const struct plan *plan,
                              const struct stub *stub)
{
    size_t available = 0;
    const uint8_t *original = image_bytes(module->binary->image, plan->site->at, &available);
    return code_is(space, elf_to_run(plan->site->at, module->bias), original, plan->copied) &&
           are_ready(space, &stub->edits);
}

static bool put_back(struct space *space, struct module *module, const struct patch *patch,
                     const resume_vec *points)
{
    AUTO_STUB struct stub stub = {0};
    patch_stub(space, module, patch, &stub);
    if (!is_as_it_was_left(space, module, patch->plan, &stub))
        return false;
    AUTO_VEC edit_vec edits = {0};
    shortcuts_list(module, patch, &edits);
    if (!are_ready(space, &edits))
        edits.count = 0;
    list_edits(&stub, &edits);
    batch_move_threads(space, module, patch, points);
    *module_state(module, patch->plan->site) = SITE_PATCHED + (uint32_t)(patch - module->patches.items);
    return edits_apply(space->memory, &edits);
}

/* False if it has to be tried again. */
static bool resume_patch(struct space *space, struct module *module, struct patch *patch)
{
    const struct site *site = patch->plan->site;
    space_freeze(space);
    SPACE_EACH_THREAD (thread, space)
        if (is_in_the_way(*thread, elf_to_run(site->at, module->bias), patch->plan->moved))
            return false;
    AUTO_MAPPINGS struct mappings mappings = {0};
    AUTO_ERROR struct error *error =
        mappings_read(space->processes.items[0]->threads.items[0]->tid, &mappings);
    if (error)
        return false;
    AUTO_VEC resume_vec points = {0};
    resume_points_find(space, &mappings, &points);
    journal_step(&space->journal);
    if (!put_back(space, module, patch, &points) && journal_is_current(&space->journal))
        outbox_uncounted(space->controller, module->binary,
                         "the program changed its code while counting was stopped", &site->function->address,
                         1);
    journal_step(&space->journal);
    patch->is_paused = false;
    return true;
}

static bool enforce_in_module(const struct pause *pause, struct space *space, struct module *module)
{
    struct patch *live = patch_of(module, pause->site);
    if (live && !pause->is_ending)
        pause_patch(space, module, live);
    VEC_EACH (patch, &module->patches)
        if (pause->is_ending && patch->is_paused && patch->plan->site == pause->site)
            return resume_patch(space, module, patch);
    return true;
}

static bool enforce(const struct pause *pause, const struct controller *controller)
{
    bool is_done = true;
    VEC_EACH (space, &controller->spaces)
        VEC_EACH (module, &(*space)->modules)
            if ((*space)->armed && (*space)->goal == GOAL_RUN && (*module)->binary == pause->binary)
                is_done &= enforce_in_module(pause, *space, *module);
    return is_done;
}

static void tell(struct controller *controller, uint32_t binary, elf_addr entry, enum pause_news news)
{
    struct message_pause *message = OUTBOX_ADD(controller, MESSAGE_PAUSE, message_pause, 0);
    message->binary = binary;
    message->entry = entry;
    message->news = news;
}

static void put_off(struct pausing *pausing, uint64_t begun_ns)
{
    uint64_t now = clock_now_ns(), least = (now - begun_ns) * TRY_DUTY;
    if (pausing->patience_ns < MOST_PATIENCE_NS)
        pausing->patience_ns = pausing->patience_ns * 2 + LEAST_PATIENCE_NS;
    pausing->next_try_ns = now + (pausing->patience_ns > least ? pausing->patience_ns : least);
}

void pausing_enforce(struct pausing *pausing, struct controller *controller)
{
    uint64_t begun_ns = clock_now_ns();
    bool may_try = begun_ns >= pausing->next_try_ns, has_failed = false;
    for (size_t i = pausing->pauses.count; i-- > 0;) {
        const struct pause *pause = &pausing->pauses.items[i];
        if (pause->is_ending && !may_try)
            continue;
        if (!enforce(pause, controller)) {
            has_failed = true;
        } else if (pause->is_ending) {
            tell(controller, pause->binary->serial, pause->site->function->address, PAUSE_ENDED);
            VEC_REMOVE(&pausing->pauses, i);
        }
    }
    if (has_failed)
        put_off(pausing, begun_ns);
    else if (may_try)
        pausing->patience_ns = pausing->next_try_ns = 0;
}

static struct pause pause_for(const struct controller *controller, const struct order *order)
{
    VEC_EACH (binary, &controller->binaries) {
        struct image *image = (*binary)->serial == order->binary ? (*binary)->image : NULL;
        const struct image_function *function = image ? image_function_at(image, order->entry) : NULL;
        if (function)
            return (struct pause){.binary = *binary,
                                  .site = sites_at(&(*binary)->sites, site_address(image, function))};
    }
    return (struct pause){0};
}

static struct pause *find_pause(const struct pausing *pausing, const struct site *site)
{
    VEC_EACH (pause, &pausing->pauses)
        if (pause->site == site)
            return pause;
    return NULL;
}

void pausing_order(struct pausing *pausing, struct controller *controller, const struct order *order)
{
    struct pause wanted = pause_for(controller, order), *known = find_pause(pausing, wanted.site);
    bool may_pause = wanted.site && wanted.site->counts && !wanted.site->watch;
    if (known) {
        known->is_ending = order->type == ORDER_RESUME;
    } else if (order->type == ORDER_PAUSE) {
        tell(controller, order->binary, order->entry, may_pause ? PAUSE_BEGUN : PAUSE_REFUSED);
        if (may_pause)
            VEC_PUSH(&pausing->pauses, wanted);
    }
    pausing_enforce(pausing, controller);
}
