#include "report/diff/gate.h"

#include "report/diff/figures.h"
#include "report/text/shorten.h"
#include "report/text/suggestion.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>

#define MOST_LISTED 10
#define WIDEST_NAME 100

static bool take(const char **at, const char *word)
{
    *at += strspn(*at, " ");
    if (strncmp(*at, word, strlen(word)) != 0)
        return false;
    *at += strlen(word);
    *at += strspn(*at, " ");
    return true;
}

struct error *gate_parse(const char *text, struct gate *gate)
{
    const char *at = text;
    *gate = (struct gate){.text = text, .is_on_time = take(&at, "time")};
    bool has_subject = gate->is_on_time || take(&at, "calls");
    if (has_subject && !*at)
        return error_coded(EINVAL,
                           "--fail-on '%s' lacks a limit; quote it, as in 'calls>5%%', or the shell takes "
                           "the > for itself",
                           text);
    if (has_subject && take(&at, ">") && (isdigit((unsigned char)*at) || *at == '.')) {
        char *end = NULL;
        gate->limit = strtod(at, &end);
        at = end;
        gate->is_relative = take(&at, "%");
        if (!*at && isfinite(gate->limit) && (gate->is_relative || !gate->is_on_time))
            return NULL;
    }
    AUTO_FREE char *subject = text_format("%.*s", (int)strcspn(text, "> "), text);
    AUTO_FREE char *aside = suggestion_among("calls or time", subject);
    return error_coded(EINVAL,
                       "--fail-on takes 'calls>PERCENT%%', 'calls>NUMBER' or 'time>PERCENT%%', not '%s'%s",
                       text, aside);
}

/* Without a division, so that 1,000 to 1,050 is exactly 5%. */
static bool calls_exceed(const struct gate *gate, const struct diff *diff, int64_t base, int64_t newer)
{
    long double base_divisor = (long double)side_divisor(&diff->sides[BASE]);
    long double new_divisor = (long double)side_divisor(&diff->sides[NEWER]);
    long double before = (long double)base * new_divisor, growth = (long double)newer * base_divisor - before;
    long double limit = roundl((long double)gate->limit * 1e6L);
    return gate->is_relative ? growth * 1e8L > limit * before
                             : growth * 1e6L > limit * base_divisor * new_divisor;
}

static bool have_one_selection(const struct diff *diff)
{
    const char *base = diff->sides[BASE].profile.session.selection;
    const char *newer = diff->sides[NEWER].profile.session.selection;
    return base && newer && strcmp(base, newer) == 0;
}

/* A count that is not exact is a lower bound, which can prove the base high enough or the new one too high.
 */
static enum gate_result judge_calls(const struct gate *gate, const struct diff *diff,
                                    const struct change *change)
{
    struct count base = change->halves[BASE].count, newer = change->halves[NEWER].count;
    if (!change_chief(change)->is_countable)
        return GATE_NOT_ASKED;
    bool exceeds = (uint64_t)newer.calls >= diff->options->min_calls &&
                   calls_exceed(gate, diff, base.calls, newer.calls);
    if (base.is_exact && (newer.is_exact || exceeds))
        return exceeds ? GATE_FAILED : GATE_PASSED;
    if (newer.is_exact)
        return exceeds ? GATE_UNKNOWN : GATE_PASSED;
    bool is_new_and_left_out = !change->halves[BASE].chief && !newer.calls && have_one_selection(diff);
    return base.is_exact && !is_new_and_left_out ? GATE_UNKNOWN : GATE_UNWATCHED;
}

static enum gate_result judge_time(const struct gate *gate, const struct diff *diff,
                                   const struct change *change)
{
    struct sampled base = diff_time(diff, change, BASE), newer = diff_time(diff, change, NEWER);
    if (isnan(base.ns) || isnan(newer.ns))
        return isnan(base.ns) && isnan(newer.ns) ? GATE_UNWATCHED : GATE_UNKNOWN;
    double factor = (1 + fmax(gate->limit / 100, diff->noise.allowance)) * side_divisor(&diff->sides[NEWER]) /
                    side_divisor(&diff->sides[BASE]);
    return noise_exceeds(diff->noise, newer, factor, base) ? GATE_FAILED : GATE_PASSED;
}

/* Why the session cannot be judged, or NULL. */
static const char *obstacle_in(const struct gate *gate, const struct profile *profile)
{
    if (strcmp(profile->session.status, "complete") != 0)
        return strcmp(profile->session.status, "recording") ? "was cut short" : "is still recording";
    if (gate->is_on_time)
        return profile->time_event ? NULL : "has no samples";
    return !profile->session.counted ? "has no call counts" : profile->calls ? NULL : "counted no call";
}

struct offender {
    const struct change *change;
    enum gate_result result;
    double growth;
};

typedef VEC(struct offender) offender_vec;

static int compare_offenders(const void *first, const void *second)
{
    const struct offender *a = first, *b = second;
    if (a->result != b->result)
        return COMPARE(b->result, a->result);
    return a->growth != b->growth ? COMPARE(b->growth, a->growth) : COMPARE(a->change, b->change);
}

static struct offender offender_of(const struct gate *gate, const struct change *change,
                                   enum gate_result result)
{
    double base = (double)change->halves[BASE].count.calls, newer = (double)change->halves[NEWER].count.calls;
    double growth = gate->is_on_time        ? fmax(change->ns, 0)
                    : result == GATE_FAILED ? newer - base
                                            : newer + base;
    return (struct offender){change, result, growth};
}

