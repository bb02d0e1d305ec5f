/* What is compared, how it changed as a whole, and why the figures might mislead. */
#include "report/diff/figures.h"
#include "report/text/shorten.h"
#include "report/text/text.h"

#include <inttypes.h>
#include <math.h>

#define WIDEST_COMMAND 120
#define WIDEST_NAME 80
#define MOST_RENAMED 4
#define MANY_LOST 0.01

static const char *const side_names[] = {[BASE] = "the base", [NEWER] = "the new session"};

/* Takes the text over. */
static void warn(summary *lines, char *text)
{
    summary_add(lines, SUMMARY_WARNING, true, text);
}

static void describe_side(summary *lines, const char *topic, const struct side *side)
{
    const struct profile_session *session = &side->profile.session;
    AUTO_FREE char *command = shorten_end(session->command, WIDEST_COMMAND);
    AUTO_FREE char *label = session->label ? text_format(" (%s)", session->label) : text_copy("");
    summary_add(lines, topic, false,
                text_format("%s:%" PRId64 "%s, %s of %s", side->path, session->id, label,
                            units_duration((double)session->duration_ns).text, command));
}

struct totals {
    double ns[SIDES], calls[SIDES];
    double from_calls, from_speed, unsplit;
    double rest; /* the changes that are each within noise */
    int64_t by_importance[IDLE + 1], appeared, vanished;
};

/* Calls are exact, so what they explain is no noise even where the function's own change in time could be. */
static void add_time(struct totals *totals, const struct change *change)
{
    if (isnan(change->ns_from_calls)) {
        *(change->time_trend ? &totals->unsplit : &totals->rest) += change->ns;
        return;
    }
    *(change->calls_trend ? &totals->from_calls : &totals->rest) += change->ns_from_calls;
    *(change->speed_trend ? &totals->from_speed : &totals->rest) += change->ns_from_speed;
}

/* Of what is known on both sides. */
static struct totals totals_of(const struct diff *diff)
{
    struct totals totals = {0};
    VEC_EACH (change, &diff->changes) {
        const struct half *halves = change->halves;
        if (!change->is_picked || change->importance == IDLE)
            continue;
        for (int side = 0; side < SIDES; side++) {
            double divisor = side_divisor(&diff->sides[side]);
            totals.ns[side] += isnan(change->ns) ? 0 : halves[side].self_ns / divisor;
            if (halves[BASE].count.is_exact && halves[NEWER].count.is_exact)
                totals.calls[side] += (double)halves[side].count.calls / divisor;
        }
        if (!isnan(change->ns))
            add_time(&totals, change);
        totals.by_importance[change->importance]++;
        totals.appeared += !halves[BASE].chief && change_chief(change)->is_countable;
        totals.vanished += !halves[NEWER].chief && change_chief(change)->is_countable;
    }
    return totals;
}

static char *from_to(const double values[SIDES], figure_maker *show)
{
    struct figure growth = figure_of_growth(values[BASE], values[NEWER]);
    return text_format("%s → %s%s%s%s", show(values[BASE]).text, show(values[NEWER]).text,
                       *growth.text ? " (" : "", growth.text, *growth.text ? ")" : "");
}

/* Many changes that are each within noise may together be beyond it. The side that has more of the rest is
 * compared with what it would have without. */
static bool rest_is_noise(const struct diff *diff, const struct totals *totals)
{
    enum side_index more = totals->rest > 0 ? NEWER : BASE;
    const struct side *side = &diff->sides[more];
    struct sampled with = side_sampled(side, totals->ns[more] * side_divisor(side));
    struct sampled without = side_sampled(side, fmax(with.ns - fabs(totals->rest) * side_divisor(side), 0));
    return noise_compare(noise_for(1, diff->noise.allowance), with, 1, without) == 0;
}

static void describe_time(summary *lines, const struct diff *diff, const struct totals *totals)
{
    bool is_noise = rest_is_noise(diff, totals);
    const struct {
        double ns;
        const char *cause;
    } parts[] = {{totals->from_calls, "from calls"},
                 {totals->from_speed, "from speed"},
                 {totals->unsplit, "in code without counts"},
                 {totals->rest, is_noise ? "within noise" : "spread over many functions"}};
    char *text = from_to(totals->ns, units_duration);
    const char *separator = ":";
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i].ns == 0)
            continue;
        text_append(&text, "%s %s %s", separator, figure_of_change(parts[i].ns, units_duration, false).text,
                    parts[i].cause);
        separator = ",";
    }
    summary_add(lines, "CPU time", false, text);
    if (!is_noise)
        summary_add(
            lines, "CPU time", false,
            text_copy(
                "a busier machine also spreads a change so; record both again before you trust that part"));
}

