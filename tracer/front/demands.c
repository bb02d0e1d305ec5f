#include "tracer/front/demands.h"

#include "pmu/breakpoint.h"
#include "tracer/front/machine.h"

static struct error *check_data_filters(const struct recorder_options *options, const struct choice *choice)
{
    VEC_EACH (pattern, &options->data_filters)
        if (options->system_wide && pattern->function && !pattern->module)
            return error_new("with -a, --filter-data '%s' would have every binary read; write %s@MODULE",
                             pattern->text, pattern->text);
    VEC_EACH (event, &choice->events)
        if (event_has_data_address(event))
            return NULL;
    if (!options->data_filters.count)
        return NULL;
    return error_new("--filter-data needs an event with data addresses; add -e with page-faults, "
                     "mem:ADDRESS, or a precise memory event such as mem-loads:pp");
}

struct error *demands_choose(const struct recorder_options *options, struct choice *choice)
{
    const char *forced = getenv("TRIPLINE_SAMPLER");
    if (forced && *forced && strcmp(forced, "timer") != 0)
        return error_new("TRIPLINE_SAMPLER is '%s'; set it to 'timer', or unset it", forced);
    if (options->system_wide)
        TRY(forced && *forced ? error_new("-a needs perf events; unset TRIPLINE_SAMPLER") : machine_check());
    const struct choice_request request = {.lists = options->events.items,
                                           .list_count = options->events.count,
                                           .frequency = options->frequency,
                                           .period = options->period,
                                           .force_timer = forced && *forced};
    TRY(choice_make(&request, choice));
    if (options->system_wide && events_have_variables(&choice->events))
        return error_new(
            "with -a, a breakpoint takes an address: a variable is in another place in each process");
    return check_data_filters(options, choice);
}

struct error *demands_make_sieve(const struct recorder_options *options, struct sieve **sieve)
{
    const char *forced = getenv("TRIPLINE_FILTER");
    bool is_forced = forced && *forced;
    if (is_forced && strcmp(forced, "reader") != 0)
        return error_new("TRIPLINE_FILTER is '%s'; set it to 'reader', or unset it", forced);
    *sieve = !is_forced && (options->filters.count || options->data_filters.count) ? sieve_create() : NULL;
    return NULL;
}
