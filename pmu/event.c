#include "pmu/event.h"

#include <linux/hw_breakpoint.h>
#include <sys/syscall.h>
#include <unistd.h>

void event_free(struct event *event)
{
    VEC_EACH (variant, &event->variants)
        VEC_FREE(&variant->cpus);
    VEC_FREE(&event->variants);
    free(TAKE(event->name));
    free(TAKE(event->variable));
    free(TAKE(event->unit));
}

void events_free(event_vec *events)
{
    VEC_EACH (event, events)
        event_free(event);
    VEC_FREE(events);
}

size_t events_group_size(const event_vec *events, size_t leader)
{
    unsigned group = events->items[leader].group;
    size_t end = leader + 1;
    while (group && end < events->count && events->items[end].group == group)
        end++;
    return end - leader;
}

static bool is_software(const struct event *event, uint64_t config)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == config;
}

bool event_is_clock(const struct event *event)
{
    return is_software(event, PERF_COUNT_SW_CPU_CLOCK) || is_software(event, PERF_COUNT_SW_TASK_CLOCK);
}

/* On a hybrid CPU the upper half of a generic event's config names the PMU. */
bool event_is_cycles(const struct event *event)
{
    return event->attr.type == PERF_TYPE_HARDWARE && (uint32_t)event->attr.config == PERF_COUNT_HW_CPU_CYCLES;
}

bool event_is_breakpoint(const struct event *event)
{
    return event->attr.type == PERF_TYPE_BREAKPOINT;
}

bool event_takes_counter(const struct event *event)
{
    return event->attr.type != PERF_TYPE_SOFTWARE && event->attr.type != PERF_TYPE_TRACEPOINT &&
           !event_is_breakpoint(event);
}

bool event_has_data_address(const struct event *event)
{
    if (event->attr.type == PERF_TYPE_BREAKPOINT)
        return event->attr.bp_type != HW_BREAKPOINT_X;
    if (event->attr.type == PERF_TYPE_SOFTWARE)
        return is_software(event, PERF_COUNT_SW_PAGE_FAULTS) ||
               is_software(event, PERF_COUNT_SW_PAGE_FAULTS_MIN) ||
               is_software(event, PERF_COUNT_SW_PAGE_FAULTS_MAJ);
    return event->attr.precise_ip && event->attr.type != PERF_TYPE_HARDWARE &&
           event->attr.type != PERF_TYPE_TRACEPOINT;
}

const struct event_variant *event_variant_on(const struct event *event, int cpu)
{
    VEC_EACH (variant, &event->variants)
        VEC_EACH (served, &variant->cpus)
            if (*served == cpu)
                return variant;
    return NULL;
}

void event_variant_apply(const struct event_variant *variant, struct perf_event_attr *attr)
{
    attr->type = variant->type;
    attr->config = variant->config;
    attr->config1 = variant->config1;
    attr->config2 = variant->config2;
    attr->precise_ip = variant->precise_ip & MAX_PRECISION;
}

bool event_fit_cpu(const struct event *event, int cpu, struct perf_event_attr *attr)
{
    if (event->variable) {
        attr->bp_addr = event->attr.bp_addr;
        attr->bp_len = event->attr.bp_len;
    }
    const struct event_variant *variant = event_variant_on(event, cpu);
    if (variant)
        event_variant_apply(variant, attr);
    return variant || !event->variants.count;
}

int event_open_in_group(const struct perf_event_attr *attr, pid_t tid, int cpu, int leader)
{
    struct perf_event_attr copy = *attr; /* the kernel may write to it */
    copy.size = sizeof copy;
    return (int)syscall(SYS_perf_event_open, &copy, tid, cpu, leader, PERF_FLAG_FD_CLOEXEC);
}

int event_open(const struct perf_event_attr *attr, pid_t tid, int cpu)
{
    return event_open_in_group(attr, tid, cpu, -1);
}
