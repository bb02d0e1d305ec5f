#include "tracer/front/waits.h"

#define KERNEL_FRAMES_MAX 128

struct wait {
    struct frames frames;
    char reason[WAIT_REASON_MAX];
    struct wait_row row;
    uint64_t written_until_ns; /* 0 while it is not known to be blocked */
};

static void wait_free(struct wait *wait)
{
    if (wait)
        VEC_FREE(&wait->frames.all);
    free(wait);
}

static void forget(struct map *waits, uint64_t key)
{
    wait_free(map_pointer(waits, key));
    map_remove(waits, key);
}

static struct wait *wait_new(struct waits *waits, struct process *process, thread_ref thread,
                             const struct record_stack *stack, const char *reason)
{
    struct framer *framer = waits->framer;
    struct climber climber;
    bool has_climber = climber_begin(&climber, framer->locator, process, stack, false);
    struct spot spot = has_climber ? climber.spot : spot_nowhere(framer->locator);
    struct wait *wait = NEW(struct wait);
    snprintf(wait->reason, sizeof wait->reason, "%.*s", (int)strcspn(reason, "."), reason);
    wait->row = (struct wait_row){.thread = thread,
                                  .function = function_row(spot.place.function),
                                  .reason = wait->reason,
                                  .is_first_piece = true};
    if (waits->has_stacks) {
        frames_add_kernel(framer, stack, 0, &wait->frames);
        frames_add_user(framer, has_climber ? &climber : NULL, stack, &wait->frames);
    }
    return wait;
}

static void add_piece(const struct waits *waits, struct wait *wait, uint64_t piece_ns)
{
    if (wait->row.is_first_piece)
        wait->row.stack = frames_write(waits->framer, &wait->frames);
    wait->row.piece_ns = piece_ns;
    wait->row.so_far_ns += piece_ns;
    writer_add_wait(waits->tasks->ledger->writer, &wait->row);
    wait->row.is_first_piece = false;
}

static void write_until(const struct waits *waits, struct wait *wait, uint64_t time_ns)
{
    if (!wait || !wait->written_until_ns || time_ns <= wait->written_until_ns)
        return;
    add_piece(waits, wait, time_ns - wait->written_until_ns);
    wait->written_until_ns = time_ns;
}

static void on_leaving(struct waits *waits, const struct record *record)
{
    const struct record_stack *stack = &record->sample.stack;
    const char *names[KERNEL_FRAMES_MAX];
    size_t count = 0;
    for (; count < stack->kernel.count && count < COUNT_OF(names); count++)
        names[count] = locator_kernel_name(waits->framer->locator,
                                           RUN_ADDR(stack->kernel.items[count].value - (count > 0)));
    const char *reason = wait_reason_of_frames(names, count);
    if (!reason)
        return;
    struct process *process = tasks_process(waits->tasks, record->pid);
    struct wait *wait =
        wait_new(waits, process, tasks_row(waits->tasks, process, record->tid), stack, reason);
    map_put(&waits->by_tid, (uint64_t)record->tid)->pointer = wait;
}

void waits_apply_record(struct waits *waits, const struct record *record)
{
    struct wait *wait = map_pointer(&waits->by_tid, (uint64_t)record->writer);
    if (wait && record->type == RECORD_BLOCKED && !wait->written_until_ns) {
        wait->written_until_ns = record->time_ns;
        return;
    }
    if (record->type == RECORD_RESUMED)
        write_until(waits, wait, record->time_ns);
    /* Whatever else a thread writes shows that it runs, so that the end of its wait was lost. */
    if (wait && (wait->written_until_ns || record->type != RECORD_SAMPLE))
        forget(&waits->by_tid, (uint64_t)record->writer);
    if (record->type == RECORD_LEAVING)
        on_leaving(waits, record);
}

void waits_apply_message(struct waits *waits, const struct message_wait *message)
{
    if (message->is_new) {
        forget(&waits->by_serial, message->thread);
        const struct record_stack stack = {.has_user_mode = true,
                                           .registers = message->registers,
                                           .bytes = message->stack,
                                           .size = message->size};
        struct wait *wait =
            wait_new(waits, tasks_process(waits->tasks, message->pid),
                     tasks_row_of_serial(waits->tasks, message->thread), &stack, message->reason);
        map_put(&waits->by_serial, message->thread)->pointer = wait;
    }
    struct wait *wait = map_pointer(&waits->by_serial, message->thread);
    if (wait)
        add_piece(waits, wait, message->piece_ns);
}

void waits_end_thread(struct waits *waits, uint32_t serial)
{
    forget(&waits->by_serial, serial);
}

void waits_catch_up(struct waits *waits, uint64_t time_ns)
{
    MAP_EACH (entry, &waits->by_tid)
        write_until(waits, entry->value.pointer, time_ns);
}

static void free_all(struct map *waits)
{
    MAP_EACH (entry, waits)
        wait_free(entry->value.pointer);
    map_free(waits);
}

void waits_free(struct waits *waits)
{
    free_all(&waits->by_tid);
    free_all(&waits->by_serial);
}
