#include "pmu/trial.h"

#include "pmu/inventory.h"
#include "pmu/sysfs.h"

#include <errno.h>
#include <unistd.h>

long kernel_setting(const char *name, long otherwise)
{
    AUTO_FREE char *text = sysfs_read("/proc/sys/kernel/%s", name);
    return text ? strtol(text, NULL, 10) : otherwise;
}

void trial_fds_close(trial_fds *held)
{
    VEC_EACH (fd, held)
        close(*fd);
    VEC_FREE(held);
}

static bool is_denial(int code)
{
    return code == EACCES || code == EPERM;
}

static int open_on(const struct event *event, const struct event_variant *variant, int leader)
{
    struct perf_event_attr attr = event->attr;
    attr.disabled = leader < 0;
    if (variant)
        event_variant_apply(variant, &attr);
    if (variant && !variant->cpus.count) {
        errno = ENODEV;
        return -1;
    }
    return event_open_in_group(&attr, event->is_machine_wide ? -1 : 0, variant ? variant->cpus.items[0] : -1,
                               leader);
}

/* A breakpoint would hold on to one of the few slots. */
static int attempt(const struct event *event, const struct event_variant *variant, trial_fds *held)
{
    int fd = open_on(event, variant, -1);
    if (fd < 0)
        return errno;
    if (held && event->attr.type != PERF_TYPE_BREAKPOINT)
        VEC_PUSH(held, fd);
    else
        close(fd);
    return 0;
}

/* Precision is a matter of samples, and some PMUs refuse to count with it. */
static int attempt_precisely(struct event *event, struct event_variant *variant, trial_fds *held)
{
    unsigned precision = event->is_most_precise ? MAX_PRECISION : event->attr.precise_ip;
    for (precision = event->attr.sample_period ? precision : 0;; precision--) {
        if (variant)
            variant->precise_ip = precision;
        else
            event->attr.precise_ip = precision & MAX_PRECISION;
        int code = attempt(event, variant, held);
        if (!code || !precision || !event->is_most_precise)
            return code;
    }
}

static bool is_absence(int code)
{
    return code == ENOENT || code == ENODEV;
}

static int attempt_variants(struct event *event, trial_fds *held)
{
    if (!event->variants.count)
        return attempt_precisely(event, NULL, held);
    for (size_t i = event->variants.count; i-- > 0;) {
        int code = attempt_precisely(event, &event->variants.items[i], held);
        if (code && (!is_absence(code) || event->variants.count == 1))
            return code;
        if (code) {
            VEC_FREE(&event->variants.items[i].cpus);
            VEC_REMOVE(&event->variants, i);
        }
    }
    event_variant_apply(&event->variants.items[0], &event->attr);
    return 0;
}

static int attempt_on_any_kernel(struct event *event, trial_fds *held)
{
    int code = attempt_variants(event, held);
    if (code != EINVAL || !event->attr.remove_on_exec)
        return code;
    event->attr.remove_on_exec = false; /* it came with Linux 5.13 */
    return attempt_variants(event, held);
}

int trial_open(struct event *event, trial_fds *held)
{
    int code = attempt_on_any_kernel(event, held);
    if (!is_denial(code) || event->attr.exclude_kernel || event->attr.exclude_user || event->is_kernel_only ||
        event->is_machine_wide)
        return code;
    const struct perf_event_attr asked = event->attr;
    event->attr.exclude_kernel = event->attr.exclude_hv = true;
    int second = attempt_on_any_kernel(event, held);
    event->is_kernel_denied = !second;
    if (second)
        event->attr = asked;
    /* A PMU that cannot tell the modes apart, such as msr, takes the exclusion for a mistake. */
    bool is_core = asked.type < PERF_TYPE_MAX || event->variants.count;
    return second == EINVAL && !is_core ? code : second;
}