static struct figure show_count(double count)
{
    return count < 9e18 ? units_count(llround(count)) : units_amount(count);
}

/* What was not measured on both sides is not said to be unchanged. */
static void describe_functions(summary *lines, const struct totals *totals, bool has_calls, bool has_time)
{
    const int64_t *counts = totals->by_importance;
    struct figure in_time = units_count(counts[CHANGED_TIME]), in_calls = units_count(counts[CHANGED_CALLS]);
    if (!has_calls && !has_time) {
        warn(lines, text_copy("the sessions have neither calls nor times in common"));
        return;
    }
    AUTO_FREE char *changed =
        !has_time    ? text_format("%s changed in calls", in_calls.text)
        : !has_calls ? text_format("%s changed in time", in_time.text)
                     : text_format("%s changed in time, %s only in calls", in_time.text, in_calls.text);
    summary_add(lines, "Functions", false,
                text_format("%s, and %s slightly or not at all; %s new, %s gone", changed,
                            units_count(counts[CHANGED_SLIGHTLY] + counts[UNCHANGED]).text,
                            units_count(totals->appeared).text, units_count(totals->vanished).text));
}

static void describe_blocked(summary *lines, const struct diff *diff)
{
    double ns[SIDES] = {0};
    VEC_EACH (wait, &diff->waits)
        for (int side = 0; side < SIDES; side++)
            ns[side] += wait->ns[side];
    char *text = from_to(ns, units_duration);
    text_append(&text, ", over all threads");
    summary_add(lines, "Blocked", false, text);
}

static void describe_totals(summary *lines, const struct diff *diff)
{
    const struct side *base = &diff->sides[BASE], *newer = &diff->sides[NEWER];
    struct totals totals = totals_of(diff);
    if (newer->per.name) {
        AUTO_FREE char *name = shorten_name(newer->per.name, WIDEST_NAME);
        summary_add(lines, "Per", false,
                    text_format("call of %s (%s → %s call%s)", name, units_count(base->per.calls).text,
                                units_count(newer->per.calls).text, plural(newer->per.calls)));
    }
    bool has_calls = base->profile.session.counted && newer->profile.session.counted;
    bool has_time = base->profile.time_event && newer->profile.time_event;
    if (has_calls)
        summary_add(lines, "Calls", false,
                    from_to(totals.calls, newer->per.name ? units_amount : show_count));
    if (has_time)
        describe_time(lines, diff, &totals);
    if (diff_has_waits(diff))
        describe_blocked(lines, diff);
    describe_functions(lines, &totals, has_calls, has_time);
}

static void describe_renamed(summary *lines, const struct diff *diff)
{
    size_t count = 0;
    VEC_EACH (module, &diff->sides[BASE].modules)
        if (strcmp(module->name, module->common_name) != 0 && count++ < MOST_RENAMED)
            summary_add(lines, "Matched", false,
                        text_format("%s with %s", module->name, module->common_name));
    if (count > MOST_RENAMED)
        summary_add(lines, "Matched", false,
                    text_format("%zu more module%s under another name", count - MOST_RENAMED,
                                plural((int64_t)(count - MOST_RENAMED))));
}

static void check_side(summary *lines, const struct profile *profile, const char *name)
{
    const struct profile_session *session = &profile->session;
    if (strcmp(session->status, "complete") != 0)
        warn(lines,
             text_format("%s %s, so its figures may be too low", name,
                         strcmp(session->status, "recording") ? "was cut short" : "is still recording"));
    if (profile->time_event &&
        (double)session->lost_samples > MANY_LOST * (double)profile->time_event->samples)
        warn(lines, text_format("%s lost %s sample%s, so its times are too low", name,
                                units_count(session->lost_samples).text, plural(session->lost_samples)));
    VEC_EACH (note, &profile->notes)
        if (note->is_warning)
            warn(lines, text_format("in %s, %s", name, note->text));
}

static const char *or_none(const char *text)
{
    return text ? text : "none";
}

/* How a session was recorded, in the words that a warning uses. */
struct manner {
    struct {
        const char *what, *value, *effect;
    } traits[12];
};

