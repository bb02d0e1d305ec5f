#include "report/joint/spread.h"

#include "report/queries.h"

#include <math.h>

static struct spread_range read_range(struct query *row, int first)
{
    return (struct spread_range){query_real(row, first), query_real(row, first + 1),
                                 query_real(row, first + 2)};
}

static bool sorts_by(const char *sort, const char *column)
{
    return sort && strncasecmp(sort, column, strlen(column)) == 0;
}

/* One at a time, because the view takes time in proportion to the parts times the functions asked for. */
struct error *spread_load(struct store *store, const struct profile *profile, size_t rows, const char *sort,
                          struct spread *spread)
{
    spread->shows_totals = sorts_by(sort, "total");
    spread->names_busiest = sorts_by(sort, "calls") || !profile->time_event;
    AUTO_QUERY struct query *row = NULL;
    TRY(queries_open(store, "spread", &row));
    for (size_t i = 0; i < rows; i++) {
        int64_t id = profile->functions.items[i].id;
        for (query_restart_with(row, id); query_next(row);) {
            struct spread_function function = {read_range(row, 0), read_range(row, 3), read_range(row, 6),
                                               row_copy(row, 9, NULL), row_copy(row, 10, NULL)};
            map_put(&spread->by_function, (uint64_t)id)->pointer = alloc_copy(&function, sizeof function);
        }
        TRY(query_error(row));
    }
    return NULL;
}

void spread_free(struct spread *spread)
{
    MAP_EACH (entry, &spread->by_function) {
        struct spread_function *function = entry->value.pointer;
        free(function->busiest);
        free(function->slowest);
        free(function);
    }
    map_free(&spread->by_function);
}

static const struct spread_function *function_of(const struct spread *spread, int64_t id)
{
    static const struct spread_function unknown = {
        {NAN, NAN, NAN}, {NAN, NAN, NAN}, {NAN, NAN, NAN}, NULL, NULL};
    const struct spread_function *found = map_pointer(&spread->by_function, (uint64_t)id);
    return found ? found : &unknown;
}

static void put_range(struct sheet sheet, const char *name, struct spread_range range)
{
    AUTO_FREE char *min = text_format("%s_min", name);
    AUTO_FREE char *mean = text_format("%s_mean", name);
    AUTO_FREE char *max = text_format("%s_max", name);
    sheet_whole(sheet, DATA_FIELD(min), NULL, range.min);
    sheet_real(sheet, DATA_FIELD(mean), NULL, range.mean);
    sheet_whole(sheet, DATA_FIELD(max), NULL, range.max);
}

void spread_put_data(const struct spread *spread, int64_t function_id, struct sheet sheet)
{
    const struct spread_function *function = function_of(spread, function_id);
    put_range(sheet, "calls", function->calls);
    put_range(sheet, "self_ns", function->self_ns);
    put_range(sheet, "total_ns", function->total_ns);
    sheet_text(sheet, DATA_FIELD("busiest_part"), COLUMN_PLAIN, function->busiest);
    sheet_text(sheet, DATA_FIELD("slowest_part"), COLUMN_PLAIN, function->slowest);
}

static struct figure show_calls(double calls)
{
    if (calls < 100 && calls != floor(calls))
        return units_ratio(calls);
    return fabs(calls) < 9e18 ? units_count(llround(calls)) : units_amount(calls);
}

static struct figure show_time(double ns)
{
    return ns > 0 ? units_duration(ns) : (struct figure){"none"};
}

static void show_figure(struct sheet sheet, struct field field, figure_maker *show, double value)
{
    sheet_text(sheet, field, COLUMN_FIGURE, isfinite(value) ? show(value).text : "-");
}

static void show_range(struct sheet sheet, const char *first, figure_maker *show, struct spread_range range)
{
    show_figure(sheet, TABLE_FIELD(first), show, range.min);
    show_figure(sheet, TABLE_FIELD("mean"), show, range.mean);
    show_figure(sheet, TABLE_FIELD("max"), show, range.max);
}

static struct spread_range times_shown(const struct spread *spread, const struct spread_function *function)
{
    return spread->shows_totals ? function->total_ns : function->self_ns;
}

static void show_row(struct sheet sheet, const struct spread *spread, const struct profile *profile,
                     const struct profile_function *row)
{
    const struct spread_function *function = function_of(spread, row->id);
    if (profile->time_event)
        show_range(sheet, spread->shows_totals ? "total min" : "self min", show_time,
                   times_shown(spread, function));
    if (profile->session.counted)
        show_range(sheet, "calls min", show_calls, function->calls);
    sheet_text(sheet, TABLE_FIELD("function"), COLUMN_NAME, row->name);
    const char *part = spread->names_busiest ? function->busiest : function->slowest;
    if (!spread->shows_totals)
        sheet_text(sheet, OPTIONAL_FIELD(spread->names_busiest ? "busiest part" : "slowest part", NULL),
                   COLUMN_PATH, part ? part : "");
    sheet_text(sheet, OPTIONAL_FIELD("module", NULL), COLUMN_PLAIN, row->module);
}

void spread_print(const struct spread *spread, const struct profile *profile, size_t rows, FILE *out)
{
    if (profile->session.parts < 2 || (!profile->time_event && !profile->session.counted))
        return;
    fprintf(out, "\nAcross the %s parts of the sum:\n\n", units_count(profile->session.parts).text);
    struct sheet sheet = sheet_begin(FORMAT_TABLE, out);
    show_row(sheet, spread, profile, &(struct profile_function){0});
    sheet.naming = false;
    bool any_unsampled = false;
    for (size_t i = 0; i < rows; i++) {
        show_row(sheet, spread, profile, &profile->functions.items[i]);
        any_unsampled |= times_shown(spread, function_of(spread, profile->functions.items[i].id)).min == 0;
    }
    table_end(sheet.table);
    const struct key_line key[] = {
        {any_unsampled, "none: ", "no samples in that part, which counts as 0 in the mean"},
    };
    sheet_print_key(key, COUNT_OF(key), out);
}
