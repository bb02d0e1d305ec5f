#include "report/details/durations.h"
#include "report/text/shorten.h"
#include "report/text/text.h"

#include <math.h>

#define WIDEST_NAME 60
#define LONGEST_BAR 18
#define HISTOGRAMS_UNASKED 3

static struct figure at_least(double ns)
{
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "≥%.40s", units_duration(ns).text);
    return figure;
}

static void put_timing(struct sheet sheet, const struct timed_function *timing)
{
    bool is_whole = !timing->why_untimed;
    figure_maker *bound = is_whole ? units_duration : at_least;
    sheet_int(sheet, FIELD("calls", "calls"), COLUMN_COUNT, timing->has_calls, timing->calls);
    sheet_int(sheet, FIELD("timed", "timed"), COLUMN_COUNT, true, timing->timed);
    sheet_int(sheet, FIELD("tail", "tail_calls"), COLUMN_COUNT, is_whole, timing->tail_calls);
    sheet_int(sheet, FIELD("unfinished", "unfinished"), COLUMN_COUNT, is_whole, timing->unfinished);
    sheet_int(sheet, FIELD("lost", "lost"), COLUMN_COUNT, is_whole, timing->lost);
    sheet_whole(sheet, FIELD("p50", "p50_ns"), units_duration, timing->p50_ns);
    sheet_whole(sheet, FIELD("p99", "p99_ns"), units_duration, timing->p99_ns);
    sheet_whole(sheet, FIELD("max", "max_ns"), bound, timing->max_ns);
    sheet_whole(sheet, FIELD("total", "total_ns"), bound, timing->total_ns);
    sheet_text(sheet, FIELD("function", "function"), COLUMN_NAME, timing->name);
    sheet_text(sheet, OPTIONAL_FIELD("module", "module"), COLUMN_PLAIN, timing->module);
    sheet_int(sheet, DATA_FIELD("function_id"), COLUMN_PLAIN, true, timing->id);
    sheet_text(sheet, DATA_FIELD("why_untimed"), COLUMN_PLAIN, timing->why_untimed);
}

static void put_range(struct sheet sheet, const struct timed_function *timing, struct duration_range range)
{
    put_timing(sheet, timing);
    sheet_int(sheet, DATA_FIELD("low_ns"), COLUMN_PLAIN, range.calls, range.low_ns);
    sheet_int(sheet, DATA_FIELD("high_ns"), COLUMN_PLAIN, range.calls, range.high_ns);
    sheet_int(sheet, DATA_FIELD("range_calls"), COLUMN_PLAIN, range.calls, range.calls);
    sheet_int(sheet, DATA_FIELD("range_total_ns"), COLUMN_PLAIN, range.calls, range.total_ns);
}

static void put_rows(struct sheet sheet, const struct timed_function *timing, bool by_range)
{
    if (!by_range) {
        put_timing(sheet, timing);
        return;
    }
    VEC_EACH (range, &timing->ranges)
        put_range(sheet, timing, *range);
    if (!timing->ranges.count)
        put_range(sheet, timing, (struct duration_range){0});
}

/* Whatever is not nothing can be seen. */
static void add_bar(struct table *table, int64_t value, int64_t most)
{
    static const char block[] = "█";
    char bar[LONGEST_BAR * sizeof block] = "", *end = bar;
    long length = value > 0 ? lround(LONGEST_BAR * (double)value / (double)most) : 0;
    for (long i = 0; i < length; i++)
        end = stpcpy(end, block);
    table_add_text(table, value > 0 && !length ? "▏" : bar);
}