static char *describe_figures(const struct gate *gate, const struct diff *diff, const struct change *change)
{
    struct figure shown[SIDES];
    double values[SIDES];
    const char *why = NULL;
    for (int side = 0; side < SIDES; side++) {
        const struct half *half = &change->halves[side];
        values[side] =
            (gate->is_on_time ? half->self_ns : known_if(half->count.is_exact, (double)half->count.calls)) /
            side_divisor(&diff->sides[side]);
        shown[side] = gate->is_on_time ? units_duration(values[side])
                                       : figure_of_count(&diff->sides[side], half->count);
        if (isnan(values[side]) && (gate->is_on_time || !half->count.calls))
            shown[side] = (struct figure){"unknown"};
        if (isnan(values[side]))
            why = gate->is_on_time ? "filtered" : half->why_uncounted;
    }
    struct figure growth = figure_of_growth(values[BASE], values[NEWER]);
    const char *unit = gate->is_on_time ? "" : strcmp(shown[NEWER].text, "1") == 0 ? " call" : " calls";
    return text_format("%s → %s%s (%s)", shown[BASE].text, shown[NEWER].text, unit,
                       why                          ? why
                       : *growth.text               ? growth.text
                       : change->halves[BASE].chief ? "from none"
                                                    : "new");
}

/* Those that neither side watched are listed only if they were seen to be called. */
static void list_offenders(const struct gate *gate, const struct diff *diff, const offender_vec *offenders,
                           struct gate_verdict *verdict)
{
    static const char *const words[] = {
        [GATE_UNWATCHED] = "not judged", [GATE_UNKNOWN] = "cannot tell", [GATE_FAILED] = "over the limit"};
    size_t listed = 0;
    VEC_EACH (offender, offenders) {
        if ((offender->result == GATE_UNWATCHED && !(offender->growth > 0)) || listed++ >= MOST_LISTED)
            continue;
        AUTO_FREE char *name = shorten_name(offender->change->name, WIDEST_NAME);
        AUTO_FREE char *figures = describe_figures(gate, diff, offender->change);
        VEC_PUSH(&verdict->lines, text_format("%s: %s in %s: %s", words[offender->result], name,
                                              offender->change->module, figures));
    }
    if (listed > MOST_LISTED)
        VEC_PUSH(&verdict->lines, text_format("and %zu more", listed - MOST_LISTED));
}

static char *describe_outcome(const struct gate *gate, const struct diff *diff, const size_t *counts,
                              bool has_failed)
{
    size_t unknown = counts[GATE_UNKNOWN], unwatched = counts[GATE_UNWATCHED];
    AUTO_FREE char *one = unknown ? text_format(", and %zu unknown on one side", unknown) : text_copy("");
    AUTO_FREE char *both = unwatched ? text_format("; %zu not judged, as neither side has %s figure",
                                                   unwatched, unwatched == 1 ? "its" : "their")
                                     : text_copy("");
    AUTO_FREE char *ignored =
        gate->is_on_time
            ? text_copy("noise is ignored (--noise)")
            : text_format("counts below %" PRIu64 " are ignored (--min-calls)", diff->options->min_calls);
    size_t judged = counts[GATE_FAILED] + counts[GATE_PASSED];
    return text_format("%s '%s': %zu of %zu function%s over the limit%s%s; %s",
                       has_failed ? "FAILED" : "passed", gate->text, counts[GATE_FAILED], judged,
                       plural((int64_t)judged), one, both, ignored);
}

static bool refuse(const struct gate *gate, const struct diff *diff, struct gate_verdict *verdict)
{
    for (int side = 0; side < SIDES; side++) {
        const char *obstacle = obstacle_in(gate, &diff->sides[side].profile);
        if (!obstacle)
            continue;
        VEC_PUSH(&verdict->lines, text_format("FAILED '%s': it cannot be judged, as the %s session %s",
                                              gate->text, side == BASE ? "base" : "new", obstacle));
        return verdict->has_failed = true;
    }
    return false;
}

void gate_apply(const struct gate *gate, struct diff *diff, struct gate_verdict *verdict)
{
    if (refuse(gate, diff, verdict))
        return;
    size_t counts[GATE_FAILED + 1] = {0};
    AUTO_VEC offender_vec offenders = {0};
    VEC_EACH (change, &diff->changes) {
        if (!change->is_picked)
            continue;
        enum gate_result result = (gate->is_on_time ? judge_time : judge_calls)(gate, diff, change);
        counts[result] += result != GATE_PASSED || change->importance != IDLE;
        if (result > change->gate)
            change->gate = result;
        if (result > GATE_PASSED)
            VEC_PUSH(&offenders, offender_of(gate, change, result));
    }
    VEC_SORT(&offenders, compare_offenders);
    list_offenders(gate, diff, &offenders, verdict);
    bool has_failed = counts[GATE_FAILED] || counts[GATE_UNKNOWN] || !counts[GATE_PASSED];
    VEC_PUSH(&verdict->lines,
             has_failed && !counts[GATE_FAILED] && !counts[GATE_UNKNOWN]
                 ? text_format("FAILED '%s': no function that ran is left to judge", gate->text)
                 : describe_outcome(gate, diff, counts, has_failed));
    verdict->has_failed |= has_failed;
}

void gate_verdict_free(struct gate_verdict *verdict)
{
    VEC_EACH (line, &verdict->lines)
        free(*line);
    VEC_FREE(&verdict->lines);
}
