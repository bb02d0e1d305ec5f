#include "tracer/control/batch.h"

#include "patcher/x86_64/opcodes.h"
#include "tracer/control/counters.h"
#include "tracer/control/module.h"
#include "tracer/control/outbox.h"
#include "tracer/control/patch.h"
#include "tracer/control/reserve.h"
#include "tracer/control/thread.h"
#include "tracer/details/hooks.h"
#include "tracer/details/replicas.h"

#define STUB_GAP_MAX 64

void batch_begin(struct batch *batch, struct thread *thread, struct module *module)
{
    *batch = (struct batch){.thread = thread,
                            .module = module,
                            .first_patch = module->patches.count,
                            .reader = alloc_resize(NULL, 1, sizeof(struct code_reader))};
    code_reader_begin(batch->reader, memory_through(space_of(thread)->memory, thread->tid));
}

static bool refuse(const struct batch *batch, const struct site *site, const char *why)
{
    if (site->counts)
        outbox_uncounted(controller_of(batch->thread), batch->module->binary, why, &site->function->address,
                         1);
    return false;
}

bool batch_code_is_original(struct batch *batch, elf_addr at, uint8_t size)
{
    size_t available = 0;
    const uint8_t *original = image_bytes(batch->module->binary->image, at, &available);
    return !size || (original && available >= size &&
                     code_reader_matches(batch->reader, elf_to_run(at, batch->module->bias), original, size));
}

bool batch_add_trap(struct batch *batch, const struct site *site)
{
    struct edit trap = edit_arming(site, batch->module->bias);
    if (!code_reader_matches(batch->reader, trap.address, trap.before, trap.length))
        return refuse(batch, site, WHY_CHANGED);
    VEC_PUSH(&batch->edits, trap);
    *module_state(batch->module, site) = SITE_ARMED;
    return true;
}

static const struct plan *plan_within(const struct batch *batch, const struct site *site, unsigned limits)
{
    const struct space *space = space_of(batch->thread);
    /* A goroutine that was preempted in unpatched code may resume at any instruction, unseen by us. */
    bool runs_unpatched = space->attached || space->controller->options->is_live;
    if (site->function->is_go && runs_unpatched)
        limits |= LIMIT_NARROW;
    return planner_plan(batch->module->binary->planner, site, space->limits | batch->limits | limits);
}

const struct plan *batch_plan(const struct batch *batch, const struct site *site)
{
    return plan_within(batch, site, 0);
}

/* An island, or a jump of the function's own that now leads elsewhere. */
static bool is_detour(const struct batch *batch, const struct plan *plan, const struct edit *edit)
{
    return edit->address.value != elf_to_run(plan->site->at, batch->module->bias).value;
}

static bool is_unchanged(struct batch *batch, const struct plan *plan, const struct stub *stub)
{
    uint8_t armed = batch->is_hit;
    if (!batch_code_is_original(batch, elf_plus(plan->site->at, armed), (uint8_t)(plan->copied - armed)))
        return false;
    VEC_EACH (edit, &stub->edits)
        if (is_detour(batch, plan, edit) && !batch->replaces &&
            !code_reader_matches(batch->reader, edit->address, edit->before, edit->length))
            return false;
    return true;
}

static uint64_t replica_key(uint64_t key, const struct image *image, const struct plan *plan,
                            const struct stub *stub)
{
    size_t available = 0;
    VEC_EACH (step, &plan->replica->chart.steps)
        key = hash_bytes(key, image_bytes(image, step->at, &available), step->length);
    VEC_EACH (mark, &stub->marks)
        key = hash_bytes(key, (const uint64_t[]){mark->offset, mark->kind, mark->original.value},
                         3 * sizeof key);
    return key;
}

/* Stubs of one key differ at most in their counter, so one can be written over another while a thread is in
 * it. */
static uint64_t stub_key(const struct module *module, const struct plan *plan, const struct stub *stub)
{
    size_t available = 0;
    const uint8_t *moved = image_bytes(module->binary->image, plan->site->at, &available);
    const uint64_t shape[] = {elf_to_run(plan->site->at, module->bias).value,
                              stub->size,
                              plan->keeps_flags,
                              plan->site->counts,
                              plan->site->watch,
                              plan->redirect_count};
    uint64_t key = hash_bytes(hash_bytes(0, shape, sizeof shape), moved, plan->copied);
    return plan->replica ? replica_key(key, module->binary->image, plan, stub) : key;
}

