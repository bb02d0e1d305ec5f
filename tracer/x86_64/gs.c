#include "tracer/control/gs.h"

#include "tracer/control/counters.h"
#include "tracer/control/delivery.h"
#include "tracer/control/patch.h"
#include "tracer/control/reserve.h"
#include "tracer/control/slabs.h"
#include "tracer/control/thread.h"

static void rewrite_prefixes(const struct space *space, const struct module *module)
{
    AUTO_STUB struct stub stub = {0};
    VEC_EACH (patch, &module->patches)
        if (patch->plan->site->counts && patch_stub(space, module, patch, &stub))
            memory_write(space->memory, patch->stub, stub.code, stub.size);
}

void gs_give_up(struct thread *thread)
{
    struct space *space = space_of(thread);
    if (space->shares_counters)
        return;
    space_freeze(space);
    AUTO_ERROR struct error *error = counters_map_shared(thread);
    if (error)
        counters_spoil(space, "the program uses the GS register, and shared counters could not be set up");
    journal_step(&space->journal);
    space->shares_counters = true;
    journal_set_shared(&space->journal, true);
    VEC_EACH (module, &space->modules)
        rewrite_prefixes(space, *module);
    journal_step(&space->journal);
    SPACE_EACH_THREAD (other, space) {
        const struct user_regs_struct *registers = thread_registers(*other);
        if (registers && registers->gs_base == (*other)->gs_base)
            thread_set_gs(*other, 0);
        delivery_look_again(*other);
    }
}

void gs_give_up_if_used(struct thread *thread)
{
    SPACE_EACH_THREAD (other, space_of(thread)) {
        const struct user_regs_struct *registers = thread_registers(*other);
        if (registers && (registers->gs_base || registers->gs))
            gs_give_up(thread);
    }
}

bool gs_was_taken(struct thread *thread)
{
    struct space *space = space_of(thread);
    if (space->shares_counters || thread->registers.gs_base == thread->gs_base)
        return false;
    counters_spoil(space, "the program took the GS register without a system call that tripline could see");
    gs_give_up(thread);
    return true;
}

void gs_clear(struct thread *thread, const struct mappings *mappings)
{
    const struct user_regs_struct *registers = thread_registers(thread);
    run_addr home = home_slab(&space_of(thread)->journal);
    if (registers && registers->gs_base &&
        slabs_are_in(mappings_find(mappings, run_plus(home, registers->gs_base))))
        thread_set_gs(thread, 0);
}
