#include "report/joint/joint.h"

#include "report/table/sheet.h"
#include "report/text/text.h"

#include <math.h>

#define UNKNOWN "-"

/* The marks that the rows used, and that the key therefore explains. */
struct marks {
    bool error, below, at_least, unknown, inlined, ratio, uncalled, nameless;
};

struct printer {
    const struct joint *joint;
    struct table *table;
    bool counted, sampled, has_totals, has_first_hits;
    double per; /* what --per divides by, or 1 */
    struct marks marks;
};

static void add_columns(struct printer *printer)
{
    struct table *table = printer->table;
    bool per = printer->joint->per->name;
    if (printer->has_first_hits)
        table_add_column(table, "first hit", COLUMN_FIGURE);
    if (printer->sampled) {
        table_add_spare_column(table, "share", COLUMN_FIGURE);
        table_add_column(table, per ? "self per" : "self", COLUMN_FIGURE);
    }
    if (printer->has_totals)
        table_add_spare_column(table, per ? "total per" : "total", COLUMN_FIGURE);
    if (printer->counted) {
        AUTO_FREE char *name =
            text_format("%s%s", per ? "calls per" : "calls", printer->marks.inlined ? " " : "");
        table_add_column(table, name, COLUMN_FIGURE);
    }
    if (printer->sampled) {
        table_add_column(table, printer->counted ? "self/call" : "samples", COLUMN_FIGURE);
        table_add_column(table, "error", COLUMN_FIGURE);
    }
    if (printer->has_totals && printer->counted)
        table_add_optional_column(table, "total/call", COLUMN_FIGURE);
    VEC_EACH (ratio, &printer->joint->profile->ratios)
        table_add_column(table, ratio->ratio->heading, COLUMN_FIGURE);
    VEC_EACH (event, &printer->joint->profile->events) {
        AUTO_FREE char *name = text_format("%s%s", event->name,
                                           per                ? " per"
                                           : printer->counted ? "/call"
                                                              : "");
        if (profile_event_is_extra(event))
            (event->is_time_base ? table_add_optional_column : table_add_column)(table, name, COLUMN_FIGURE);
    }
    table_add_column(table, "function", COLUMN_NAME);
    table_add_optional_column(table, "module", COLUMN_PLAIN);
}

static void add_marked(struct printer *printer, const char *before, struct figure figure, const char *after)
{
    AUTO_FREE char *text = text_format("%s%s%s", before, figure.text, after);
    table_add_text(printer->table, text);
}

static void add_unknown(struct printer *printer, const char *after)
{
    printer->marks.unknown = true;
    add_marked(printer, "", (struct figure){UNKNOWN}, after);
}

struct scale {
    double divisor;    /* NAN if unknown */
    double per_sample; /* the amount that a sample stands for */
    struct figure (*show)(double);
};

/* A measure is partial if a filter has dropped some of its samples. */
static void add_measure(struct printer *printer, struct measure measure, bool is_partial, struct scale scale)
{
    bool sampled = measure.samples > 0;
    double value = (sampled ? measure.amount : measure_bound(scale.per_sample)) / scale.divisor;
    if (!isfinite(value) || (is_partial && !sampled)) {
        add_unknown(printer, "");
        return;
    }
    printer->marks.below |= !sampled;
    printer->marks.at_least |= is_partial;
    if (sampled)
        add_marked(printer, is_partial ? "≥" : "", scale.show(value), "");
    else
        add_marked(printer, "<", units_roughly(value, scale.show), "");
}

static void add_calls(struct printer *printer, const struct profile_function *function)
{
    const char *after = function->also_inlined ? "*" : printer->marks.inlined ? " " : "";
    if (function->why_uncounted && function->calls <= 0) {
        add_unknown(printer, after);
        return;
    }
    printer->marks.at_least |= function->why_uncounted != NULL;
    printer->marks.uncalled |= function->calls == 0;
    struct figure calls = printer->joint->per->name ? units_amount((double)function->calls / printer->per)
                                                    : units_count(function->calls);
    add_marked(printer, function->why_uncounted ? "≥" : "", calls, after);
}

static void add_events(struct printer *printer, const struct profile_function *function, double calls)
{
    const struct profile *profile = printer->joint->profile;
    VEC_EACH (ratio, &profile->ratios) {
        double value = profile_ratio_of(profile, ratio, function);
        printer->marks.ratio = true;
        table_add_text(printer->table, isfinite(value) ? ratio->ratio->show(value).text : "");
    }
    double divisor = printer->counted && !printer->joint->per->name ? calls : printer->per;
    VEC_EACH (event, &profile->events)
        if (profile_event_is_extra(event))
            add_measure(
                printer, function->events[event - profile->events.items],
                function->filtered || event->is_data_filtered,
                (struct scale){divisor, event->per_sample, event->is_clock ? units_duration : units_amount});
}

