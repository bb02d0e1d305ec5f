#include "tracer/timer/glimpse.h"

#include "base/clock.h"
#include "tracer/control/outbox.h"
#include "tracer/control/thread.h"
#include "tracer/timer/timer.h"

/* The tail of the wait before, and short ones between two looks, count towards a new wait. Time beyond this
 * many periods was spent in some stop. */
#define CARRIED_PERIODS 2

struct blocked {
    long syscall;
    struct registers registers;
};

/* The line has the system call, its arguments if it is in one, and the stack and instruction pointers. */
static bool read_blocked(struct thread *thread, struct blocked *blocked)
{
    char state = thread_state(thread);
    AUTO_FREE char *line = state == 'S' || state == 'D' ? proc_read(thread->tid, "syscall", NULL) : NULL;
    char *ip = line ? strrchr(line, ' ') : NULL;
    char *sp = ip ? memrchr(line, ' ', (size_t)(ip - line)) : NULL;
    if (!sp)
        return false;
    *blocked = (struct blocked){.syscall = strtol(line, NULL, 10)};
    registers_set(&blocked->registers, DWARF_STACK_POINTER, strtoull(sp, NULL, 16));
    registers_set(&blocked->registers, DWARF_RETURN_ADDRESS, strtoull(ip, NULL, 16));
    return true;
}

static struct message_wait *add_message(struct thread *thread, size_t stack_size)
{
    struct message_wait *message = OUTBOX_ADD(controller_of(thread), MESSAGE_WAIT, message_wait, stack_size);
    message->thread = thread->counters.serial;
    message->pid = thread->process->pid;
    message->piece_ns = thread->glimpse.unreported_ns;
    thread->glimpse.unreported_ns = 0;
    return message;
}

void glimpse_report(struct thread *thread)
{
    if (thread->glimpse.unreported_ns)
        add_message(thread, 0);
}

static void account(struct thread *thread, const struct scheduled *scheduled, uint64_t now_ns)
{
    struct glimpse *glimpse = &thread->glimpse;
    uint64_t idle_ns = now_ns - scheduled->running_ns - scheduled->queued_ns;
    uint64_t most_ns =
        now_ns - glimpse->looked_ns + CARRIED_PERIODS * controller_of(thread)->options->timer_period_ns;
    /* A thread that has been woken looks blocked until it runs. That is made up for here. */
    if (idle_ns <= glimpse->idle_ns)
        return;
    glimpse->unreported_ns += idle_ns - glimpse->idle_ns < most_ns ? idle_ns - glimpse->idle_ns : most_ns;
    glimpse->idle_ns = idle_ns;
}

static bool begin_wait(struct thread *thread, const struct scheduled *scheduled, uint64_t now_ns)
{
    struct blocked blocked;
    if (!read_blocked(thread, &blocked))
        return false;
    AUTO_FREE char *channel = proc_read(thread->tid, "wchan", NULL);
    uint8_t stack[TIMER_STACK_BYTES];
    size_t size = timer_copy_stack(thread, &blocked.registers, stack);
    if (thread_scheduled(thread).turns != scheduled->turns)
        return false;
    account(thread, scheduled, now_ns);
    struct message_wait *message = add_message(thread, size);
    message->is_new = true;
    wait_reason_of_syscall(blocked.syscall, channel ? channel : "", message->reason);
    message->registers = blocked.registers;
    message->size = (uint32_t)size;
    memcpy(message->stack, stack, size);
    return true;
}

static void look_at(struct thread *thread)
{
    struct glimpse *glimpse = &thread->glimpse;
    struct scheduled scheduled = thread_scheduled(thread);
    uint64_t now_ns = clock_now_ns();
    if (!scheduled.turns)
        return;
    if (glimpse->is_blocked && scheduled.turns == glimpse->turns) {
        account(thread, &scheduled, now_ns);
    } else {
        glimpse_report(thread);
        glimpse->is_blocked = !thread->stopped && begin_wait(thread, &scheduled, now_ns);
    }
    glimpse->turns = scheduled.turns;
    glimpse->looked_ns = now_ns;
}

void glimpse_all(struct controller *controller)
{
    MAP_EACH (entry, &controller->threads) {
        struct thread *thread = entry->value.pointer;
        if (thread->counters.serial && controller->opened)
            look_at(thread);
    }
}
