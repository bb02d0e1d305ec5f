#include "report/summary.h"

#include "report/counters.h"
#include "report/text/shorten.h"
#include "report/text/text.h"
#include "report/text/units.h"

#include <inttypes.h>
#include <math.h>

/* The processor overlaps a tiny function's work with the counting of the next, and a sample goes to either.
 */
#define DISTORTING_SHARE 0.3
#define TELLING_SAMPLES 50
#define COUNT_NS_MOST 20 /* for each call; beyond it, the overhead is that of first hits */

#define MANY_TRUNCATED 0.01
#define MOST_REASONS 6
#define MOST_NOTES 12
#define WIDEST_COMMAND 200
#define WIDEST_NAME 80

void summary_add(summary *lines, const char *topic, bool is_warning, char *text)
{
    struct summary_line line = {.topic = topic, .is_warning = is_warning};
    line.text = text;
    VEC_PUSH(lines, line);
}

static PRINTF_LIKE(3, 4) void say(summary *lines, const char *topic, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    summary_add(lines, topic, false, text_vformat(format, arguments));
    va_end(arguments);
}

/* Adds to the last line. */
static PRINTF_LIKE(2, 3) void also(summary *lines, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *more = text_vformat(format, arguments);
    va_end(arguments);
    text_append(&lines->items[lines->count - 1].text, "%s", more);
}

static void mark_as_warning(summary *lines)
{
    lines->items[lines->count - 1].is_warning = true;
}

static void describe_session(summary *lines, const struct profile_session *session)
{
    AUTO_FREE char *command = shorten_end(session->command, WIDEST_COMMAND);
    say(lines, "Session", "%" PRId64, session->id);
    if (session->label)
        also(lines, " (%s)", session->label);
    also(lines, ": %s", command);
    say(lines, "Recorded", "%s%s of ", session->parts > 1 ? "up to " : "",
        units_duration((double)session->duration_ns).text);
    if (session->parts)
        also(lines, "%s summed part%s", units_count(session->parts).text, plural(session->parts));
    else if (session->system_wide)
        also(lines, "every process");
    else
        also(lines, "pid %" PRId64, session->pid);
    also(lines, " on %s, %s", session->host, session->started_at);
    if (session->attached && !session->system_wide)
        also(lines, ", attached");
    if (!isnan(session->exit_code))
        also(lines, ", %sexit status %.0f", session->parts ? "highest " : "", session->exit_code);
}

static void describe_status(summary *lines, const struct profile_session *session)
{
    if (strcmp(session->status, "complete") == 0)
        return;
    if (strcmp(session->status, "recording") == 0)
        say(lines, "Unfinished", "the session is still recording; these are its figures so far");
    else
        say(lines, "Cut short", "interrupted after %s; its last moments may be missing",
            units_duration((double)session->duration_ns).text);
    mark_as_warning(lines);
}

static void describe_calls(summary *lines, const struct profile *profile)
{
    if (!profile->session.counted && !profile->session.is_first_hit) {
        say(lines, "Calls", "not counted");
        return;
    }
    if (profile->session.is_first_hit)
        say(lines, "Calls", "only the first of each function (--first-hit)");
    else
        say(lines, "Calls", "%s, counted exactly", units_count(profile->calls).text);
    also(lines, ", to %s of %s watched function%s", units_count(profile->functions_called).text,
         units_count(profile->functions_watched).text, plural(profile->functions_watched));
    if (profile->session.eager)
        also(lines, " (--eager)");
    if (profile->session.selection)
        say(lines, "Selection", "%s", profile->session.selection);
}

