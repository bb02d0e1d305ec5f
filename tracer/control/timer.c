#include "tracer/control/timer.h"

#include "base/clock.h"
#include "tracer/control/outbox.h"
#include "tracer/control/thread.h"

#define MAPPINGS_FRESH_NS (100 * NS_PER_MS)
#define STAT_STATE 3
#define STAT_CPU 39

/* Exact for a thread that is stopped. 0 on a kernel without scheduler statistics. */
static uint64_t cpu_time_ns(const struct thread *thread)
{
    AUTO_FREE char *name = text_format("task/%d/schedstat", thread->tid);
    AUTO_FREE char *text = proc_read(thread->tid, name, NULL);
    return text ? strtoull(text, NULL, 10) : 0;
}

void timer_start(struct thread *thread)
{
    if (controller_of(thread)->options->timer_period_ns)
        thread->cpu_ns = cpu_time_ns(thread);
}

void timer_interrupt_running(struct controller *controller)
{
    MAP_EACH (entry, &controller->threads) {
        struct thread *thread = entry->value.pointer;
        char stat[STAT_MAX];
        if (thread->stopped || thread->sample_due || !thread->counters.serial || !thread_stat(thread, stat))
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

void timer_sample(struct thread *thread)
{
    struct controller *controller = controller_of(thread);
    const struct user_regs_struct *registers = thread_registers(thread);
    uint64_t cpu_ns = cpu_time_ns(thread);
    uint64_t period_ns = cpu_ns ? cpu_ns - thread->cpu_ns : controller->options->timer_period_ns;
    if (!registers || !period_ns)
        return;
    thread->cpu_ns = cpu_ns;
    const struct mapping *mapping = mappings_find(&thread->process->mappings, RUN_ADDR(registers->rip));
    if (!mapping || !mapping->executable ||
        clock_now_ns() - thread->process->mappings_read_ns > MAPPINGS_FRESH_NS)
        send_new_mappings(thread);
    struct message_sample *message = OUTBOX_ADD(controller, MESSAGE_SAMPLE, message_sample, 0);
    message->pid = thread->process->pid;
    message->tid = thread->tid;
    message->cpu = thread->cpu;
    message->ip = RUN_ADDR(registers->rip);
    message->period_ns = period_ns;
}