static struct manner manner_of(const struct profile *profile)
{
    const struct profile_session *session = &profile->session;
    const struct profile_event *event = profile->time_event;
    const char *counting = session->counted ? "all calls" : session->is_first_hit ? "first hits" : "none";
    return (struct manner){{
        {"the kind", session->is_stat ? "stat" : "record", "only event totals compare"},
        {"the scope", session->system_wide ? "-a" : "one program", "they cover different work"},
        {"the start", session->attached ? "attached" : "launched", "they cover different work"},
        {"the counting", counting, "calls do not compare, and counting takes time"},
        {"the selection", or_none(session->selection), "some counts are known on one side only"},
        {"-g", session->has_edges ? "on" : "off",
         "edges do not compare, and counting them slows short functions"},
        {"the time event", event ? event->name : "none", "times may not compare"},
        {"the sampler",
         !event                   ? NULL
         : session->timer_sampled ? "ptrace"
                                  : "perf",
         "times may not compare"},
        {"the sampler of waits",
         !session->has_off_cpu       ? NULL
         : session->off_cpu_by_timer ? "timer"
                                     : "perf",
         "blocked times may not compare"},
        {"--filter", or_none(session->filter), "some times are known on one side only"},
        {"--filter-data", or_none(session->data_filter), "some times are known on one side only"},
        {"the host", session->host, "times may not compare"},
    }};
}

static void check_manners(summary *lines, const struct diff *diff)
{
    struct manner base = manner_of(&diff->sides[BASE].profile),
                  newer = manner_of(&diff->sides[NEWER].profile);
    for (size_t i = 0; i < COUNT_OF(base.traits); i++) {
        const char *before = base.traits[i].value, *after = newer.traits[i].value;
        if (!before || !after || strcmp(before, after) == 0)
            continue;
        AUTO_FREE char *short_before = shorten_end(before, WIDEST_NAME);
        AUTO_FREE char *short_after = shorten_end(after, WIDEST_NAME);
        warn(lines, text_format("%s differs (%s → %s): %s", base.traits[i].what, short_before, short_after,
                                base.traits[i].effect));
        if (i == 0)
            return;
    }
}

static double kernel_share(const struct side *side)
{
    double ns = 0;
    VEC_EACH (function, &side->profile.functions)
        ns += strcmp(function->module, "[kernel]") == 0 ? function->time.amount : 0;
    return ns / side->profile.self_ns;
}

static const char *arguments_of(const char *command)
{
    const char *end = *command == '\'' ? strchrnul(command + 1, '\'') : command;
    return strchrnul(end, ' ');
}

/* It ended as planned while the program ran on. */
static bool is_window(const struct profile_session *session)
{
    return isnan(session->exit_code) && strcmp(session->status, "complete") == 0;
}

static void check_work(summary *lines, const struct diff *diff)
{
    const struct side *sides = diff->sides;
    const struct profile_session *base = &sides[BASE].profile.session, *newer = &sides[NEWER].profile.session;
    if (base->id == newer->id && strcmp(sides[BASE].path, sides[NEWER].path) == 0)
        warn(lines, text_copy("both are the same session"));
    if (strcmp(arguments_of(base->command), arguments_of(newer->command)) != 0 && !sides[BASE].per.name)
        summary_add(lines, "Note", false,
                    text_copy("the commands have different arguments, so the work may differ"));
    if (fabs(base->exit_code - newer->exit_code) > 0)
        warn(lines, text_format("the exit status differs (%.0f → %.0f): one run may have ended early",
                                base->exit_code, newer->exit_code));
    double ratio = (double)newer->duration_ns / (double)base->duration_ns;
    if ((is_window(base) || is_window(newer)) && fabs(ratio - 1) > 0.1 && !sides[BASE].per.name)
        warn(lines,
             text_copy("they are windows of different lengths on a running program; compare them --per a "
                       "function that is called once for each unit of work"));
    for (int side = 0; side < SIDES; side++)
        if (kernel_share(&sides[side]) == 0 && sides[side].profile.self_ns > 1e8 &&
            kernel_share(&sides[!side]) > 0.2)
            warn(lines, text_format("%s has no samples in the kernel; it may have lacked the privilege",
                                    side_names[side]));
}

summary diff_header(const struct diff *diff)
{
    summary lines = {0};
    describe_side(&lines, "Base", &diff->sides[BASE]);
    describe_side(&lines, "New", &diff->sides[NEWER]);
    if (!diff_is_of_counters(diff)) {
        describe_renamed(&lines, diff);
        describe_totals(&lines, diff);
    }
    check_work(&lines, diff);
    for (int side = 0; side < SIDES; side++)
        check_side(&lines, &diff->sides[side].profile, side_names[side]);
    check_manners(&lines, diff);
    return lines;
}