static int open_together_on(const struct event *events, size_t count, int cpu, const struct event **culprit)
{
    AUTO_TRIAL_FDS trial_fds opened = {0};
    int leader = -1;
    for (size_t i = 0; i < count; i++) {
        if (!events[i].group || !i || events[i].group != events[i - 1].group)
            leader = -1;
        struct perf_event_attr attr = events[i].attr;
        if (!event_fit_cpu(&events[i], cpu, &attr))
            continue;
        attr.disabled = leader < 0;
        int fd = event_open_in_group(&attr, events[i].is_machine_wide ? -1 : 0, cpu, leader);
        if (fd < 0) {
            *culprit = &events[i];
            return errno == EINVAL && leader >= 0 ? E2BIG : errno;
        }
        VEC_PUSH(&opened, fd);
        leader = leader < 0 ? fd : leader;
    }
    return 0;
}

/* One CPU of each kind stands for the others. */
static bool is_like(const struct event *events, size_t count, int cpu, int other)
{
    for (size_t i = 0; i < count; i++)
        if (event_variant_on(&events[i], cpu) != event_variant_on(&events[i], other))
            return false;
    return true;
}

int trial_open_together(const struct event *events, size_t count, const struct event **culprit)
{
    AUTO_VEC cpu_list cpus = cpus_online();
    for (size_t i = 0; i < cpus.count; i++) {
        if (i && is_like(events, count, cpus.items[i], cpus.items[i - 1]))
            continue;
        int code = open_together_on(events, count, cpus.items[i], culprit);
        if (code)
            return code;
    }
    return 0;
}

static const char *why_refused(const struct event *event, int code)
{
    if (is_denial(code))
        return event->is_machine_wide ? "it needs root, or kernel.perf_event_paranoid at 0 or less"
                                      : "it needs root, or kernel.perf_event_paranoid at 1 or less";
    struct event vague = *event;
    vague.attr.precise_ip = 0;
    vague.attr.disabled = true;
    bool is_precise = event->attr.precise_ip && !event->is_most_precise;
    AUTO_CLOSE int fd = is_precise ? event_open(&vague.attr, 0, -1) : -1;
    if (fd >= 0)
        return "this machine cannot be that precise about it (:P takes the most that it can)";
    if (is_absence(code))
        return "this machine has no such counter";
    if (code == EOPNOTSUPP || code == EINVAL)
        return "this machine does not take it as it is written";
    return strerror(code);
}

struct error *trial_explain(const char *verb, const struct event *event, int code)
{
    if (code == ENOSPC && event->attr.type == PERF_TYPE_BREAKPOINT)
        return error_coded(
            code,
            "cannot %s %s: the processor has four breakpoints, and they are taken; name fewer, "
            "or let 'tripline stat --passes' count them in turns",
            verb, event->name);
    if (code == E2BIG)
        return error_coded(code,
                           "cannot %s %s in its group: the processor cannot count all of them at once; split "
                           "the group",
                           verb, event->name);
    AUTO_FREE char *advice = inventory_advise(NULL);
    return error_coded(code, "cannot %s %s: %s; %s", verb, event->name, why_refused(event, code), advice);
}

struct error *trial_check_modes(const struct event *event)
{
    if (event->is_kernel_only && event->attr.exclude_kernel)
        return error_new("%s would always be 0, as it only happens in the kernel; leave out the :u",
                         event->name);
    return NULL;
}

char *trial_why_no_events(trial_fds *held)
{
    const struct event clock = {
        .attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK, .exclude_kernel = true}};
    int code = attempt(&clock, NULL, held);
    /* A shortage is for the event itself to report. */
    if (!code || code == EMFILE || code == ENFILE || code == ENOMEM)
        return NULL;
    long paranoid = kernel_setting("perf_event_paranoid", 0);
    if (!is_denial(code))
        return text_format("this system has no perf events (%s)", strerror(code));
    if (paranoid > 2)
        return text_format("perf events are refused (kernel.perf_event_paranoid is %ld; 2 allows them)",
                           paranoid);
    return text_copy("perf events are refused (by a container's or a security module's policy)");
}
