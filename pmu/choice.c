#include "pmu/choice.h"

#include "base/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

/* Not a round number, so that sampling does not fall in step with the program's own timers. */
#define DEFAULT_FREQUENCY 999
/* The kernel's timer fires no faster than this, yet would report the period that was asked for. */
#define MIN_CLOCK_PERIOD_NS (10 * NS_PER_US)

static long kernel_setting(const char *name, long otherwise)
{
    AUTO_FREE char *path = text_format("/proc/sys/kernel/%s", name);
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    char line[32];
    return file && fgets(line, sizeof line, file) ? strtol(line, NULL, 10) : otherwise;
}

/* Returns 0 or an errno value. */
static int probe(struct choice *choice, struct perf_event_attr attr)
{
    attr.disabled = true;
    int fd = event_open(&attr, 0, -1);
    if (fd < 0)
        return errno;
    VEC_PUSH(&choice->probes, fd);
    return 0;
}

static int probe_clock(struct choice *choice, bool with_kernel)
{
    return probe(choice, (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                                  .config = PERF_COUNT_SW_CPU_CLOCK,
                                                  .exclude_kernel = !with_kernel,
                                                  .exclude_hv = !with_kernel});
}

static char *explain_refusal(int code)
{
    long paranoid = kernel_setting("perf_event_paranoid", 0);
    if (code != EACCES && code != EPERM)
        return text_format("this system has no perf events (%s)", strerror(code));
    if (paranoid > 2)
        return text_format("perf events are refused (kernel.perf_event_paranoid is %ld; 2 allows them)",
                           paranoid);
    return text_copy("perf events are refused (by a container's or a security module's policy)");
}

static struct error *set_rate(struct event *event, uint64_t frequency, uint64_t period)
{
    if (period > INT64_MAX)
        return error_new("-c %" PRIu64 " is too large; give a period below 2^63", period);
    if (!event_is_clock(event)) {
        event->attr.freq = !period;
        event->attr.sample_period = period ? period : frequency;
        return NULL;
    }
    event->attr.sample_period = period ? period : NS_PER_SECOND / frequency;
    if (event->attr.sample_period >= MIN_CLOCK_PERIOD_NS)
        return NULL;
    return error_new(
        "%s cannot be sampled more often than every 10 microseconds; give -F 100000 or less, or a "
        "-c of 10000 (nanoseconds) or more",
        event->name);
}

static struct error *choose_timer(struct choice *choice, const struct choice_request *request,
                                  const char *why)
{
    VEC_EACH (event, &choice->events)
        if (!event_is_clock(event) || event->attr.exclude_user)
            return error_new("cannot sample %s: %s; leave out -e to sample CPU time with a timer",
                             event->name, why);
    events_free(&choice->events);
    TRY(events_parse("cpu-clock", &choice->events));
    choice->events.items[0].is_time_base = true;
    choice->use_timer = true;
    choice->notice = text_format("%s: sampling with a ptrace timer instead", why);
    return set_rate(&choice->events.items[0], request->frequency, request->period);
}

static struct error *cannot_sample(const struct event *event, int code)
{
    AUTO_FREE char *suggestions = event_suggestions();
    const char *why = strerror(code);
    if (code == ENOENT || code == ENODEV)
        why = "this machine has no such counter";
    else if (code == EOPNOTSUPP || code == EINVAL)
        why = "this machine cannot sample it as it is written";
    else if (code == EACCES || code == EPERM)
        why = "it needs root, or kernel.perf_event_paranoid at 1 or less";
    return error_coded(code, "cannot sample %s: %s; try %s", event->name, why, suggestions);
}

static struct error *prepare(struct choice *choice, struct event *event, uint64_t frequency, uint64_t period,
                             bool kernel_allowed)
{
    if (event->is_kernel_only && event->attr.exclude_kernel)
        return error_new("%s would always be 0, as it only happens in the kernel; leave out the :u",
                         event->name);
    if (!kernel_allowed && (event->is_kernel_only || event->attr.exclude_user))
        return cannot_sample(event, EACCES);
    if (!kernel_allowed)
        event->attr.exclude_kernel = event->attr.exclude_hv = true;
    TRY(set_rate(event, frequency, period));
    int code = probe(choice, event->attr);
    return code ? cannot_sample(event, code) : NULL;
}

