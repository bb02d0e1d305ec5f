#include "tracer/control/undo.h"

#include "base/clock.h"
#include "patcher/x86_64/opcodes.h"
#include "tracer/control/audit.h"
#include "tracer/control/counters.h"
#include "tracer/control/delivery.h"
#include "tracer/control/family.h"
#include "tracer/control/gs.h"
#include "tracer/control/module.h"
#include "tracer/control/outbox.h"
#include "tracer/control/patch.h"
#include "tracer/control/resume.h"
#include "tracer/control/sigtrap.h"
#include "tracer/control/slabs.h"
#include "tracer/control/space.h"
#include "tracer/control/thread.h"
#include "tracer/details/timing.h"

#include <errno.h>

bool undo_find_journal(struct space *space, pid_t tid)
{
    AUTO_MAPPINGS struct mappings mappings = {0};
    error_free(mappings_read(tid, &mappings));
    return journal_find(&space->journal, &mappings);
}

bool undo_is_needed(const struct space *space, pid_t tid)
{
    AUTO_MAPPINGS struct mappings mappings = {0};
    error_free(mappings_read(tid, &mappings));
    VEC_EACH (mapping, &mappings.all)
        if (slabs_are_in(mapping))
            return true;
    return journal_has_edits(&space->journal) || space->journal.header.watches;
}

static size_t first_point_from(const resume_vec *points, run_addr address)
{
    return VEC_PARTITION_POINT(points, point, point->address.value < address.value);
}

static bool is_point_at(const resume_vec *points, size_t index, run_addr address)
{
    return index < points->count && points->items[index].address.value == address.value;
}

static void move_all(const resume_vec *points, run_addr from, run_addr to)
{
    for (size_t i = first_point_from(points, from); is_point_at(points, i, from); i++)
        resume_point_move(&points->items[i], to);
}

static bool is_made(const struct space *space, const struct edit *edit)
{
    uint8_t code[JUMP_SIZE];
    return memory_read(space->memory, edit->address, code, sizeof code) &&
           memcmp(code, edit->after, sizeof code) == 0;
}

/* An island is about to be what it was, so whoever is on it takes its jump now. Whoever is on a relay goes
 * back to its switch. Stubs stay. */
static void clear_detours(const struct space *space, const resume_vec *points, const edit_vec *edits)
{
    VEC_EACH (edit, edits) {
        if (edit_is_island(edit) &&
            is_point_at(points, first_point_from(points, edit->address), edit->address) &&
            is_made(space, edit))
            move_all(points, edit->address, edit_jump_target(edit));
        else if (edit->phase == PHASE_SWITCH)
            move_all(points, edit_jump_target(edit), edit->address);
    }
}

static void undo_code(struct space *space, const struct thread *stopped, const struct mappings *mappings)
{
    AUTO_VEC edit_vec edits = {0};
    journal_read_edits(&space->journal, mappings, &edits);
    AUTO_VEC resume_vec points = {0};
    if (edits.count || timing_is_on(space))
        resume_points_find(space, mappings, &points);
    clear_detours(space, &points, &edits);
    timing_stop(space, &points);
    if (edits_undo(memory_through(space->memory, stopped->tid), &edits))
        SPACE_EACH_THREAD (thread, space)
            if ((*thread)->stopped)
                delivery_leave_replica(*thread);
    journal_retire(&space->journal, RUN_ADDR(0));
    space->armed = false;
    modules_free(space);
}

static struct thread *stopped_thread(const struct process *process)
{
    VEC_EACH (thread, &process->threads)
        if ((*thread)->stopped)
            return *thread;
    return NULL;
}

static bool are_all_stopped(const struct space *space)
{
    SPACE_EACH_THREAD (thread, space)
        if (!(*thread)->stopped)
            return false;
    return true;
}

static struct error *undo_kernel_state(struct thread *thread, bool unmap)
{
    REMOTE_SCOPE(remote, thread);
    TRY(sigtrap_restore(&remote));
    if (!unmap)
        return NULL;
    TRY(timing_unmap(&remote));
    return slabs_unmap(&remote);
}

void undo_all(struct thread *thread)
{
    struct space *space = space_of(thread);
    bool has_journal = space->journal.start.value;
    AUTO_MAPPINGS struct mappings mappings = {0};
    AUTO_ERROR struct error *unreadable = has_journal ? mappings_read(thread->tid, &mappings) : NULL;
    if (has_journal && !unreadable) {
        audit_finally(thread);
        space_report(space);
        undo_code(space, thread, &mappings);
        SPACE_EACH_THREAD (parked, space)
            if ((*parked)->stopped)
                gs_clear(*parked, &mappings);
    }
    bool is_last_round = has_journal && are_all_stopped(space);
    VEC_EACH (process, &space->processes) {
        struct thread *caller = *process == thread->process ? thread : stopped_thread(*process);
        AUTO_ERROR struct error *error = caller ? undo_kernel_state(caller, is_last_round) : NULL;
        if (error && error->code != ESRCH && has_journal)
            outbox_note(space->controller,
                        "process %d has its code back, but keeps tripline's idle handler and counters: %s",
                        (*process)->pid, error->message);
    }
    if (is_last_round)
        journal_set_watches(&space->journal, 0);
}

void undo_leave_when_parked(struct space *space)
{
    bool is_overdue = clock_now_ns() - space->goal_since_ns > STOP_PATIENCE_NS;
    AUTO_VEC VEC(struct thread *) parked = {0};
    SPACE_EACH_THREAD (thread, space) {
        if ((*thread)->parked)
            VEC_PUSH(&parked, *thread);
        else if (!(*thread)->in_vfork && !is_overdue)
            return;
    }
    if (!parked.count)
        return;
    undo_all(parked.items[0]);
    VEC_EACH (thread, &parked)
        family_let_go(*thread);
}
