#include "tracer/details/replicas.h"

#include "tracer/control/guard.h"
#include "tracer/control/stop.h"
#include "tracer/control/thread.h"
#include "tracer/details/passages.h"
#include "tracer/details/timing.h"

static bool is_asleep(struct thread *thread)
{
    char state = thread_state(thread);
    return !state || strchr("SZX", state);
}

/* A coroutine that was suspended in the function at attach may have been resumed since. A sleeping thread is
 * not disturbed: it can only come back through a door. */
static bool is_running_elsewhere(const struct batch *batch, const struct plan *plan)
{
    struct stop stop;
    SPACE_EACH_THREAD (other, space_of(batch->thread)) {
        if (*other == batch->thread || (*other)->in_vfork || (!(*other)->stopped && is_asleep(*other)))
            continue;
        if (!(*other)->stopped) {
            thread_interrupt(*other);
            stop_await((*other)->tid, STOP_PATIENCE_NS, &stop);
        }
        const struct user_regs_struct *registers = thread_registers(*other);
        elf_addr address =
            registers ? run_to_elf(RUN_ADDR(registers->rip), batch->module->bias) : ELF_ADDR(0);
        /* One byte past the entry, it has hit the same int3. */
        if (address.value - plan->site->at.value > 1 && replica_is_occupied(plan, address, RESUME_REGISTER))
            return true;
    }
    return false;
}

static bool is_original(struct batch *batch, const struct plan *plan)
{
    VEC_EACH (step, &plan->replica->chart.steps) {
        uint8_t armed = batch->is_hit && step->at.value == plan->site->at.value;
        if (!batch_code_is_original(batch, elf_plus(step->at, armed), (uint8_t)(step->length - armed)))
            return false;
    }
    return true;
}

struct error *replica_prepare(struct batch *batch, struct patch *patch)
{
    struct space *space = space_of(batch->thread);
    const struct plan *plan = patch->plan;
    if (space->has_strays)
        return error_new(WHY_STRAYS);
    if (!guard_module(space, batch->module))
        return error_new(WHY_UNGUARDED);
    if (!is_original(batch, plan))
        return error_new(WHY_CHANGED);
    if (batch->is_hit && space->attached && !plan->site->function->is_go && is_running_elsewhere(batch, plan))
        return error_new("a call of it from before the attach was still running");
    if (!passages_place(space, batch->module->binary, plan, &patch->passages))
        return error_new("the process has more blocks than counters; name fewer functions");
    space->has_go_replicas |= plan->site->function->is_go;
    /* A goroutine changes threads, and its stack moves. */
    patch->has_twin =
        batch->occupied && map_find(batch->occupied, plan->site->at.value) && !plan->site->function->is_go;
    return plan->site->details & DETAIL_TIME
               ? timing_place(batch->thread, batch->module->binary, plan->site, &patch->histogram)
               : NULL;
}

bool replica_is_occupied(const struct plan *plan, elf_addr address, enum resume_kind kind)
{
    bool has_begun = address.value - plan->site->function->address.value >
                     plan->site->at.value - plan->site->function->address.value;
    if (kind == RESUME_MAYBE)
        return has_begun && replica_door_at(plan->replica, address);
    return (has_begun || plan->loops) && chart_step_at(&plan->replica->chart, address) != CHART_OUTSIDE;
}

/* In Go, everything but the entry's door leaves the original runnable. */
static bool may_stay(const struct plan *plan, elf_addr address)
{
    if (address.value - plan->site->at.value < plan->changed)
        return false;
    return plan->site->function->is_go || replica_door_at(plan->replica, address) ||
           plan->replica->steps[chart_step_at(&plan->replica->chart, address)].runs_in_place;
}

void replica_move_thread(const struct patch *patch, const struct stub *stub, const struct resume_point *point,
                         elf_addr address)
{
    const struct chart *chart = &patch->plan->replica->chart;
    if (patch->has_twin)
        passages_set_watermark(point->thread, patch);
    elf_addr start = chart->steps.items[chart_step_at(chart, address)].at;
    const struct mark *copy = may_stay(patch->plan, address) ? NULL : stub_mark_for_old_call(stub, start);
    if (copy)
        resume_point_move(point, run_plus(patch->stub, copy->offset + (address.value - start.value)));
}

void replica_leave_island(struct thread *thread, const struct module *module, const struct patch *patch)
{
    const struct user_regs_struct *registers = thread_registers(thread);
    VEC_EACH (door, &patch->plan->replica->doors)
        if (registers && door->island.value && elf_to_run(door->island, module->bias).value == registers->rip)
            thread_set_ip(thread, elf_to_run(door->at, module->bias));
}
