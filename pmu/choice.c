#include "pmu/choice.h"

#include "base/clock.h"
#include "pmu/sysfs.h"

#include <errno.h>
#include <inttypes.h>

/* Not a round number, so that sampling does not fall in step with the program's own timers. */
#define DEFAULT_FREQUENCY 999
/* The kernel's timer fires no faster than this, yet would report the period that was asked for. */
#define MIN_CLOCK_PERIOD_NS (10 * NS_PER_US)

static struct error *set_rate(struct event *event, uint64_t frequency, uint64_t period)
{
    if (event->has_own_rate) {
        frequency = event->attr.sample_freq;
        period = event->attr.freq ? 0 : event->attr.sample_period;
    }
    if (period > INT64_MAX)
        return error_new("-c %" PRIu64 " is too large; give a period below 2^63", period);
    if (!event_is_clock(event)) {
        event->attr.freq = !period;
        event->attr.sample_period = period ? period : frequency;
        return NULL;
    }
    event->attr.freq = false;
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

static struct error *prepare(struct choice *choice, struct event *event, uint64_t frequency, uint64_t period)
{
    TRY(trial_check_modes(event));
    TRY(set_rate(event, frequency, period));
    int code = event->is_machine_wide ? EOPNOTSUPP : trial_open(event, &choice->held);
    return code ? error_coded(code, "%s", strerror(code)) : NULL;
}

/* One that was given a rate or a precision was meant to be sampled. */
static struct error *settle_for_counting(struct choice *choice, size_t index, int code)
{
    struct event event = choice->events.items[index];
    if (event.has_own_rate || (event.attr.precise_ip && !event.is_most_precise))
        return trial_explain("sample", &event, code);
    struct event *kept = &choice->events.items[index];
    kept->attr.sample_period = kept->attr.freq = 0;
    code = trial_open(kept, &choice->held);
    if (code)
        return trial_explain("sample", kept, code);
    kept->group = 0;
    VEC_PUSH(&choice->counted, *kept);
    VEC_REMOVE(&choice->events, index);
    return NULL;
}

/* It also brings the records of mappings and threads, so it must be on every CPU from the start. */
static bool can_be_time_base(const event_vec *events, const struct event *event)
{
    VEC_EACH (other, events)
        if (other->variable && other->group && other->group == event->group)
            return false;
    AUTO_VEC cpu_list cpus = cpus_online();
    VEC_EACH (cpu, &cpus)
        if (!event_fit_cpu(event, *cpu, &(struct perf_event_attr){0}))
            return false;
    return (event_is_clock(event) || event_is_cycles(event)) && !event->attr.exclude_user;
}

/* A clock is better than cycles, which have to be scaled. */
static bool mark_time_base(event_vec *events)
{
    struct event *best = NULL;
    VEC_EACH (event, events)
        if (can_be_time_base(events, event) && (!best || (event_is_clock(event) && !event_is_clock(best))))
            best = event;
    if (best)
        best->is_time_base = true;
    return best != NULL;
}

static bool is_taken(const struct choice *choice, const char *name)
{
    const event_vec *lists[] = {&choice->events, &choice->counted};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        VEC_EACH (event, lists[i])
            if (strcmp(event->name, name) == 0)
                return true;
    return false;
}

static struct error *add_time_base(struct choice *choice, const char *name, uint64_t frequency,
                                   uint64_t period)
{
    CLEANUP(event_free) struct event event = {0};
    TRY(event_parse(name, "", &event));
    AUTO_ERROR struct error *error = prepare(choice, &event, frequency, period);
    if (error)
        return error->code ? error_coded(error->code, "cannot sample %s: %s", name, error->message)
                           : TAKE(error);
    if (is_taken(choice, name) || !can_be_time_base(&choice->events, &event))
        return error_new("%s cannot be the time base; name cpu-clock or task-clock outside the groups", name);
    event.is_time_base = true;
    VEC_INSERT(&choice->events, 0, event);
    event = (struct event){0};
    return NULL;
}

static struct error *add_default(struct choice *choice, uint64_t frequency, uint64_t period)
{
    AUTO_ERROR struct error *no_cycles = add_time_base(choice, "cycles", frequency, period);
    if (!no_cycles)
        return NULL;
    const char *clock = is_taken(choice, "cpu-clock") ? "task-clock" : "cpu-clock";
    if (no_cycles->code)
        choice->notice = text_format("this machine cannot sample cycles: using %s", clock);
    return add_time_base(choice, clock, frequency, period);
}

/* In "-e page-faults,cpu-clock -c 1" the period is not meant for the clock. Each hit of a breakpoint or a
 * tracepoint is worth a sample, unless the user has said otherwise. */
static uint64_t period_for(const struct event *event, const struct choice_request *request, bool only_clocks)
{
    if (event_is_clock(event))
        return only_clocks ? request->period : 0;
    bool is_point = event->attr.type == PERF_TYPE_BREAKPOINT || event->attr.type == PERF_TYPE_TRACEPOINT;
    return is_point && !request->period && !request->frequency ? 1 : request->period;
}

static struct error *choose_perf(struct choice *choice, const struct choice_request *request,
                                 uint64_t frequency)
{
    bool only_clocks = true;
    VEC_EACH (event, &choice->events)
        only_clocks &= event_is_clock(event);
    for (size_t i = 0; i < choice->events.count;) {
        struct event *event = &choice->events.items[i];
        AUTO_ERROR struct error *error =
            prepare(choice, event, frequency, period_for(event, request, only_clocks));
        if (error)
            TRY(error->code ? settle_for_counting(choice, i, error->code) : TAKE(error));
        else
            i++;
    }
    if (!mark_time_base(&choice->events))
        TRY(add_default(choice, frequency, only_clocks ? request->period : 0));
    const struct event *culprit = NULL;
    int code = trial_open_together(choice->events.items, choice->events.count, &culprit);
    return code ? trial_explain("sample", culprit, code) : NULL;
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
    AUTO_FREE char *why = trial_why_no_events(&choice->held);
    if (why)
        return choose_timer(choice, &full, why);
    TRY(fit_frequency(request->frequency, &full.frequency));
    return choose_perf(choice, request, full.frequency);
}

void choice_free(struct choice *choice)
{
    trial_fds_close(&choice->held);
    events_free(&choice->counted);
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
