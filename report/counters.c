#include "report/counters.h"

#include "report/ratios.h"
#include "report/selector.h"
#include "report/summary.h"
#include "report/table/sheet.h"
#include "report/text/text.h"

#include <inttypes.h>
#include <math.h>

#define ELAPSED "duration_time"

struct derived {
    double value; /* or NAN */
    const char *key, *meaning;
    figure_maker *show;
};

struct printer {
    const struct profile *profile;
    double elapsed_ns, cpu_ns; /* or NAN */
    bool any_repeated, any_scaled, any_uncounted;
};

static bool has_unit(const struct profile_counter *counter, const char *unit)
{
    return counter->unit && strcmp(counter->unit, unit) == 0;
}

static bool is_cpu_time(const struct profile_counter *counter)
{
    return event_is(counter->name, "task-clock") || event_is(counter->name, "cpu-clock");
}

static struct printer survey(const struct profile *profile)
{
    struct printer printer = {.profile = profile, .elapsed_ns = NAN, .cpu_ns = NAN};
    VEC_EACH (counter, &profile->counters) {
        printer.any_repeated |= counter->runs > 1;
        printer.any_scaled |= counter_is_scaled(counter);
        printer.any_uncounted |= isnan(counter->value) != 0;
        if (strcmp(counter->name, ELAPSED) == 0)
            printer.elapsed_ns = counter->value;
        if (is_cpu_time(counter) && isnan(printer.cpu_ns))
            printer.cpu_ns = counter->value;
    }
    if (isnan(printer.elapsed_ns) && !printer.any_repeated)
        printer.elapsed_ns = (double)profile->session.duration_ns;
    return printer;
}

static double per_second(const struct printer *printer, const struct profile_counter *counter)
{
    return known_if(!counter->unit && !is_cpu_time(counter), 1e9 * counter->value / printer->elapsed_ns);
}

static struct derived derive(const struct printer *printer, const struct profile_counter *counter)
{
    VEC_EACH (other, &printer->profile->counters) {
        const struct ratio *ratio = ratio_of(counter->name, other->name);
        if (ratio && other->value > 0)
            return (struct derived){counter->value / other->value, ratio->key, ratio->meaning, ratio->show};
    }
    if (is_cpu_time(counter))
        return (struct derived){counter->value / printer->elapsed_ns, "cpus_used", "CPUs used", units_ratio};
    if (event_is(counter->name, "cycles"))
        return (struct derived){counter->value / printer->cpu_ns, "ghz", "GHz", units_ratio};
    if (has_unit(counter, "J") || has_unit(counter, "Joules"))
        return (struct derived){1e9 * counter->value / printer->elapsed_ns, "watts", "W", units_ratio};
    return (struct derived){.value = NAN, .show = units_ratio};
}

char *counter_show_value(const struct profile_counter *counter)
{
    if (isnan(counter->value))
        return text_copy("not counted");
    if (has_unit(counter, "ns"))
        return text_copy(units_duration(counter->value).text);
    if (counter->unit)
        return text_format("%s %s", units_ratio(counter->value).text, counter->unit);
    bool is_fraction = counter->runs > 1 && counter->value < 100 && counter->value != floor(counter->value);
    if (is_fraction || !(fabs(counter->value) < 9e18))
        return text_copy(units_amount(counter->value).text);
    return text_copy(units_count(llround(counter->value)).text);
}

static void put_shown(struct sheet sheet, const struct printer *printer,
                      const struct profile_counter *counter)
{
    AUTO_FREE char *value = counter_show_value(counter);
    sheet_text(sheet, TABLE_FIELD("value"), COLUMN_FIGURE, value);
    double spread = counter->deviation == 0 ? 0 : counter->deviation / counter->value;
    AUTO_FREE char *plus_minus = text_format("±%s", units_share(spread).text);
    if (printer->any_repeated)
        sheet_text(sheet, TABLE_FIELD("spread"), COLUMN_FIGURE, isfinite(spread) ? plus_minus : "");
    sheet_text(sheet, TABLE_FIELD("event"), COLUMN_PLAIN, counter->name);
    if (printer->any_scaled)
        sheet_text(sheet, TABLE_FIELD("scaled from"), COLUMN_FIGURE,
                   counter_is_scaled(counter) ? units_share(counter_running_share(counter)).text : "");
    double rate = per_second(printer, counter);
    sheet_text(sheet, OPTIONAL_FIELD("per second", NULL), COLUMN_FIGURE,
               isfinite(rate) ? units_amount(rate).text : "");
    struct derived derived = derive(printer, counter);
    AUTO_FREE char *remark = isfinite(derived.value)
                                 ? text_format("%s %s", derived.show(derived.value).text, derived.meaning)
                                 : text_copy("");
    sheet_text(sheet, TABLE_FIELD("derived"), COLUMN_PLAIN, remark);
}

