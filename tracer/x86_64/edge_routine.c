/* Where a thread is in runtime_edge, and what it has pushed there. */
#include "tracer/control/edges.h"
#include "tracer/control/thread.h"

#define SAVED_REGISTERS 3 /* each pushed and popped by one byte */

static uint64_t distance_from(struct thread *thread, const uint8_t *label)
{
    const struct journal *journal = &space_of(thread)->journal;
    if (!journal->start.value || !thread_registers(thread))
        return UINT64_MAX;
    return thread->registers.rip - journal_routine(journal, label).value;
}

/* How many pops it has done since it counted, or more than there are. */
static uint64_t pops_done(struct thread *thread)
{
    uint64_t own = distance_from(thread, runtime_edge_counted);
    uint64_t shared = distance_from(thread, runtime_edge_counted_shared);
    return own < shared ? own : shared;
}

static bool is_looking(struct thread *thread)
{
    return distance_from(thread, runtime_edge_look) <
               (uintptr_t)runtime_edge_end - (uintptr_t)runtime_edge_look &&
           pops_done(thread) > SAVED_REGISTERS;
}

bool edge_routine_is_pushing(struct thread *thread)
{
    return distance_from(thread, runtime_edge) < SAVED_REGISTERS;
}

void edge_routine_restart(struct thread *thread)
{
    if (!is_looking(thread))
        return;
    thread->registers.rip = journal_routine(&space_of(thread)->journal, runtime_edge_look).value;
    thread_store_registers(thread);
}

bool edge_routine_peek(struct thread *thread, struct user_regs_struct *in_stub, bool *has_counted)
{
    *has_counted = pops_done(thread) <= SAVED_REGISTERS;
    uint64_t saved = *has_counted         ? SAVED_REGISTERS - pops_done(thread)
                     : is_looking(thread) ? SAVED_REGISTERS
                                          : distance_from(thread, runtime_edge);
    uint64_t words[SAVED_REGISTERS + 1];
    if (saved > SAVED_REGISTERS || !memory_read(space_of(thread)->memory, RUN_ADDR(thread->registers.rsp),
                                                words, (saved + 1) * sizeof *words))
        return false;
    *in_stub = thread->registers;
    unsigned long long *const pushed[] = {&in_stub->rip, &in_stub->rax, &in_stub->rcx, &in_stub->rdx};
    for (uint64_t i = 0; i <= saved; i++)
        *pushed[i] = words[saved - i];
    in_stub->rsp += (saved + 1) * sizeof *words;
    return true;
}
