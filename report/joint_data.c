/* The joint table for programs. Columns that the `profile` view also has keep its names. */
#include "report/joint.h"

#include <math.h>

/* One walk over a row serves twice, so that names and cells cannot fall out of step. */
struct walk {
    struct table *table;
    bool naming;
};

static void put_text(struct walk walk, const char *name, const char *text)
{
    if (walk.naming)
        table_add_column(walk.table, name, COLUMN_PLAIN);
    else
        table_add_text(walk.table, text);
}

static void put_int(struct walk walk, const char *name, bool known, int64_t value)
{
    if (walk.naming || !known)
        put_text(walk, name, NULL);
    else
        table_add_int(walk.table, value);
}

static void put_real(struct walk walk, const char *name, double value)
{
    if (walk.naming || !isfinite(value))
        put_text(walk, name, NULL);
    else
        table_add_real(walk.table, value);
}

static void put_whole(struct walk walk, const char *name, double value)
{
    bool known = fabs(value) < 9e18;
    put_int(walk, name, known, known ? (int64_t)value : 0);
}

static double known_if(bool known, double value)
{
    return known ? value : (double)NAN;
}

static void put_per_call(struct walk walk, const char *name, const struct profile_function *function,
                         struct measure measure, double per_sample)
{
    double calls = known_if(!function->why_uncounted && !function->filtered, (double)function->calls);
    AUTO_FREE char *value = text_format("%s_per_call", name);
    AUTO_FREE char *error = text_format("%s_per_call_error", name);
    AUTO_FREE char *below = text_format("%s_per_call_below", name);
    put_real(walk, value, known_if(measure.samples > 0, measure.amount / calls));
    put_real(walk, error, measure_error(measure) * measure.amount / calls);
    put_real(walk, below, known_if(measure.samples == 0, measure_bound(per_sample) / calls));
}

static void put_measure(struct walk walk, const struct joint *joint, const char *name,
                        const struct profile_function *function, struct measure measure, double per_sample)
{
    double amount = known_if(joint->profile->time_event && !function->filtered, measure.amount);
    put_whole(walk, name, amount);
    AUTO_FREE char *per = text_format("%s_per", name);
    if (joint->per->name)
        put_real(walk, per, amount / (double)joint->per->calls);
    put_per_call(walk, name, function, measure, per_sample);
}

static void put_row(struct walk walk, const struct joint *joint, const struct profile_function *function)
{
    const struct profile *profile = joint->profile;
    bool counted = !function->why_uncounted;
    bool sampled = profile->time_event && (!function->filtered || function->time.samples > 0);
    put_text(walk, "function", function->name);
    put_text(walk, "module", function->module);
    put_int(walk, "calls", counted, function->calls);
    if (joint->per->name)
        put_real(walk, "calls_per", known_if(counted, (double)function->calls / (double)joint->per->calls));
    put_int(walk, "samples", sampled, function->time.samples);
    put_real(walk, "share", known_if(sampled, function->time.amount / profile->self_ns));
    put_measure(walk, joint, "self_ns", function, function->time, profile_ns_per_sample(profile));
    VEC_EACH (event, &profile->events)
        if (profile_event_is_extra(event))
            put_measure(walk, joint, event->name, function,
                        walk.naming ? (struct measure){0} : function->events[event - profile->events.items],
                        event->per_sample);
    put_whole(walk, "overhead_ns", function->overhead_ns);
    put_int(walk, "calls_at_least", true, function->calls);
    put_text(walk, "why_uncounted", function->why_uncounted);
    put_int(walk, "also_inlined", true, function->also_inlined);
    put_text(walk, "file", function->file);
    put_int(walk, "line", function->line > 0, function->line);
    put_int(walk, "function_id", true, function->id);
}

void joint_print_data(const struct joint *joint, enum table_format format, FILE *out)
{
    struct table *table = table_begin(format, out);
    put_row((struct walk){table, true}, joint, &(struct profile_function){0});
    for (size_t i = 0; i < joint->rows; i++)
        put_row((struct walk){table, false}, joint, &joint->profile->functions.items[i]);
    table_end(table);
}