static bool is_nameless(const struct profile_function *function)
{
    size_t length = strlen(function->module);
    return strncmp(function->name, function->module, length) == 0 &&
           strncmp(function->name + length, "+0x", 3) == 0;
}

static void add_row(struct printer *printer, const struct profile_function *function)
{
    const struct profile *profile = printer->joint->profile;
    double calls = function->why_uncounted ? (double)NAN : (double)function->calls;
    struct scale time = {printer->per, profile_ns_per_sample(profile), units_duration};
    struct scale time_per_call = {calls, time.per_sample, units_duration};
    bool total_is_partial = printer->has_totals && profile_event_is_filtered(profile, profile->time_event);
    if (printer->has_first_hits && isnan(function->first_hit_ns))
        add_unknown(printer, "");
    else if (printer->has_first_hits)
        table_add_text(printer->table, units_duration(function->first_hit_ns).text);
    if (printer->sampled) {
        bool has_share = function->time.samples > 0 && profile->self_ns > 0;
        table_add_text(printer->table,
                       has_share ? units_share(function->time.amount / profile->self_ns).text : "");
        add_measure(printer, function->time, function->filtered, time);
    }
    if (printer->has_totals)
        add_measure(printer, function->total, total_is_partial, time);
    if (printer->counted)
        add_calls(printer, function);
    if (printer->sampled && printer->counted)
        add_measure(printer, function->time, function->filtered, time_per_call);
    else if (printer->sampled)
        table_add_text(printer->table, units_count(function->time.samples).text);
    if (printer->sampled)
        table_add_text(printer->table, units_error(measure_error(function->time)).text);
    printer->marks.error |= function->time.samples > 0;
    if (printer->has_totals && printer->counted)
        add_measure(printer, function->total, total_is_partial, time_per_call);
    add_events(printer, function, calls);
    printer->marks.nameless |= is_nameless(function) && (function->time.samples > 0 || !printer->sampled);
    table_add_text(printer->table, function->name);
    table_add_text(printer->table, function->module);
}

static void print_rest(const struct joint *joint, FILE *out)
{
    const struct profile *profile = joint->profile;
    size_t left_out = profile->functions.count - joint->rows;
    double ns = 0;
    for (size_t i = joint->rows; i < profile->functions.count; i++)
        ns += profile->functions.items[i].time.amount;
    sheet_print_rest(left_out, "function", ns / profile->self_ns, out);
}

static void print_key(const struct printer *printer, FILE *out)
{
    const struct marks *marks = &printer->marks;
    const struct key_line key[] = {
        {marks->error, "± ", "the sampling error of the self times, at 95% confidence"},
        {marks->below, "< ", "no samples, so below this at 95% confidence"},
        {marks->at_least, "≥ ", "only partly counted or sampled, so at least this"},
        {marks->inlined, "* ", "also inlined: those copies are no calls, and their time is their callers'"},
        {marks->unknown, UNKNOWN " ", "not known"},
        {marks->nameless, "+0x: ",
         "the file has no name for it. Install its debug symbols (on Debian, PACKAGE-dbgsym or -dbg) and "
         "record "
         "again"},
        {marks->uncalled, "0 calls: ", UNCALLED_MEANING},
        {printer->has_first_hits,
         "first hit: ", "its first call, from the start of the recording. --coverage lists what never ran"},
        {printer->joint->hides_libraries, "",
         "Only first hits outside system libraries are listed; -n 0 shows the rest too."},
        {marks->ratio, "", "A ratio of events is shown where both have enough samples in the function."},
    };
    sheet_print_key(key, COUNT_OF(key), out);
}

void joint_print(const struct joint *joint, FILE *out)
{
    const struct profile *profile = joint->profile;
    if (profile->functions.count == 0) {
        text_print_wrapped(out, "", "No function was called or sampled in this session.");
        return;
    }
    struct printer printer = {
        .joint = joint,
        .table = table_begin(FORMAT_TABLE, out),
        .counted = profile->session.counted,
        .sampled = profile->time_event != NULL,
        .has_totals = profile->time_event && profile->session.stacks,
        .has_first_hits = profile->session.is_first_hit || profile->is_by_first_hit,
        .per = joint->per->name ? (double)joint->per->calls : 1,
    };
    for (size_t i = 0; printer.counted && i < joint->rows; i++)
        printer.marks.inlined |= profile->functions.items[i].also_inlined;
    add_columns(&printer);
    for (size_t i = 0; i < joint->rows; i++)
        add_row(&printer, &profile->functions.items[i]);
    table_end(printer.table);
    print_rest(joint, out);
    print_key(&printer, out);
    if (profile->session.parts)
        spread_print(joint->spread, profile, joint->rows, out);
}