static void print_histogram(const struct timed_function *timing, FILE *out)
{
    AUTO_VEC duration_range_vec bars = timed_function_histogram(timing);
    struct duration_range most = {0};
    VEC_EACH (bar, &bars) {
        most.calls = bar->calls > most.calls ? bar->calls : most.calls;
        most.total_ns = bar->total_ns > most.total_ns ? bar->total_ns : most.total_ns;
    }
    AUTO_FREE char *name = shorten_name(timing->name, WIDEST_NAME),
                   *figures = timed_function_describe(timing);
    AUTO_FREE char *title = text_format("%s: %s", name, figures);
    fputc('\n', out);
    text_print_wrapped(out, "", title);
    struct table *table = table_begin(FORMAT_TABLE, out);
    table_add_column(table, "from", COLUMN_DURATION);
    table_add_column(table, "below", COLUMN_DURATION);
    table_add_column(table, "calls", COLUMN_FIGURE);
    table_add_column(table, "", COLUMN_PLAIN);
    table_add_column(table, "time", COLUMN_FIGURE);
    table_add_optional_column(table, "", COLUMN_PLAIN);
    VEC_EACH (bar, &bars) {
        table_add_int(table, bar->low_ns);
        table_add_int(table, bar->high_ns);
        table_add_text(table, bar->calls ? units_count(bar->calls).text : "⋮");
        add_bar(table, bar->calls, most.calls);
        table_add_text(table, bar->calls ? units_duration((double)bar->total_ns).text : "");
        add_bar(table, bar->total_ns, most.total_ns);
    }
    table_end(table);
}

static void print_reasons(const struct timed_function *timings, size_t count, FILE *out)
{
    for (const struct timed_function *timing = timings; timing != timings + count; timing++) {
        if (!timing->why_untimed)
            continue;
        AUTO_FREE char *name = shorten_name(timing->name, WIDEST_NAME);
        AUTO_FREE char *line = text_format("%s: %s", name, timing->why_untimed);
        text_print_wrapped(out, timing->timed ? "Partly timed: " : "Untimed: ", line);
    }
}

static void print_details(const struct durations *durations, size_t shown, FILE *out)
{
    struct timed_function used = {0};
    bool has_more = false;
    for (size_t i = 0, drawn = 0; i < shown; i++) {
        const struct timed_function *timing = &durations->timings.items[i];
        bool is_drawn = durations->is_narrowed || (timing->timed > 1 && drawn++ < HISTOGRAMS_UNASKED);
        if (timing->ranges.count && is_drawn)
            print_histogram(timing, out);
        has_more |= timing->timed > 1 && !is_drawn;
        used.timed |= timing->timed;
        used.tail_calls |= timing->tail_calls;
        used.unfinished |= timing->unfinished;
        used.lost |= timing->lost;
    }
    const struct key_line key[] = {
        {used.tail_calls, "tail: ",
         "left by a jump to another function, so they have no duration; time that one, or a caller"},
        {used.unfinished,
         "unfinished: ", "ended by an exception, longjmp or exit, or outlasted the recording"},
        {used.lost, "lost: ", "returned, but their start was not found"},
        {used.timed, "", durations_caveat(durations->session)},
        {has_more, "", "--durations FUNCTION draws the histogram of another."},
    };
    sheet_print_key(key, COUNT_OF(key), out);
}

void durations_print(const struct durations *durations, size_t rows, enum table_format format, FILE *out)
{
    size_t shown = rows_shown(durations->timings.count, rows);
    if (format == FORMAT_TABLE && !shown) {
        text_print_wrapped(out, "", "No function that --time named was called.");
        return;
    }
    struct sheet sheet = sheet_begin(format, out);
    bool by_range = durations->is_narrowed && !sheet.for_people;
    put_rows(sheet, &(struct timed_function){0}, by_range);
    sheet.naming = false;
    for (size_t i = 0; i < shown; i++)
        put_rows(sheet, &durations->timings.items[i], by_range);
    table_end(sheet.table);
    if (!sheet.for_people)
        return;
    sheet_print_rest(durations->timings.count - shown, "function", 0, out);
    print_reasons(durations->timings.items, shown, out);
    print_details(durations, shown, out);
}
