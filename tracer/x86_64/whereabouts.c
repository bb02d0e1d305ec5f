#include "tracer/x86_64/whereabouts.h"

#include "tracer/control/patch.h"
#include "tracer/control/thread.h"

static bool pop(const struct space *space, struct user_regs_struct *registers, unsigned long long *into)
{
    registers->rsp += sizeof *into;
    return memory_read(space->memory, RUN_ADDR(registers->rsp - sizeof *into), into, sizeof *into);
}

/* runtime_edge has pushed rdx everywhere but at its two ends. */
static bool leave_edge_routine(const struct space *space, struct user_regs_struct *registers)
{
    uint64_t first = journal_routine(&space->journal, runtime_edge).value;
    uint64_t last = journal_routine(&space->journal, runtime_edge_return).value;
    if (registers->rip < first || registers->rip > last)
        return true;
    return (registers->rip == first || registers->rip == last || pop(space, registers, &registers->rdx)) &&
           pop(space, registers, &registers->rip);
}

static bool is_edge_count(const struct stub *stub, const struct mark *mark)
{
    return stub->edge_count &&
           (mark->kind == MARK_START || mark->kind == MARK_TAIL || mark->kind == MARK_UNCOUNTED ||
            mark->kind == MARK_LOOKING || mark->kind == MARK_COUNTED);
}

static bool find_edge_count(const struct space *space, const struct stub *stub, struct whereabouts *where)
{
    const struct mark *mark = &where->mark;
    where->counts_edge = true;
    where->is_tail = mark->edge > 0;
    where->slot = where->patch.slot + mark->edge;
    where->look = run_plus(where->patch.stub, stub->edge_counts[mark->edge].look_at);
    where->after_count = run_plus(where->patch.stub, stub->edge_counts[mark->edge].end_at);
    struct user_regs_struct *outside = &where->outside;
    *outside = where->at_mark;
    if ((mark->saved > 1 && !pop(space, outside, &outside->rcx)) ||
        (mark->saved > 0 && !pop(space, outside, &outside->rax)))
        return false;
    outside->rsp = where->at_mark.rsp + mark->pushed;
    return true;
}

/* A replica takes long to write, and its marks are the same everywhere. */
static const struct stub *marks_of(const struct space *space, const struct module *module,
                                   const struct patch *patch, struct stub *scratch)
{
    if (!patch->plan->replica) {
        patch_stub(space, module, patch, scratch);
        return scratch;
    }
    union map_value *known =
        map_put(&space->controller->replica_marks, (uintptr_t)patch->plan + patch->has_twin);
    if (!known->pointer)
        patch_stub(space, module, patch, known->pointer = NEW(struct stub));
    return known->pointer;
}

bool whereabouts_find(struct thread *thread, struct whereabouts *where)
{
    const struct space *space = space_of(thread);
    if (!space->journal.start.value || !thread_registers(thread))
        return false;
    *where = (struct whereabouts){.at_mark = thread->registers};
    if (!leave_edge_routine(space, &where->at_mark))
        return false;
    const struct patch *patch = patch_holding(space, RUN_ADDR(where->at_mark.rip), &where->module);
    if (!patch)
        return false;
    AUTO_STUB struct stub scratch = {0};
    const struct stub *stub = marks_of(space, where->module, patch, &scratch);
    const struct mark *mark = stub_mark_at(stub, where->at_mark.rip - patch->stub.value);
    where->patch = *patch;
    where->mark = mark ? *mark : (struct mark){.kind = MARK_OVERHEAD};
    if (where->mark.reader) {
        while (!mark->ends_probe)
            mark++;
        where->probe_end = *mark;
    }
    return !is_edge_count(stub, &where->mark) || find_edge_count(space, stub, where);
}