static void describe_time(summary *lines, const struct profile *profile)
{
    const struct profile_event *event = profile->time_event;
    if (!event) {
        say(lines, "Time", "not sampled");
        return;
    }
    const char *mode = profile_unseen_time(profile) ? " in user mode" : "";
    if (event->samples == 0) {
        say(lines, "Time", "no samples of %s", event->name);
        if (profile->session.filter)
            also(lines, ": none passed the filter");
        else
            also(lines, ": the target used too little CPU time%s", mode);
        return;
    }
    say(lines, "Time", "%s on CPU%s, from %s sample%s of %s, one per %s",
        units_duration(profile->self_ns + profile->overhead_ns).text, mode, units_count(event->samples).text,
        plural(event->samples), event->name, units_duration(profile_ns_per_sample(profile)).text);
    if (profile->session.timer_sampled)
        also(lines, ", taken through ptrace");
    if (profile->overhead_ns <= 0)
        return;
    double share = profile->overhead_ns / (profile->self_ns + profile->overhead_ns);
    say(lines, "Overhead", "%s of that (%s) in tripline's counting code, left out below",
        units_duration(profile->overhead_ns).text, units_share(share).text);
    bool is_of_counting = profile->overhead_ns < (double)profile->calls * COUNT_NS_MOST;
    if (share >= DISTORTING_SHARE && event->samples >= TELLING_SAMPLES && is_of_counting)
        also(lines, ". So much of it absorbs some of the time of tiny functions; count fewer to time those");
}

static void describe_samples(summary *lines, const struct profile *profile)
{
    double kept = 0;
    bool has_fixed_period = false;
    VEC_EACH (event, &profile->events) {
        kept += (double)event->samples;
        has_fixed_period |= event->has_fixed_period;
        if (!event->is_time_base)
            say(lines, "Event", "%s, %s sample%s", event->name, units_count(event->samples).text,
                plural(event->samples));
    }
    int64_t lost = profile->session.lost_samples;
    if (lost > 0) {
        say(lines, "Lost", "%s sample%s lost (%s), so times may be low; try %s", units_count(lost).text,
            plural(lost), units_share((double)lost / ((double)lost + kept)).text,
            has_fixed_period ? "a higher -c" : "a lower -F");
        if (profile->session.stacks && strcmp(profile->session.stacks, "dwarf") == 0)
            also(lines, ", or --stacks fp or none");
        mark_as_warning(lines);
    }
}

static void describe_filter(summary *lines, const struct profile_session *session)
{
    if (!session->filter && !session->data_filter)
        return;
    say(lines, "Filter", "only samples");
    if (session->filter)
        also(lines, " in %s", session->filter);
    if (session->data_filter)
        also(lines, " with a data address in %s (for events that have one)", session->data_filter);
    also(lines, " were kept; shares are of those. Applied %s",
         session->filtered_in_kernel ? "in the kernel" : "by tripline only, not in the kernel");
    mark_as_warning(lines);
}

static void describe_stacks(summary *lines, const struct profile *profile)
{
    double samples = 0, truncated = 0;
    VEC_EACH (event, &profile->events) {
        samples += (double)event->samples;
        truncated += (double)event->truncated_samples;
    }
    if (!profile->session.stacks || samples <= 0)
        return;
    say(lines, "Stacks", "from %s, ",
        strcmp(profile->session.stacks, "fp") == 0 ? "frame pointers" : "unwind tables");
    if (truncated > 0)
        also(lines, "%s truncated", units_share(truncated / samples).text);
    else
        also(lines, "none truncated");
    if (truncated / samples > MANY_TRUNCATED) {
        also(lines, ": those stacks lack their outer callers, whose totals are too low");
        mark_as_warning(lines);
    }
}

/* The time event's is left to the line on time. */
static void describe_counted_events(summary *lines, const struct profile *profile)
{
    bool is_first = true;
    VEC_EACH (counter, &profile->counters) {
        if (profile->time_event && strcmp(counter->name, profile->time_event->name) == 0 &&
            profile->time_event->is_clock)
            continue;
        if (counter == profile_unseen_time(profile))
            continue;
        if (is_first)
            say(lines, "Totals", "%s", "");
        AUTO_FREE char *value = counter_show_value(counter);
        also(lines, "%s%s %s", is_first ? "" : "; ", counter->name, value);
        is_first = false;
    }
}