/* A clock is better than cycles, which have to be scaled. */
static bool mark_time_base(event_vec *events)
{
    struct event *best = NULL;
    VEC_EACH (event, events) {
        bool is_better = best ? event_is_clock(event) && !event_is_clock(best)
                              : event_is_clock(event) || event_is_cycles(event);
        if (is_better && !event->attr.exclude_user)
            best = event;
    }
    if (best)
        best->is_time_base = true;
    return best != NULL;
}

static struct error *add_time_base(struct choice *choice, const char *name, uint64_t frequency,
                                   uint64_t period, bool kernel_allowed)
{
    struct event event;
    TRY(event_parse(name, &event));
    event.is_time_base = true;
    struct error *error = prepare(choice, &event, frequency, period, kernel_allowed);
    if (error)
        free(event.name);
    else
        VEC_INSERT(&choice->events, 0, event);
    return error;
}

static struct error *add_default(struct choice *choice, uint64_t frequency, uint64_t period,
                                 bool kernel_allowed)
{
    AUTO_ERROR struct error *no_cycles = add_time_base(choice, "cycles", frequency, period, kernel_allowed);
    if (!no_cycles)
        return NULL;
    choice->notice = text_copy("this machine cannot sample cycles: using cpu-clock");
    return add_time_base(choice, "cpu-clock", frequency, period, kernel_allowed);
}

static struct error *choose_perf(struct choice *choice, const struct choice_request *request,
                                 bool kernel_allowed)
{
    /* In "-e page-faults,cpu-clock -c 1" the period is not meant for the clock. */
    uint64_t clock_period = request->period;
    VEC_EACH (event, &choice->events)
        if (!event_is_clock(event))
            clock_period = 0;
    VEC_EACH (event, &choice->events)
        TRY(prepare(choice, event, request->frequency, event_is_clock(event) ? clock_period : request->period,
                    kernel_allowed));
    if (mark_time_base(&choice->events))
        return NULL;
    return add_default(choice, request->frequency, choice->events.count ? 0 : request->period,
                       kernel_allowed);
}

/* The kernel lowers its limit by itself when samples prove slow, even to below our default. */
static struct error *fit_frequency(uint64_t asked, uint64_t *frequency)
{
    long setting = kernel_setting("perf_event_max_sample_rate", 0);
    uint64_t limit = setting > 0 ? (uint64_t)setting : UINT64_MAX;
    if (asked > limit)
        return error_new("-F %" PRIu64 " is more than kernel.perf_event_max_sample_rate allows; give %" PRIu64
                         " or less",
                         asked, limit);
    if (*frequency > limit)
        *frequency = limit;
    return NULL;
}

struct error *choice_make(const struct choice_request *request, struct choice *choice)
{
    *choice = (struct choice){0};
    for (size_t i = 0; i < request->list_count; i++)
        TRY(events_parse(request->lists[i], &choice->events));
    struct choice_request full = *request;
    full.frequency = request->frequency ? request->frequency : DEFAULT_FREQUENCY;
    if (request->force_timer)
        return choose_timer(choice, &full, "TRIPLINE_SAMPLER=timer is set");
    bool kernel_allowed = probe_clock(choice, true) == 0;
    int code = kernel_allowed ? 0 : probe_clock(choice, false);
    if (code == EMFILE || code == ENFILE || code == ENOMEM)
        return error_coded(code, "cannot open a perf event: %s", strerror(code));
    if (code) {
        AUTO_FREE char *why = explain_refusal(code);
        return choose_timer(choice, &full, why);
    }
    TRY(fit_frequency(request->frequency, &full.frequency));
    return choose_perf(choice, &full, kernel_allowed);
}

void choice_free(struct choice *choice)
{
    VEC_EACH (fd, &choice->probes)
        close(*fd);
    VEC_FREE(&choice->probes);
    events_free(&choice->events);
    free(TAKE(choice->notice));
}

const struct event *choice_time_base(const struct choice *choice)
{
    VEC_EACH (event, &choice->events)
        if (event->is_time_base)
            return event;
    return NULL;
}