static uint64_t snippet_key(uint64_t key, const struct selection *selection, const struct site *site)
{
    VEC_EACH (probe, &selection->probes)
        if (site->probes >> (probe - selection->probes.items) & 1)
            key = hash_bytes(key, probe->text, strlen(probe->text));
    return hash_bytes(key, &site->hooks, sizeof site->hooks);
}

static struct error *place_stub(struct batch *batch, struct patch *patch, const struct stub *stub)
{
    uint64_t key = snippet_key(stub_key(batch->module, patch->plan, stub),
                               controller_of(batch->thread)->options->selection, patch->plan->site);
    const union map_value *known = map_find(&space_of(batch->thread)->journal.stubs, key);
    patch->size = stub->size;
    if (known && reserve_reaches(batch->module, RUN_ADDR(known->number))) {
        patch->stub = RUN_ADDR(known->number);
        return NULL;
    }
    TRY(reserve_stub(batch->thread, batch->module, stub->size, &patch->stub));
    VEC_PUSH(&batch->new_stubs, known_stub_at(key, patch->stub, stub->size));
    return NULL;
}

static void write_code(struct batch *batch)
{
    if (batch->code.count)
        batch->failed |= !memory_write(space_of(batch->thread)->memory, batch->code_start, batch->code.items,
                                       batch->code.count);
    batch->code.count = 0;
}

/* Fresh stubs follow one another, with nothing in the gaps. Old ones have others between them. */
static void queue_code(struct batch *batch, const struct patch *patch, const struct stub *stub, bool is_fresh)
{
    uint64_t gap = patch->stub.value - batch->code_start.value - batch->code.count;
    if (!batch->code.count || gap > (is_fresh ? STUB_GAP_MAX : 0)) {
        write_code(batch);
        batch->code_start = patch->stub;
        gap = 0;
    }
    VEC_RESERVE(&batch->code, batch->code.count + gap + stub->size);
    memset(batch->code.items + batch->code.count, 0, gap);
    memcpy(batch->code.items + batch->code.count + gap, stub->code, stub->size);
    batch->code.count += gap + stub->size;
    if (!is_fresh)
        write_code(batch);
}

static void announce(const struct batch *batch, const struct patch *patch, const struct stub *stub)
{
    const struct site *site = patch->plan->site;
    AUTO_VEC VEC(struct stub_span) spans = {0};
    VEC_EACH (mark, &stub->marks) {
        bool is_own = mark->kind == MARK_MOVED || mark->kind == MARK_PUSHED || mark->kind == MARK_TRAPPED;
        VEC_PUSH(&spans, (struct stub_span){mark->offset, !is_own, mark->pushed, mark->original});
    }
    const struct space *space = space_of(batch->thread);
    outbox_code(space, batch->module, site, patch->stub, stub->size, spans.items, spans.count);
    VEC_EACH (edit, &stub->edits)
        if (edit->phase == PHASE_ISLAND)
            outbox_code(space, batch->module, site, edit->address, edit->length,
                        &(struct stub_span){0, true, 0, site->at}, 1);
    if (patch->plan->replica)
        VEC_EACH (door, &patch->plan->replica->doors)
            if (door->island.value)
                outbox_code(space, batch->module, site, elf_to_run(door->island, batch->module->bias),
                            JUMP_SIZE, &(struct stub_span){0, true, 0, door->at}, 1);
    if (site->counts)
        batch_announce(batch, patch->plan);
}

void batch_announce(const struct batch *batch, const struct plan *plan)
{
    struct message_patched *message =
        OUTBOX_ADD(controller_of(batch->thread), MESSAGE_PATCHED, message_patched, 0);
    message->binary = batch->module->binary->serial;
    message->is_hit = batch->is_hit;
    message->counts_tails = plan->counts_tails;
    message->entry = plan->site->function->address;
    snprintf(message->method, sizeof message->method, "%s", method_name(plan->method));
}

static void adopt(struct batch *batch, const struct patch *patch, const struct stub *stub)
{
    struct module *module = batch->module;
    VEC_EACH (edit, &stub->edits) {
        VEC_PUSH(&batch->edits, *edit);
        if (is_detour(batch, patch->plan, edit))
            map_put(&module->detours, run_to_elf(edit->address, module->bias).value)->number =
                module->patches.count;
    }
    *module_state(module, patch->plan->site) = SITE_PATCHED + (uint32_t)module->patches.count;
    VEC_PUSH(&module->patches, *patch);
    announce(batch, patch, stub);
}

