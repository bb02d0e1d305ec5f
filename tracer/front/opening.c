#include "tracer/front/opening.h"

#include "pmu/breakpoint.h"

/* Joined by spaces, for the caller to free; NULL if there are none. */
static char *as_typed(const pattern_vec *filters)
{
    VEC(char) text = {0};
    VEC_EACH (pattern, filters) {
        for (const char *c = pattern->text; *c; c++)
            VEC_PUSH(&text, *c);
        VEC_PUSH(&text, ' ');
    }
    if (text.count)
        text.items[text.count - 1] = '\0';
    return text.items;
}

static const char *why_no_counts(const struct recorder_options *options, bool is_traced)
{
    if (options->system_wide)
        return "-a counts no calls";
    if (options->counting == COUNTING_NONE)
        return "--no-count";
    return is_traced ? NULL : "it was not traced";
}

struct error *opening_add_session(const struct recorder_options *options, struct session_row session,
                                  bool is_traced, struct store *store, struct ledger *ledger)
{
    AUTO_FREE char *filter = as_typed(&options->filters);
    AUTO_FREE char *data_filter = as_typed(&options->data_filters);
    session.label = options->label;
    session.counting = options->counting;
    session.has_edges = options->edges;
    session.is_first_hit = options->first_hit;
    session.selection = options->selection;
    session.filter = filter;
    session.data_filter = data_filter;
    session.system_wide = options->system_wide;
    *ledger = (struct ledger){.filters = &options->filters,
                              .data_filters = &options->data_filters,
                              .why_no_counts = why_no_counts(options, is_traced),
                              .is_selective = options->selection != NULL,
                              .has_edges = options->edges,
                              .is_first_hit = options->first_hit,
                              .is_system_wide = options->system_wide};
    return writer_begin(store, &session, &ledger->writer);
}

void opening_add_events(struct replay *replay, const struct choice *choice)
{
    struct ledger *ledger = &replay->ledger;
    VEC_EACH (event, &choice->events) {
        const struct event_row row = {.name = event->name,
                                      .is_time_base = event->is_time_base,
                                      .is_clock = event_is_clock(event),
                                      .frequency = event->attr.freq ? event->attr.sample_freq : 0,
                                      .period = event->attr.freq ? 0 : event->attr.sample_period,
                                      .is_data_filtered =
                                          ledger->data_filters->count && event_has_data_address(event)};
        VEC_PUSH(&replay->events, writer_add_event(ledger->writer, &row));
        VEC_PUSH(&replay->are_watches, event_is_breakpoint(event) && event_has_data_address(event));
        if (event->is_kernel_only && !ledger->why_no_counts)
            ledger_note(ledger, "%s includes what tripline's own stops cause; --no-count makes none",
                        event->name);
        if (event_is_breakpoint(event) && !event_has_data_address(event) && !ledger->why_no_counts)
            ledger_note(ledger, "%s is exact only with --no-count, as counting moves instructions",
                        event->name);
    }
    if (choice->use_timer) {
        ledger_note(ledger, "%s", choice->notice);
    } else if (choice->events.count && choice_time_base(choice)->attr.exclude_kernel) {
        ledger_note(ledger, "only user mode is sampled, so time in the kernel is left out");
        replay->live.lacks_kernel = true;
    }
}
