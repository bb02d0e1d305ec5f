#include "tracer/control/audit.h"

#include "patcher/x86_64/opcodes.h"
#include "tracer/control/module.h"
#include "tracer/control/outbox.h"
#include "tracer/control/patch.h"
#include "tracer/control/thread.h"
#include "tracer/x86_64/jump.h"

#define WHY_REPLACED "the program replaced its code, and the patch with it"

/* An int3 is an older copy of ours, and has lost no call. Memory that cannot be read has gone with its
 * process. */
static bool is_lost(struct code_reader *reader, const struct module *module, const struct site *site)
{
    const struct patch *patch = patch_of(module, site);
    run_addr at = elf_to_run(site->at, module->bias);
    if (!site->counts || (!patch && *module_state(module, site) != SITE_ARMED) ||
        code_reader_matches(reader, at, &(uint8_t){OP_INT3}, TRAP_SIZE) || !reader->size)
        return false;
    if (!patch || patch->plan->changed != JUMP_SIZE)
        return !patch || !code_reader_matches(reader, at, &(uint8_t){OP_HOP}, 1);
    return !code_reader_matches(reader, at, jump_code(at, patch->stub).bytes, JUMP_SIZE) && reader->size;
}

static void report_lost(const struct space *space, pid_t stopped)
{
    AUTO_FREE struct code_reader *reader = alloc_resize(NULL, 1, sizeof *reader);
    code_reader_begin(reader, memory_through(space->memory, stopped));
    if (!space->followed || !journal_is_current(&space->journal))
        return;
    VEC_EACH (module, &space->modules) {
        struct binary *binary = (*module)->binary;
        for (size_t i = 0; i < binary->sites.count; i++) {
            const struct site *site = &binary->sites.items[i];
            if (!bitset_has(&binary->lost, i) && is_lost(reader, *module, site)) {
                bitset_add(&binary->lost, i);
                outbox_uncounted(space->controller, binary, WHY_REPLACED, &site->function->address, 1);
            }
        }
    }
}

void audit_finally(const struct thread *thread)
{
    report_lost(space_of(thread), thread->stopped ? thread->tid : 0);
}

void audit_so_far(const struct space *space)
{
    if (space->armed)
        report_lost(space, 0);
}