static void put_data(struct sheet sheet, const struct printer *printer, const struct profile_counter *counter)
{
    struct derived derived = derive(printer, counter);
    sheet_text(sheet, DATA_FIELD("event"), COLUMN_PLAIN, counter->name);
    (counter->value == floor(counter->value) ? sheet_whole : sheet_real)(sheet, DATA_FIELD("value"), NULL,
                                                                         counter->value);
    sheet_text(sheet, DATA_FIELD("unit"), COLUMN_PLAIN, counter->unit);
    sheet_int(sheet, DATA_FIELD("raw_value"), COLUMN_PLAIN, !isnan(counter->value), counter->raw_value);
    sheet_int(sheet, DATA_FIELD("enabled_ns"), COLUMN_PLAIN, true, counter->enabled_ns);
    sheet_int(sheet, DATA_FIELD("running_ns"), COLUMN_PLAIN, true, counter->running_ns);
    sheet_int(sheet, DATA_FIELD("scaled"), COLUMN_PLAIN, true, counter_is_scaled(counter));
    sheet_int(sheet, DATA_FIELD("runs"), COLUMN_PLAIN, true, counter->runs);
    sheet_real(sheet, DATA_FIELD("deviation"), NULL, counter->deviation);
    sheet_real(sheet, DATA_FIELD("per_second"), NULL, per_second(printer, counter));
    sheet_text(sheet, DATA_FIELD("derived"), COLUMN_PLAIN, isfinite(derived.value) ? derived.key : NULL);
    sheet_real(sheet, DATA_FIELD("derived_value"), NULL, derived.value);
}

void counters_print(const struct profile *profile, size_t rows, enum table_format format, FILE *out)
{
    if (format == FORMAT_TABLE && profile->counters.count == 0) {
        text_print_wrapped(out, "", "No event was counted in this session.");
        return;
    }
    struct printer printer = survey(profile);
    struct sheet sheet = sheet_begin(format, out);
    typeof(put_data) *put_row = sheet.for_people ? put_shown : put_data;
    put_row(sheet, &printer, &(struct profile_counter){.name = ""});
    sheet.naming = false;
    size_t count = profile->counters.count, shown = rows_shown(count, rows);
    for (size_t i = 0; i < shown; i++)
        put_row(sheet, &printer, &profile->counters.items[i]);
    table_end(sheet.table);
    if (!sheet.for_people)
        return;
    sheet_print_rest(count - shown, "event", 0, out);
    const struct key_line key[] = {
        {printer.any_repeated, "spread: ", "the standard deviation over the runs, whose mean the value is"},
        {printer.any_scaled, "scaled from: ",
         "events took turns, so the value is an estimate from this share of the time; 'tripline stat "
         "--passes' counts each all the time"},
        {printer.any_uncounted, "not counted: ", "the event never got its turn on a counter"},
    };
    sheet_print_key(key, COUNT_OF(key), out);
}

static struct error *load(const char *path, int64_t session_id, struct profile *profile)
{
    AUTO_STORE struct store *store = NULL;
    AUTO_FREE char *selector = text_format("%" PRId64, session_id);
    TRY(selector_open(path, selector, &store));
    return profile_load(store, profile);
}

struct error *counters_print_session(const char *path, int64_t session_id, enum table_format format,
                                     FILE *out)
{
    AUTO_PROFILE struct profile profile = {0};
    TRY(load(path, session_id, &profile));
    if (format == FORMAT_TABLE) {
        AUTO_SUMMARY summary header = summary_of(&profile, &(struct per_unit){0});
        summary_print(&header, out);
        fputc('\n', out);
    }
    counters_print(&profile, 0, format, out);
    return NULL;
}