static struct error *add_plan(struct batch *batch, const struct plan *plan)
{
    struct space *space = space_of(batch->thread);
    struct patch patch = {.plan = plan, .stub = batch->module->owner.base};
    if (plan->method == METHOD_NONE)
        return error_new("%s", plan->why_not);
    if (plan->method == METHOD_TRAP && space->controller->options->counting == COUNTING_EAGER)
        return error_new(WHY_EAGER_LEAVES_NO_TRAP);
    if (plan->site->counts && !counters_slot(space, batch->module->binary, plan, &patch.slot))
        return error_new("the process has more functions than counters; use --include");
    if (plan->replica)
        TRY(replica_prepare(batch, &patch));
    patch.hook_points = hooks_place(space, batch->module, plan);
    AUTO_STUB struct stub stub = {0};
    patch_stub(space, batch->module, &patch, &stub);
    if (stub.size > REPLICA_MAX)
        return error_new("its copy would take more than a megabyte");
    if (!is_unchanged(batch, plan, &stub))
        return error_new(WHY_CHANGED);
    size_t known_stubs = batch->new_stubs.count;
    TRY(place_stub(batch, &patch, &stub));
    if (!patch_stub(space, batch->module, &patch, &stub))
        return error_new("what its %sinstructions refer to is out of a stub's reach",
                         plan->replica ? "" : "first ");
    queue_code(batch, &patch, &stub, batch->new_stubs.count > known_stubs);
    adopt(batch, &patch, &stub);
    return NULL;
}

bool batch_add_patch(struct batch *batch, const struct site *site)
{
    const struct plan *plan = batch_plan(batch, site);
    AUTO_ERROR struct error *no_replica = plan->replica ? add_plan(batch, plan) : NULL;
    if (plan->replica && !no_replica)
        return true;
    if (no_replica || plan->why_no_replica)
        outbox_no_replica(controller_of(batch->thread), batch->module->binary, site,
                          no_replica ? no_replica->message : plan->why_no_replica);
    AUTO_ERROR struct error *error =
        add_plan(batch, no_replica ? plan_within(batch, site, LIMIT_IN_PLACE) : plan);
    return !error || refuse(batch, site, error->message);
}

static void move_into_replica(const struct space *space, const struct module *module,
                              const struct patch *patch, const resume_vec *points)
{
    AUTO_STUB struct stub stub = {0};
    VEC_EACH (point, points) {
        elf_addr address = run_to_elf(point->address, module->bias);
        if (!replica_is_occupied(patch->plan, address, point->kind))
            continue;
        if (!stub.size)
            patch_stub(space, module, patch, &stub);
        replica_move_thread(patch, &stub, point, address);
    }
}

/* A thread that is past the entry, or in a loop through it, is in a call that began before we came. It goes
 * on in the stub's copy, after the counter. */
void batch_move_threads(const struct space *space, const struct module *module, const struct patch *patch,
                        const resume_vec *points)
{
    const struct plan *plan = patch->plan;
    if (plan->replica) {
        move_into_replica(space, module, patch, points);
        return;
    }
    uint64_t at = elf_to_run(plan->site->at, module->bias).value;
    size_t index = VEC_PARTITION_POINT(points, point, point->address.value < at);
    for (; index < points->count && points->items[index].address.value < at + plan->moved; index++) {
        const struct resume_point *point = &points->items[index];
        if (point->address.value == at && !plan->loops && point->kind != RESUME_SYSCALL)
            continue;
        AUTO_STUB struct stub stub = {0};
        patch_stub(space, module, patch, &stub);
        const struct mark *copy = stub_mark_for(&stub, MARK_MOVED, run_to_elf(point->address, module->bias));
        if (copy)
            resume_point_move(point, run_plus(patch->stub, copy->offset));
    }
}

static bool write_all(struct batch *batch, const resume_vec *points)
{
    struct space *space = space_of(batch->thread);
    struct module *module = batch->module;
    write_code(batch);
    if (batch->failed ||
        !journal_log_stubs(&space->journal, batch->new_stubs.items, batch->new_stubs.count) ||
        !journal_log_edits(&space->journal, module->owner, &batch->edits))
        return false;
    for (size_t i = batch->first_patch; points && i < module->patches.count; i++)
        batch_move_threads(space, module, &module->patches.items[i], points);
    if (!batch->is_hit)
        return edits_apply(batch->reader->memory, &batch->edits);
    return batch->edits.count && batch->edits.items[0].phase >= PHASE_DOORS
               ? edits_apply_doors(space->memory, &batch->edits)
               : edits_apply_live(space->memory, &batch->edits);
}

bool batch_commit(struct batch *batch, const resume_vec *points)
{
    bool written = write_all(batch, points);
    VEC_FREE(&batch->edits);
    VEC_FREE(&batch->new_stubs);
    VEC_FREE(&batch->code);
    free(batch->reader);
    return written;
}
