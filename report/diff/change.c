/* What one function's figures say: how its change in time splits into calls and speed, and what is noise. */
#include "report/diff/diff.h"
#include "report/table/sheet.h"

#include <math.h>

#define SLIGHT 0.01
/* The kernel tells its own time from a program's by where its ticks fall. */
#define LONGEST_TICK_NS 1e7

struct sampled diff_time(const struct diff *diff, const struct change *change, enum side_index side)
{
    struct sampled time = side_sampled(&diff->sides[side], change->halves[side].self_ns);
    if (change_chief(change)->is_unseen)
        time.ns_per_sample = LONGEST_TICK_NS;
    return time;
}

static double divided(const struct diff *diff, enum side_index side, double value)
{
    return value / side_divisor(&diff->sides[side]);
}

double diff_calls(const struct diff *diff, struct count base, struct count newer)
{
    return known_if(base.is_exact && newer.is_exact,
                    divided(diff, NEWER, (double)newer.calls) - divided(diff, BASE, (double)base.calls));
}

bool diff_calls_are_small(const struct diff *diff, struct count base, struct count newer)
{
    return (uint64_t)base.calls < diff->options->min_calls &&
           (uint64_t)newer.calls < diff->options->min_calls;
}

/* A lower bound above an exact count is a sure change too. */
int diff_calls_trend(const struct diff *diff, struct count base, struct count newer)
{
    double before = divided(diff, BASE, (double)base.calls),
           after = divided(diff, NEWER, (double)newer.calls);
    if (base.is_exact && after > before && after - before >= SLIGHT * before)
        return 1;
    return newer.is_exact && after < before && before - after >= SLIGHT * before ? -1 : 0;
}

/* The calls that only one side has are priced at that side's time per call, so they never cost more than it
 * spent. Where the two prices do not differ beyond noise, all the samples together give a surer one. */
static void split_time(const struct diff *diff, struct change *change)
{
    struct sampled base = diff_time(diff, change, BASE), newer = diff_time(diff, change, NEWER);
    struct count before = change->halves[BASE].count, after = change->halves[NEWER].count;
    double calls[] = {(double)before.calls, (double)after.calls}, more = diff_calls(diff, before, after);
    change->ns_from_calls = change->ns_from_speed = NAN;
    if (isnan(more + change->ns) || (!before.calls && !after.calls))
        return;
    if (!before.calls || !after.calls) {
        /* Time without a call is that of one that was in progress, and has no price. */
        change->ns_from_calls = known_if((before.calls ? newer : base).ns <= 0, change->ns);
    } else {
        change->speed_trend = noise_compare(diff->noise, newer, calls[NEWER] / calls[BASE], base);
        double own_price = more > 0 ? newer.ns / calls[NEWER] : base.ns / calls[BASE];
        change->ns_from_calls =
            more * (change->speed_trend ? own_price : (base.ns + newer.ns) / (calls[BASE] + calls[NEWER]));
    }
    change->ns_from_speed = change->ns - change->ns_from_calls;
}

static bool is_on_one_side(const struct change *change)
{
    return change_chief(change)->is_countable && !(change->halves[BASE].chief && change->halves[NEWER].chief);
}

static enum importance importance_of(const struct diff *diff, const struct change *change)
{
    const struct half *base = &change->halves[BASE], *newer = &change->halves[NEWER];
    if (!base->members && !newer->members)
        return IDLE;
    if (change->time_trend || change->speed_trend)
        return CHANGED_TIME;
    if (change->calls_trend || is_on_one_side(change))
        return CHANGED_CALLS;
    return fabs(diff_calls(diff, base->count, newer->count)) > 0 ? CHANGED_SLIGHTLY : UNCHANGED;
}

void change_judge(const struct diff *diff, struct change *change)
{
    struct sampled base = diff_time(diff, change, BASE), newer = diff_time(diff, change, NEWER);
    struct count before = change->halves[BASE].count, after = change->halves[NEWER].count;
    change->ns = divided(diff, NEWER, newer.ns) - divided(diff, BASE, base.ns);
    change->ns_error =
        hypot(divided(diff, BASE, sampled_error(base)), divided(diff, NEWER, sampled_error(newer)));
    change->time_trend =
        noise_compare(diff->noise, newer, divided(diff, BASE, side_divisor(&diff->sides[NEWER])), base);
    split_time(diff, change);
    if (change->time_trend || change->speed_trend || !diff_calls_are_small(diff, before, after))
        change->calls_trend = diff_calls_trend(diff, before, after);
    change->importance = importance_of(diff, change);
}

static const char *by_trend(int trend, const char *up, const char *down)
{
    return trend > 0 ? up : trend < 0 ? down : NULL;
}

char *change_verdict(const struct change *change)
{
    const char *calls = by_trend(change->calls_trend, "more calls", "fewer calls");
    const char *speed = by_trend(change->speed_trend, "slower", "faster");
    const char *time = by_trend(change->time_trend, "more time", "less time");
    if (is_on_one_side(change))
        return text_copy(change->halves[BASE].chief ? "gone" : "new");
    if (calls && speed)
        return text_format("%s, %s", calls, speed);
    if (calls || speed || time)
        return text_copy(calls ? calls : speed ? speed : time);
    const struct count *base = &change->halves[BASE].count, *newer = &change->halves[NEWER].count;
    if (fabs(change->ns) > 0)
        return text_copy("noise");
    if (!base->is_exact || !newer->is_exact)
        return text_copy("unknown");
    return text_copy(change->importance == UNCHANGED || base->calls == newer->calls ? "same" : "slight");
}
