#include "tracer/control/patch.h"

#include "tracer/control/batch.h"
#include "tracer/control/counters.h"
#include "tracer/control/module.h"
#include "tracer/control/outbox.h"
#include "tracer/control/reserve.h"
#include "tracer/control/thread.h"
#include "tracer/details/replicas.h"
#include "tracer/details/usdts.h"

#include <errno.h>

#define WHY_UNWRITABLE "its code could not be written to"

struct patch *patch_of(const struct module *module, const struct site *site)
{
    uint32_t state = *module_state(module, site);
    return state >= SITE_PATCHED ? &module->patches.items[state - SITE_PATCHED] : NULL;
}

struct patch *patch_holding(const struct space *space, run_addr address, struct module **module)
{
    if (!reserve_holds(space, address))
        return NULL;
    VEC_EACH (candidate, &space->modules)
        VEC_EACH (patch, &(*candidate)->patches)
            if (address.value - patch->stub.value < patch->size) {
                *module = *candidate;
                return patch;
            }
    return NULL;
}

bool patch_stub(const struct space *space, const struct module *module, const struct patch *patch,
                struct stub *stub)
{
    const struct journal *journal = &space->journal;
    const struct selection *selection = space->controller->options->selection;
    uint32_t slab = (uint32_t)home_slab(journal).value;
    struct stub_place place = {
        .bias = module->bias,
        .start = patch->stub,
        .counter = slab + counters_offset(space, patch->slot),
        .shared = space->shares_counters,
        .edges = {.routine = space->controller->options->edges ? journal_routine(journal, runtime_edge)
                                                               : RUN_ADDR(0),
                  .mask = slab + EDGES_MASK,
                  .table = slab + EDGES_TABLE,
                  .number = patch->slot + 1},
        .watchers = {[WATCH_LOADER] = journal_routine(journal, runtime_watch_loader),
                     [WATCH_MAPPED] = journal_routine(journal, runtime_watch_mapped),
                     [WATCH_SYSCALL] = journal_routine(journal, runtime_watch_syscall),
                     [WATCH_MASK] = journal_routine(journal, runtime_watch_mask),
                     [WATCH_TRACER] = journal_routine(journal, runtime_watch_tracer)},
        .replica = {.counters = slab + patch->passages,
                    .has_twin = patch->has_twin,
                    .histogram = patch->histogram,
                    .time_entry = journal_routine(journal, runtime_time_entry),
                    .time_exit = journal_routine(journal, runtime_time_exit)},
        .probes = {&selection->probes, journal_routine(journal, runtime_probe), patch->slot},
        .hooks = {&selection->hooks, journal_routine(journal, runtime_hook), patch->hook_points},
    };
    return stub_build(module->binary->planner, patch->plan, &place, stub);
}

/* A failed write to a process that has just died has lost no call. */
static bool is_alive(const struct space *space)
{
    return journal_is_current(&space->journal);
}

/* The sites that cannot wait for their first hit, because a thread is inside the function already: in the
 * bytes that will change, or anywhere if a jump of its own leads back to them. */
static void find_occupied(const struct batch *batch, const resume_vec *points, struct map *occupied)
{
    const struct module *module = batch->module;
    VEC_EACH (point, points) {
        if (point->address.value < module->owner.base.value || point->address.value >= module->code_end.value)
            continue;
        elf_addr address = run_to_elf(point->address, module->bias);
        const struct image_function *function = image_function_at(module->binary->image, address);
        const struct site *site =
            function ? sites_at(&module->binary->sites, site_address(module->binary->image, function)) : NULL;
        if (site && site->details && batch_plan(batch, site)->replica &&
            replica_is_occupied(batch_plan(batch, site), address, point->kind))
            map_put(occupied, site->at.value);
        if (!site || (point->kind == RESUME_MAYBE && address.value <= site->at.value))
            continue;
        const struct plan *plan = batch_plan(batch, site);
        bool is_under = address.value - site->at.value < plan->moved &&
                        (address.value != site->at.value || point->kind == RESUME_SYSCALL);
        if (plan->loops || (is_under && point->kind != RESUME_MAYBE))
            map_put(occupied, site->at.value);
    }
}

static bool *has_run(const struct module *module, const struct site *site)
{
    return &module->binary->has_run[site - module->binary->sites.items];
}

/* Patching in bulk costs a tenth of a first hit, and what one process of a program runs, the next will. */
static bool is_worth_patching(const struct batch *batch, const struct site *site)
{
    return *has_run(batch->module, site) && batch_plan(batch, site)->method < METHOD_TRAP;
}

static void arm_site(struct batch *batch, const struct site *site, bool has_begun)
{
    const struct controller_options *options = controller_of(batch->thread)->options;
    /* A loop may be under way on a stack that no thread is on, such as a coroutine's. */
    bool cannot_wait =
        site->cannot_wait || (has_begun ? site->loops || map_find(batch->occupied, site->at.value)
                                        : is_worth_patching(batch, site));
    if (options->counting == COUNTING_EAGER || site->watch || (cannot_wait && !options->first_hit))
        batch_add_patch(batch, site);
    else if (!options->first_hit || !*has_run(batch->module, site))
        batch_add_trap(batch, site);
}

void patches_arm(struct thread *thread, struct module *module, const resume_vec *points)
{
    struct controller *controller = controller_of(thread);
    /* Now, because the program may have sandboxed itself by its first hit. */
    run_addr unused;
    AUTO_ERROR struct error *error = reserve_stub(thread, module, 0, &unused);
    if (error) {
        if (error->code != ESRCH)
            outbox_uncounted(controller, module->binary, error->message, NULL, 0);
        return;
    }
    struct batch batch;
    batch_begin(&batch, thread, module);
    bool is_eager = controller->options->counting == COUNTING_EAGER;
    CLEANUP(map_free) struct map occupied = {0};
    batch.occupied = &occupied;
    if (points && (!is_eager || selection_wants_details(controller->options->selection)))
        find_occupied(&batch, points, &occupied);
    VEC_EACH (site, &module->binary->sites)
        arm_site(&batch, site, points != NULL);
    usdts_enable(space_of(thread), module, &batch.edits);
    if (!batch_commit(&batch, points) && is_alive(space_of(thread)))
        outbox_uncounted(controller, module->binary, WHY_UNWRITABLE, NULL, 0);
}

static void disarm(struct space *space, struct module *module, const struct site *site)
{
    struct edit trap = edit_arming(site, module->bias);
    memory_write(space->memory, trap.address, trap.before, trap.length);
    *module_state(module, site) = SITE_RESTORED;
}

/* With one thread, which is stopped, nobody can fork while we write. */
static void step_if_crowded(struct space *space)
{
    if (space->processes.count > 1 || space->processes.items[0]->threads.count > 1)
        journal_step(&space->journal);
}

void patch_first_hit(struct thread *thread, struct module *module, const struct site *site)
{
    struct space *space = space_of(thread);
    step_if_crowded(space);
    struct batch batch;
    batch_begin(&batch, thread, module);
    batch.is_hit = *has_run(module, site) = true;
    bool is_once = space->controller->options->first_hit;
    if (is_once)
        batch_announce(&batch, &(struct plan){.site = site, .method = METHOD_TRAP});
    bool planned = !is_once && batch_add_patch(&batch, site);
    bool written = batch_commit(&batch, NULL);
    if (planned && !written && is_alive(space))
        outbox_uncounted(space->controller, module->binary, WHY_UNWRITABLE, &site->function->address, 1);
    if (!planned || !written)
        disarm(space, module, site);
    step_if_crowded(space);
}
