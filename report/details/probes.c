#include "report/details/probes.h"

#include "base/map.h"
#include "report/match.h"
#include "report/queries.h"

#include <inttypes.h>

static uint64_t key_of(int64_t probe_id, int64_t function_id)
{
    return (uint64_t)probe_id << 32 ^ (uint64_t)function_id;
}

static void add_value(struct value_range *range, int64_t value)
{
    range->least = range->count && range->least < value ? range->least : value;
    range->most = range->count && range->most > value ? range->most : value;
    range->sum += (double)value;
    range->count++;
}

static void read_hit(void *lines_by_key, struct query *row)
{
    struct probe_line *line = map_pointer(lines_by_key, key_of(query_int(row, 0), query_int(row, 1)));
    for (int i = 0; line && i < PROBE_VALUE_KINDS; i++)
        if (query_type(row, 2 + i) != VALUE_NULL)
            add_value(&line->values[i], query_int(row, 2 + i));
}

static struct error *load_values(struct store *store, probe_lines *lines)
{
    CLEANUP(map_free) struct map by_key = {0};
    VEC_EACH (line, lines)
        map_put(&by_key, key_of(line->probe_id, line->function_id))->pointer = line;
    return queries_read(store, "probe_hits", read_hit, &by_key);
}

struct error *probe_lines_load(struct store *store, const struct profile *profile, const char *name,
                               probe_lines *lines)
{
    if (!profile->probes.count)
        return error_new("--probes needs probes, and session %" PRId64
                         " has none; record with --probe 'FUNCTION(arg0)'",
                         profile->session.id);
    CLEANUP(pattern_free) struct pattern pattern = {0};
    if (name)
        TRY(error_wrap(pattern_parse(name, &pattern), "--probes"));
    AUTO_QUERY struct query *row = NULL;
    TRY(queries_open(store, "probe_sites", &row));
    while (query_next(row))
        if (!name || (query_int(row, 3) && function_match_row(&pattern, row, 4)))
            VEC_PUSH(lines, (struct probe_line){.probe_id = query_int(row, 0),
                                                .probe = row_copy(row, 1, NULL),
                                                .function_id = query_int(row, 2),
                                                .hits = query_int(row, 3),
                                                .function = row_copy(row, 4, NULL),
                                                .module = row_copy(row, 6, NULL)});
    TRY(query_error(row));
    if (!lines->count && name)
        return error_new("--probes: session %" PRId64 " has no hit in '%s'", profile->session.id, name);
    return load_values(store, lines);
}

void probe_lines_free(probe_lines *lines)
{
    VEC_EACH (line, lines) {
        free(line->probe);
        free(line->function);
        free(line->module);
    }
    VEC_FREE(lines);
}

/* `range` is empty if there is no value. */
static void put_row(struct sheet sheet, const struct probe_line *line, const char *value,
                    struct value_range range)
{
    sheet_text(sheet, FIELD("probe", "probe"), COLUMN_PLAIN, line->probe);
    sheet_text(sheet, FIELD("function", "function"), COLUMN_NAME, line->function);
    sheet_int(sheet, FIELD("hits", "hits"), COLUMN_COUNT, true, line->hits);
    sheet_text(sheet, FIELD("value", "value"), COLUMN_PLAIN, value);
    sheet_int(sheet, FIELD("min", "min"), COLUMN_PLAIN, value, range.least);
    sheet_real(sheet, FIELD("mean", "mean"), units_real, range.sum / (double)range.count);
    sheet_int(sheet, FIELD("max", "max"), COLUMN_PLAIN, value, range.most);
    sheet_text(sheet, OPTIONAL_FIELD("module", "module"), COLUMN_PLAIN, line->module);
    sheet_int(sheet, DATA_FIELD("function_id"), COLUMN_PLAIN, line->hits, line->function_id);
}

static void put_line(struct sheet sheet, const struct probe_line *line)
{
    static const char *const names[PROBE_VALUE_KINDS] = {"arg0", "arg1", "arg2",  "arg3",
                                                         "arg4", "arg5", "retval"};
    bool has_values = false;
    for (size_t i = 0; i < PROBE_VALUE_KINDS; i++)
        if (line->values[i].count) {
            put_row(sheet, line, names[i], line->values[i]);
            has_values = true;
        }
    if (!has_values)
        put_row(sheet, line, NULL, (struct value_range){0});
}

void probe_lines_print(const probe_lines *lines, size_t rows, enum table_format format, FILE *out)
{
    size_t shown = rows_shown(lines->count, rows);
    struct sheet sheet = sheet_begin(format, out);
    put_line(sheet, &(struct probe_line){0});
    sheet.naming = false;
    for (size_t i = 0; i < shown; i++)
        put_line(sheet, &lines->items[i]);
    table_end(sheet.table);
    if (!sheet.for_people)
        return;
    sheet_print_rest(lines->count - shown, "function", 0, out);
    sheet_print_key(&(struct key_line){true, "", "Each hit is a row of probe_hits in 'tripline sql'."}, 1,
                    out);
}
