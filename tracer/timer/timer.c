#include "tracer/timer/timer.h"

#include "base/clock.h"
#include "tracer/control/outbox.h"
#include "tracer/control/thread.h"

#define MAPPINGS_FRESH_NS (100 * NS_PER_MS)
/* If this much is waiting, the front process is held up, and gets no more stacks. */
#define OUTBOX_BYTES_MAX ((size_t)32 << 20)
#define SLEEP_NS_MIN (100 * NS_PER_US)
/* Less unsampled time than this gets no note. */
#define MISSING_NS_MIN (50 * NS_PER_MS)

static uint64_t idle_ns(const struct scheduled *scheduled)
{
    return clock_now_ns() - scheduled->running_ns - scheduled->queued_ns;
}

void timer_start(struct thread *thread)
{
    if (!controller_of(thread)->options->timer_period_ns)
        return;
    struct scheduled scheduled = thread_scheduled(thread);
    thread->cpu_ns = scheduled.running_ns;
    thread->idle_ns = idle_ns(&scheduled);
    thread->has_slept = true;
    thread->glimpse = (struct glimpse){.looked_ns = clock_now_ns(), .idle_ns = thread->idle_ns};
}

void timer_end(struct thread *thread)
{
    struct controller *controller = controller_of(thread);
    uint64_t cpu_ns = controller->options->timer_samples && thread->counters.serial
                          ? thread_scheduled(thread).running_ns
                          : 0;
    controller->unsampled_ns += cpu_ns > thread->cpu_ns ? cpu_ns - thread->cpu_ns : 0;
}

void timer_note_coverage(struct controller *controller)
{
    uint64_t all_ns = controller->sampled_ns + controller->unsampled_ns;
    uint64_t waking_ns = controller->wakings_found * controller->options->timer_period_ns;
    if (waking_ns > MISSING_NS_MIN && waking_ns > all_ns / 10)
        outbox_note(controller, "threads ran in short bursts, which the timer sees unevenly, so times are "
                                "rougher than their errors say");
    if (controller->unsampled_ns > MISSING_NS_MIN && controller->unsampled_ns > all_ns / 10)
        outbox_note(controller,
                    "the samples cover %.0f%% of the CPU time that was used, so times are too low; the timer "
                    "misses short-lived threads",
                    100.0 * (double)controller->sampled_ns / (double)all_ns);
}

void timer_interrupt_running(struct controller *controller)
{
    MAP_EACH (entry, &controller->threads) {
        struct thread *thread = entry->value.pointer;
        char stat[STAT_MAX];
        if (thread->stopped || thread->sample_due || thread->mending.stage || !thread->counters.serial ||
            !thread_stat(thread, stat))
            continue;
        const char *state = proc_stat_field(stat, STAT_STATE), *cpu = proc_stat_field(stat, STAT_CPU);
        if (state && cpu && *state == 'R') {
            struct scheduled scheduled = thread_scheduled(thread);
            thread->turns = scheduled.turns;
            thread->has_slept |= (int64_t)(idle_ns(&scheduled) - thread->idle_ns) > (int64_t)SLEEP_NS_MIN;
            thread->sample_due = true;
            thread->cpu = (int32_t)strtol(cpu, NULL, 10);
            thread_interrupt(thread);
        }
    }
}

static bool is_known(const struct mappings *known, const struct mapping *mapping)
{
    const struct mapping *old = mappings_find(known, mapping->start);
    return old && old->executable && old->start.value == mapping->start.value &&
           old->end.value == mapping->end.value && old->offset.value == mapping->offset.value &&
           file_id_equal(old->file, mapping->file);
}

static void send_new_mappings(const struct thread *thread)
{
    struct process *process = thread->process;
    AUTO_MAPPINGS struct mappings known = process->mappings;
    process->mappings = (struct mappings){0};
    process->mappings_read_ns = clock_now_ns();
    error_free(mappings_read(thread->tid, &process->mappings));
    VEC_EACH (mapping, &process->mappings.all) {
        if (!mapping->executable || is_known(&known, mapping))
            continue;
        size_t size = strlen(mapping->path) + 1;
        struct message_mapping *message =
            OUTBOX_ADD(controller_of(thread), MESSAGE_MAPPING, message_mapping, size);
        message->pid = process->pid;
        message->start = mapping->start;
        message->end = mapping->end;
        message->offset = mapping->offset;
        message->file = mapping->file;
        memcpy(message->path, mapping->path, size);
    }
}

size_t timer_copy_stack(const struct thread *thread, const struct registers *registers,
                        uint8_t stack[TIMER_STACK_BYTES])
{
    const struct controller *controller = controller_of(thread);
    const struct mapping *mapping =
        mappings_find(&thread->process->mappings, RUN_ADDR(registers->values[DWARF_RETURN_ADDRESS]));
    if (controller->options->timer_samples &&
        (!mapping || !mapping->executable ||
         clock_now_ns() - thread->process->mappings_read_ns > MAPPINGS_FRESH_NS))
        send_new_mappings(thread);
    if (!controller->options->timer_stacks || controller->outbox.count > OUTBOX_BYTES_MAX)
        return 0;
    return memory_read_some(space_of(thread)->memory, RUN_ADDR(registers->values[DWARF_STACK_POINTER]), stack,
                            TIMER_STACK_BYTES);
}

/* A thread that has been woken, and has not yet had a CPU, stops at the end of its sleep. Its time was spent
 * elsewhere. */
bool timer_found_waking(struct thread *thread)
{
    const struct user_regs_struct *registers = thread_registers(thread);
    bool is_waking = registers && (int64_t)registers->orig_rax >= 0 && thread->has_slept &&
                     thread_scheduled(thread).turns != thread->turns;
    controller_of(thread)->wakings_found += is_waking;
    return is_waking;
}

void timer_sample(struct thread *thread)
{
    struct controller *controller = controller_of(thread);
    struct scheduled scheduled = thread_scheduled(thread);
    uint64_t cpu_ns = scheduled.running_ns;
    uint64_t period_ns = cpu_ns ? cpu_ns - thread->cpu_ns : controller->options->timer_period_ns;
    /* Right after an int3 the registers are of no instruction of the program's. */
    if (!thread_registers(thread) || !period_ns || thread_owes_stop(thread))
        return;
    thread->cpu_ns = cpu_ns;
    struct registers registers = registers_from_ptrace(thread_registers(thread));
    uint8_t stack[TIMER_STACK_BYTES];
    size_t size = timer_copy_stack(thread, &registers, stack);
    struct message_sample *message = OUTBOX_ADD(controller, MESSAGE_SAMPLE, message_sample, size);
    message->pid = thread->process->pid;
    message->tid = thread->tid;
    message->cpu = thread->cpu;
    message->ip = RUN_ADDR(registers.values[DWARF_RETURN_ADDRESS]);
    message->period_ns = period_ns;
    message->registers = registers;
    message->size = (uint32_t)size;
    memcpy(message->stack, stack, size);
    controller->sampled_ns += period_ns;
    thread->idle_ns = idle_ns(&scheduled);
    thread->has_slept = false;
}
