#include "tracer/stat/choice.h"

#include "pmu/power.h"

#include <errno.h>

#define DEFAULT_EVENTS \
    "context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses"
#define MAX_NAMED 8

static void note_names(struct stat_choice *choice, const char *what, const name_list *names)
{
    AUTO_FREE char *list = names_join(names, MAX_NAMED);
    if (names->count)
        VEC_PUSH(&choice->notes, text_format("%s: %s", what, list));
}

static bool wait_tells(const struct stat_options *options, const struct event *event)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_CONTEXT_SWITCHES &&
           options->command && options->children && !options->duration_ns && !options->system_wide;
}

/* A default event that does not open is left out. */
static struct error *try_events(const struct stat_options *options, struct stat_choice *choice)
{
    AUTO_NAMES name_list denied = {0};
    AUTO_NAMES name_list absent = {0};
    for (size_t i = 0; i < choice->events.count;) {
        struct event *event = &choice->events.items[i];
        TRY(trial_check_modes(event));
        event->attr.sample_period = event->attr.freq = 0;
        int code = trial_open(event, &choice->held);
        bool is_denied = code == EACCES || code == EPERM;
        if (!code) {
            i++;
            continue;
        }
        if (is_denied && wait_tells(options, event) && !choice->switches)
            choice->switches = TAKE(event->name);
        else if (options->events.count)
            return trial_explain("count", event, code);
        else
            VEC_PUSH(is_denied ? &denied : &absent, text_copy(event->name));
        event_free(event);
        VEC_REMOVE(&choice->events, i);
    }
    note_names(choice, "this machine has no counter for", &absent);
    note_names(choice, "left out for want of root", &denied);
    return NULL;
}

static void note_limits(const struct stat_options *options, struct stat_choice *choice)
{
    AUTO_NAMES name_list user_only = {0};
    AUTO_NAMES name_list machine_wide = {0};
    VEC_EACH (event, &choice->events) {
        /* A clock that only counts does so in both modes, whatever it is told to exclude. */
        if (event->is_kernel_denied && !event_is_clock(event))
            VEC_PUSH(&user_only, text_copy(event->name));
        if (event_is_clock(event) && !event->is_kernel_denied &&
            (event->attr.exclude_kernel || event->attr.exclude_user))
            VEC_PUSH(&choice->notes, text_format("%s counts both modes, as every clock does", event->name));
        if (event->is_machine_wide && !options->system_wide)
            VEC_PUSH(&machine_wide, text_copy(event->name));
    }
    note_names(choice, "counted in user mode only, for want of root", &user_only);
    note_names(choice, "counted for the whole machine", &machine_wide);
    if (choice->switches)
        VEC_PUSH(
            &choice->notes,
            text_format("%s is from wait(), for want of root, and leaves out children that nobody waited for",
                        choice->switches));
}

static void add_power(const struct stat_options *options, struct stat_choice *choice)
{
    power_add_events(&choice->events);
    VEC_EACH (event, &choice->events)
        choice->has_energy_events |= event->unit && strcmp(event->unit, "J") == 0;
    AUTO_VEC name_list absences = power_absences(choice->has_energy_events);
    VEC_EACH (line, &absences)
        VEC_PUSH(&choice->notes, *line);
    if (!options->system_wide && absences.count < POWER_KINDS)
        VEC_PUSH(&choice->notes, text_copy("the figures of --power are the whole machine's"));
}

/* Events outside groups can take turns on the counters, but not on the breakpoints. */
static struct error *check_together(const struct stat_options *options, const event_vec *events)
{
    for (size_t first = 0, size = 0; first < events->count; first += size) {
        size = options->passes ? events_group_size(events, first) : events->count;
        const struct event *culprit = NULL;
        int code = trial_open_together(&events->items[first], size, &culprit);
        if (code)
            return trial_explain("count", culprit, code == ENOSPC && options->passes ? E2BIG : code);
    }
    return NULL;
}

struct error *stat_choose(const struct stat_options *options, struct stat_choice *choice)
{
    *choice = (struct stat_choice){0};
    VEC_EACH (list, &options->events)
        TRY(events_parse(*list, &choice->events));
    if (!options->events.count)
        TRY(events_parse(options->system_wide ? "cpu-clock," DEFAULT_EVENTS : "task-clock," DEFAULT_EVENTS,
                         &choice->events));
    VEC_EACH (event, &choice->events)
        if (event->variable && options->system_wide)
            return error_new("%s has an address in one process only; leave out -a", event->name);
    AUTO_FREE char *why = trial_why_no_events(&choice->held);
    if (why && (options->events.count || !(options->power || (options->command && !options->system_wide))))
        return error_new("cannot count events: %s; 'tripline doctor' says more", why);
    if (why) {
        events_free(&choice->events);
        VEC_PUSH(&choice->notes, text_format("%s: no event is counted", why));
    }
    TRY(try_events(options, choice));
    note_limits(options, choice);
    if (options->power)
        add_power(options, choice);
    return check_together(options, &choice->events);
}

void stat_choice_free(struct stat_choice *choice)
{
    events_free(&choice->events);
    free(TAKE(choice->switches));
    names_free(&choice->notes);
    trial_fds_close(&choice->held);
}