static void describe_scaling(summary *lines, const struct profile *profile)
{
    VEC_EACH (counter, &profile->counters) {
        if (counter_is_scaled(counter)) {
            say(lines, "Scaled", "%s took turns with other events, and is estimated from %s of the time",
                counter->name, units_share(counter_running_share(counter)).text);
            mark_as_warning(lines);
        }
    }
}

static void describe_blocked(summary *lines, const struct profile *profile)
{
    if (!profile->session.has_off_cpu)
        return;
    say(lines, "Blocked", "%s in %s wait%s, over all threads", units_duration(profile->blocked_ns).text,
        units_count(profile->waits).text, plural(profile->waits));
    if (profile->session.off_cpu_by_timer) {
        also(lines,
             "; seen on a timer, which misses short waits, so that counts are too low and means too high");
        mark_as_warning(lines);
    }
}

static void describe_runs(summary *lines, const struct profile *profile)
{
    int64_t runs = 1;
    VEC_EACH (counter, &profile->counters)
        runs = counter->runs > runs ? counter->runs : runs;
    if (runs > 1)
        say(lines, "Runs", "%s; the figures are their means", units_count(runs).text);
}

static void describe_reason(summary *lines, const struct profile_reason *reason)
{
    say(lines, "Uncounted", "%s function%s: %s", units_count(reason->functions).text,
        plural(reason->functions), reason->why);
    AUTO_FREE char *name = shorten_name(reason->busiest, WIDEST_NAME);
    if (reason->busiest_calls > 0)
        also(lines, " (%s%s: at least %s call%s)", reason->functions > 1 ? "the busiest is " : "", name,
             units_count(reason->busiest_calls).text, plural(reason->busiest_calls));
}

static void describe_uncounted(summary *lines, const struct profile *profile)
{
    int64_t others = 0;
    bool was_watched = profile->session.counted || profile->session.is_first_hit;
    for (size_t i = 0; was_watched && i < profile->uncounted.count; i++) {
        const struct profile_reason *reason = &profile->uncounted.items[i];
        if (i < MOST_REASONS)
            describe_reason(lines, reason);
        else
            others += reason->functions;
    }
    if (others)
        say(lines, "Uncounted", "%s more: see why_uncounted in the SQL view 'profile'",
            units_count(others).text);
}

static void describe_refusals(summary *lines, const char *topic, const struct profile_details *details)
{
    const struct profile_reason *commonest = details->reasons.items;
    VEC_EACH (reason, &details->reasons)
        if (reason->functions > commonest->functions)
            commonest = reason;
    AUTO_FREE char *name = shorten_name(commonest->busiest, WIDEST_NAME);
    say(lines, topic, "%s of the %s named function%s that ran", units_count(details->refused).text,
        units_count(details->refused + details->served).text, plural(details->refused + details->served));
    if (details->reasons.count > 1)
        also(lines, "; %s of them", units_count(commonest->functions).text);
    also(lines, ": %s (%s%s)", commonest->why, commonest->functions > 1 ? "the busiest is " : "", name);
}

static void describe_details(summary *lines, const struct profile *profile)
{
    if (profile->blocks.served)
        say(lines, "Blocks",
            "counted in %s function%s that ran: see annotate, report --loops and export --format lcov",
            units_count(profile->blocks.served).text, plural(profile->blocks.served));
    if (profile->blocks.refused)
        describe_refusals(lines, "No blocks", &profile->blocks);
    if (profile->timed.served)
        say(lines, "Timed", "the calls of %s function%s: see report --durations",
            units_count(profile->timed.served).text, plural(profile->timed.served));
    if (profile->timed.refused)
        describe_refusals(lines, "Untimed", &profile->timed);
    if (profile->hooked.served)
        say(lines, "Hooked", "%s function%s that ran: see report --hooks",
            units_count(profile->hooked.served).text, plural(profile->hooked.served));
    if (profile->hooked.refused)
        describe_refusals(lines, "Unhooked", &profile->hooked);
}

