#include "tracer/control/copies.h"

#include "patcher/x86_64/opcodes.h"
#include "tracer/control/module.h"
#include "tracer/control/patch.h"
#include "tracer/control/sigtrap.h"
#include "tracer/control/thread.h"
#include "tracer/x86_64/jump.h"

/* Fewer bytes than this could well follow an int3 of the program's own. */
#define EVIDENCE_LEAST 3
#define EVIDENCE_MOST 32

static bool resume_in_mended_copy(struct thread *thread, run_addr copy, const uint8_t *original, size_t size)
{
    if (!memory_write(space_of(thread)->memory, copy, original, size))
        return false;
    thread->registers.rip = copy.value;
    return thread_store_registers(thread);
}

/* How many bytes after the first agree with the function, if all that were compared do. */
static size_t likeness(const struct module *module, const struct site *site, const uint8_t *copy, size_t size,
                       const uint8_t **original)
{
    size_t available = 0, rest = site->function->address.value + site->function->size - site->at.value;
    *original = image_bytes(module->binary->image, site->at, &available);
    size = size < rest ? size : rest;
    return size <= available && memcmp(copy + 1, *original + 1, size - 1) == 0 ? size - 1 : 0;
}

static bool rescue_trap(struct thread *thread)
{
    const struct space *space = space_of(thread);
    run_addr copy = RUN_ADDR(thread->registers.rip - TRAP_SIZE);
    uint8_t code[EVIDENCE_MOST];
    size_t size = memory_read_some(space->memory, copy, code, sizeof code);
    if (module_at(space, copy) || size <= EVIDENCE_LEAST || code[0] != OP_INT3)
        return false;
    const uint8_t *best = NULL, *original = NULL;
    size_t best_likeness = EVIDENCE_LEAST - 1;
    bool is_ambiguous = false;
    VEC_EACH (module, &space->modules)
        VEC_EACH (site, &(*module)->binary->sites) {
            if (!site->counts || *module_state(*module, site) == SITE_UNTOUCHED)
                continue;
            size_t alike = likeness(*module, site, code, size, &original);
            if (alike == best_likeness && best && *original != *best)
                is_ambiguous = true;
            if (alike > best_likeness) {
                best = original;
                best_likeness = alike;
                is_ambiguous = false;
            }
        }
    if (!best || is_ambiguous || !resume_in_mended_copy(thread, copy, best, TRAP_SIZE))
        return false;
    sigtrap_mend(thread);
    return true;
}

/* A copied jump misses its stub by as much as the copy is away from the site. */
static bool rescue_jump(struct thread *thread)
{
    const struct space *space = space_of(thread);
    VEC_EACH (module, &space->modules)
        VEC_EACH (patch, &(*module)->patches) {
            run_addr site = elf_to_run(patch->plan->site->at, (*module)->bias);
            run_addr copy = run_plus(site, thread->registers.rip - patch->stub.value);
            uint8_t found[JUMP_SIZE];
            size_t available = 0;
            if (patch->plan->changed == JUMP_SIZE && memory_read(space->memory, copy, found, sizeof found) &&
                memcmp(found, jump_code(site, patch->stub).bytes, sizeof found) == 0)
                return resume_in_mended_copy(
                    thread, copy, image_bytes((*module)->binary->image, patch->plan->site->at, &available),
                    JUMP_SIZE);
        }
    return false;
}

bool copies_rescue(struct thread *thread, const siginfo_t *info)
{
    if (info->si_signo == SIGTRAP && info->si_code == SI_KERNEL)
        return controller_of(thread)->options->counting == COUNTING_LAZY && rescue_trap(thread);
    bool is_wild_jump =
        info->si_signo == SIGSEGV && info->si_code > 0 && (uintptr_t)info->si_addr == thread->registers.rip;
    return is_wild_jump && rescue_jump(thread);
}
