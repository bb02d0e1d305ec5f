#include "tracer/control/retreat.h"

#include "tracer/control/batch.h"
#include "tracer/control/module.h"
#include "tracer/control/outbox.h"
#include "tracer/control/patch.h"
#include "tracer/control/shortcuts.h"
#include "tracer/control/thread.h"
#include "tracer/details/replicas.h"

static struct edit reversed(const struct edit *edit)
{
    struct edit back = {.address = edit->address, .length = edit->length, .phase = PHASE_REDIRECT};
    memcpy(back.before, edit->after, edit->length);
    memcpy(back.after, edit->before, edit->length);
    return back;
}

/* Restores the site and any lasting trap. Islands and redirected jumps stay until detach: they lead to the
 * stub, which goes on working, and a thread may be on one. */
static void list_restoring(const struct space *space, const struct module *module, const struct patch *patch,
                           edit_vec *edits)
{
    AUTO_STUB struct stub stub = {0};
    patch_stub(space, module, patch, &stub);
    VEC_EACH (edit, &stub.edits)
        if (edit->phase == PHASE_SITE)
            VEC_PUSH(edits, reversed(edit));
}

/* Threads that are in the replica go on there, and leave it at their next call. */
static void remove_doors(struct space *space, struct module *module, const struct patch *patch)
{
    AUTO_STUB struct stub stub = {0};
    patch_stub(space, module, patch, &stub);
    space_freeze(space);
    journal_step(&space->journal);
    SPACE_EACH_THREAD (thread, space)
        replica_leave_island(*thread, module, patch);
    edits_undo(space->memory, &stub.edits);
    journal_step(&space->journal);
    *module_state(module, patch->plan->site) = SITE_RESTORED;
}

void patch_give_up(struct space *space, struct module *module, const struct patch *patch, const char *why)
{
    const struct site *site = patch->plan->site;
    if (patch->is_hot)
        shortcuts_withdraw(space, module);
    if (patch->plan->replica)
        remove_doors(space, module, patch);
    AUTO_VEC edit_vec edits = {0};
    list_restoring(space, module, patch, &edits);
    journal_step(&space->journal);
    if (space->controller->options->counting == COUNTING_EAGER) {
        /* Changing code while it runs would take an int3 for a moment. */
        space_freeze(space);
        edits_apply(space->memory, &edits);
    } else {
        /* The entry first, or its loop would pass for calls in between. */
        for (size_t i = edits.count; i-- > 0;)
            edits_apply_live(space->memory, &(edit_vec){&edits.items[i], 1, 1});
    }
    journal_step(&space->journal);
    *module_state(module, site) = SITE_RESTORED;
    outbox_uncounted(space->controller, module->binary, why, &site->function->address, 1);
}

/* For a restored site, in a frozen space. */
static void replace(struct thread *thread, struct module *module, const struct site *site, unsigned limits)
{
    struct batch batch;
    batch_begin(&batch, thread, module);
    batch.replaces = true;
    batch.limits = limits | (site->details ? LIMIT_IN_PLACE : 0);
    batch_add_patch(&batch, site);
    batch_commit(&batch, NULL);
    journal_step(&space_of(thread)->journal);
}

void patch_narrow(struct thread *thread, struct module *module, const struct site *site)
{
    struct space *space = space_of(thread);
    if (patch_of(module, site)->is_hot)
        shortcuts_withdraw(space, module);
    AUTO_VEC edit_vec edits = {0};
    list_restoring(space, module, patch_of(module, site), &edits);
    space_freeze(space);
    journal_step(&space->journal);
    edits_apply(space->memory, &edits);
    *module_state(module, site) = SITE_RESTORED;
    replace(thread, module, site, LIMIT_NARROW);
}

/* The first bytes stay runnable if a thread can still come to them. */
void patch_withdraw_replica(struct thread *thread, struct module *module, const struct site *site,
                            elf_addr resume, const char *why)
{
    struct space *space = space_of(thread);
    struct patch patch = *patch_of(module, site);
    if (patch.is_hot)
        shortcuts_withdraw(space, module);
    remove_doors(space, module, &patch);
    outbox_no_replica(space->controller, module->binary, site, why);
    const struct plan *plain = planner_plan(module->binary->planner, site, space->limits | LIMIT_IN_PLACE);
    elf_addr end = elf_plus(site->at, plain->moved);
    bool is_entered = replica_is_entered_between(patch.plan->replica, site->at, end) ||
                      (resume.value > site->at.value && resume.value < end.value);
    replace(thread, module, site, is_entered ? LIMIT_NARROW : 0);
}

void patches_withdraw_replicas(struct thread *thread, struct module *module, const char *why)
{
    for (size_t i = 0; i < module->patches.count; i++) {
        const struct plan *plan = module->patches.items[i].plan;
        if (plan->replica && patch_of(module, plan->site) == &module->patches.items[i])
            patch_withdraw_replica(thread, module, plan->site, ELF_ADDR(0), why);
    }
}
