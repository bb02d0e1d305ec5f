/* The joint table for programs. Columns that the `profile` view also has keep its names. */
#include "report/joint/joint.h"
#include "report/table/sheet.h"

struct row {
    struct sheet sheet;
    const struct joint *joint;
    const struct profile_function *function;
};

static void put_text(struct row row, const char *key, const char *text)
{
    sheet_text(row.sheet, DATA_FIELD(key), COLUMN_PLAIN, text);
}

static void put_int(struct row row, const char *key, bool known, int64_t value)
{
    sheet_int(row.sheet, DATA_FIELD(key), COLUMN_PLAIN, known, value);
}

static void put_real(struct row row, const char *name, const char *suffix, double value)
{
    AUTO_FREE char *key = text_format("%s%s", name, suffix);
    sheet_real(row.sheet, DATA_FIELD(key), NULL, value);
}

static void put_measure(struct row row, const char *name, struct measure measure, bool known,
                        double per_sample)
{
    double amount = known_if(known, measure.amount);
    double calls = known_if(known && !row.function->why_uncounted, (double)row.function->calls);
    sheet_whole(row.sheet, DATA_FIELD(name), NULL, amount);
    if (row.joint->per->name)
        put_real(row, name, "_per", amount / (double)row.joint->per->calls);
    put_real(row, name, "_per_call", known_if(measure.samples > 0, amount / calls));
    put_real(row, name, "_per_call_error", measure_error(measure) * amount / calls);
    put_real(row, name, "_per_call_below", known_if(measure.samples == 0, measure_bound(per_sample) / calls));
}

static void put_events(struct row row)
{
    const struct profile *profile = row.joint->profile;
    const struct profile_function *function = row.function;
    VEC_EACH (event, &profile->events)
        if (profile_event_is_extra(event))
            put_measure(row, event->name,
                        row.sheet.naming ? (struct measure){0}
                                         : function->events[event - profile->events.items],
                        !function->filtered && !event->is_data_filtered, event->per_sample);
    VEC_EACH (ratio, &profile->ratios) {
        double value = row.sheet.naming ? 0 : profile_ratio_of(profile, ratio, function);
        put_real(row, ratio->ratio->key, "", value);
        put_real(row, ratio->ratio->key, "_error",
                 row.sheet.naming ? 0 : value * profile_ratio_error(ratio, function));
    }
}

static void put_row(struct row row)
{
    const struct profile *profile = row.joint->profile;
    const struct profile_function *function = row.function;
    bool counted = !function->why_uncounted;
    bool sampled = profile->time_event && (!function->filtered || function->time.samples > 0);
    bool has_total = profile->time_event && profile->session.stacks &&
                     !profile_event_is_filtered(profile, profile->time_event);
    put_text(row, "function", function->name);
    put_text(row, "module", function->module);
    put_int(row, "calls", counted, function->calls);
    if (row.joint->per->name)
        put_real(row, "calls", "_per",
                 known_if(counted, (double)function->calls / (double)row.joint->per->calls));
    put_int(row, "samples", sampled, function->time.samples);
    put_real(row, "share", "", known_if(sampled, function->time.amount / profile->self_ns));
    put_measure(row, "self_ns", function->time, profile->time_event && !function->filtered,
                profile_ns_per_sample(profile));
    put_measure(row, "total_ns", function->total, has_total, profile_ns_per_sample(profile));
    put_events(row);
    sheet_whole(row.sheet, DATA_FIELD("overhead_ns"), NULL, function->overhead_ns);
    sheet_whole(row.sheet, DATA_FIELD("first_hit_ns"), NULL, function->first_hit_ns);
    put_int(row, "calls_at_least", true, function->calls);
    put_text(row, "why_uncounted", function->why_uncounted);
    put_int(row, "also_inlined", true, function->also_inlined);
    put_text(row, "file", function->file);
    put_int(row, "line", function->line > 0, function->line);
    put_int(row, "function_id", true, function->id);
    if (profile->session.parts)
        spread_put_data(row.joint->spread, function->id, row.sheet);
}

void joint_print_data(const struct joint *joint, enum table_format format, FILE *out)
{
    struct sheet sheet = sheet_begin(format, out);
    put_row((struct row){sheet, joint, &(struct profile_function){0}});
    sheet.naming = false;
    for (size_t i = 0; i < joint->rows; i++)
        put_row((struct row){sheet, joint, &joint->profile->functions.items[i]});
    table_end(sheet.table);
}
