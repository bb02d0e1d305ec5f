#include "tracer/control/guard.h"

static bool is_writable(const struct space *space, const struct module *module)
{
    AUTO_MAPPINGS struct mappings mappings = {0};
    error_free(mappings_read(proc_live_thread(space->processes.items[0]->pid), &mappings));
    VEC_EACH (mapping, &mappings.all)
        if (mapping->writable && mapping->start.value < module->code_end.value &&
            mapping->end.value > module->owner.base.value)
            return true;
    return !mappings.all.count;
}

static void end(struct space *space, struct module *module)
{
    module->guard = GUARD_ENDED;
    journal_unguard(&space->journal, module->owner.base);
}

/* The guard comes first, so that no change slips in after the look. */
bool guard_module(struct space *space, struct module *module)
{
    if (module->guard == GUARD_NONE) {
        module->guard = GUARD_KEPT;
        if (!journal_guard(&space->journal, (struct guarded){module->owner.base, module->code_end}) ||
            is_writable(space, module))
            end(space, module);
    }
    return module->guard == GUARD_KEPT;
}

bool guard_ends(struct space *space, struct module *module, run_addr start, uint64_t size)
{
    if (module->guard != GUARD_KEPT || start.value >= module->code_end.value ||
        start.value + size <= module->owner.base.value)
        return false;
    journal_step(&space->journal);
    end(space, module);
    return true;
}
