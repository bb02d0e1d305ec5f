#include "tracer/control/timer.h"

#include "base/clock.h"
#include "tracer/control/outbox.h"
#include "tracer/control/thread.h"

#define MAPPINGS_FRESH_NS (100 * NS_PER_MS)
/* If this much is waiting, the front process is held up, and gets no more stacks. */
#define OUTBOX_BYTES_MAX ((size_t)32 << 20)
#define STAT_STATE 3
#define STAT_CPU 39

void timer_start(struct thread *thread)
{
    if (!controller_of(thread)->options->timer_period_ns)
        return;
    struct scheduled scheduled = thread_scheduled(thread);
    uint64_t now_ns = clock_now_ns();
    thread->cpu_ns = scheduled.running_ns;
    thread->glimpse =
        (struct glimpse){.looked_ns = now_ns, .idle_ns = now_ns - scheduled.running_ns - scheduled.queued_ns};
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

void timer_sample(struct thread *thread)
{
    struct controller *controller = controller_of(thread);
    uint64_t cpu_ns = thread_scheduled(thread).running_ns;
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
}