static void describe_probes(summary *lines, const struct profile *profile)
{
    VEC_EACH (probe, &profile->probes) {
        say(lines, "Probe", "%s: %s hit%s", probe->text, units_count(probe->hits).text, plural(probe->hits));
        if (probe->dropped)
            also(lines, ", and %s more (%s) %s dropped, as they came too fast; narrow it with 'if'",
                 units_count(probe->dropped).text,
                 units_share((double)probe->dropped / ((double)probe->dropped + (double)probe->hits)).text,
                 probe->dropped == 1 ? "was" : "were");
        if (probe->why_incomplete)
            also(lines, "; it may have missed hits in %s", probe->why_incomplete);
        if (probe->dropped || probe->why_incomplete)
            mark_as_warning(lines);
    }
}

static void describe_notes(summary *lines, const struct profile *profile)
{
    for (size_t i = 0; i < profile->notes.count && i < MOST_NOTES; i++) {
        const struct profile_note *note = &profile->notes.items[i];
        summary_add(lines, note->is_warning ? SUMMARY_WARNING : "Note", note->is_warning,
                    text_copy(note->text));
    }
    if (profile->notes.count > MOST_NOTES)
        say(lines, "Note", "%zu more: see the SQL view 'notes'", profile->notes.count - MOST_NOTES);
}

static void describe_unit(summary *lines, const struct profile *profile, const struct per_unit *per)
{
    AUTO_FREE char *name = shorten_name(per->name, WIDEST_NAME);
    say(lines, "Per", "call of %s (%s call%s): %s call%s", name, units_count(per->calls).text,
        plural(per->calls), units_amount((double)profile->calls / (double)per->calls).text,
        profile->calls == per->calls ? "" : "s");
    if (profile->self_ns > 0)
        also(lines, " and %s", units_duration(profile->self_ns / (double)per->calls).text);
    also(lines, " in all");
    if (per->also_inlined) {
        say(lines, "Per", "%s is also inlined; if those copies ran, the figures per call of it are too high",
            name);
        mark_as_warning(lines);
    }
}

summary summary_of(const struct profile *profile, const struct per_unit *per)
{
    summary lines = {0};
    describe_session(&lines, &profile->session);
    describe_status(&lines, &profile->session);
    if (profile->session.is_stat) {
        describe_runs(&lines, profile);
    } else {
        describe_calls(&lines, profile);
        describe_uncounted(&lines, profile);
        describe_details(&lines, profile);
        describe_probes(&lines, profile);
        describe_time(&lines, profile);
        describe_samples(&lines, profile);
        describe_counted_events(&lines, profile);
        describe_scaling(&lines, profile);
        describe_filter(&lines, &profile->session);
        describe_stacks(&lines, profile);
        describe_blocked(&lines, profile);
    }
    describe_notes(&lines, profile);
    if (per->name)
        describe_unit(&lines, profile, per);
    return lines;
}

void summary_print(const summary *lines, FILE *out)
{
    size_t widest = 0;
    VEC_EACH (line, lines)
        if (strlen(line->topic) > widest)
            widest = strlen(line->topic);
    VEC_EACH (line, lines) {
        bool repeated = line != lines->items && strcmp(line->topic, line[-1].topic) == 0;
        bool bold = line->is_warning && terminal_has_styles(out);
        AUTO_FREE char *lead = text_format("%-*s  ", (int)widest, repeated ? "" : line->topic);
        fputs(bold ? STYLE_BOLD : "", out);
        text_print_wrapped(out, lead, line->text);
        fputs(bold ? STYLE_PLAIN : "", out);
    }
}

void summary_free(summary *lines)
{
    VEC_EACH (line, lines)
        free(line->text);
    VEC_FREE(lines);
}
