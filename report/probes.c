#include "report/probes.h"

#include "report/match.h"
#include "report/queries.h"

#include <inttypes.h>

static char *copy_of(struct query *row, int column)
{
    return query_text(row, column) ? text_copy(query_text(row, column)) : NULL;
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
    TRY(queries_open(store, "probe_values", &row));
    while (query_next(row))
        if (!name || (query_int(row, 2) && function_match_row(&pattern, row, 7)))
            VEC_PUSH(lines, (struct probe_line){.probe = copy_of(row, 0),
                                                .function_id = query_int(row, 1),
                                                .hits = query_int(row, 2),
                                                .value = copy_of(row, 3),
                                                .least = query_int(row, 4),
                                                .mean = query_real(row, 5),
                                                .most = query_int(row, 6),
                                                .function = copy_of(row, 7),
                                                .module = copy_of(row, 9)});
    TRY(query_error(row));
    if (!lines->count && name)
        return error_new("--probes: session %" PRId64 " has no hit in '%s'", profile->session.id, name);
    return NULL;
}

void probe_lines_free(probe_lines *lines)
{
    VEC_EACH (line, lines) {
        free(line->probe);
        free(line->function);
        free(line->module);
        free(line->value);
    }
    VEC_FREE(lines);
}

static void put_line(struct sheet sheet, const struct probe_line *line)
{
    sheet_text(sheet, FIELD("probe", "probe"), COLUMN_PLAIN, line->probe);
    sheet_text(sheet, FIELD("function", "function"), COLUMN_NAME, line->function);
    sheet_int(sheet, FIELD("hits", "hits"), COLUMN_COUNT, true, line->hits);
    sheet_text(sheet, FIELD("value", "value"), COLUMN_PLAIN, line->value);
    sheet_int(sheet, FIELD("min", "min"), COLUMN_PLAIN, line->value, line->least);
    sheet_real(sheet, FIELD("mean", "mean"), units_real, line->mean);
    sheet_int(sheet, FIELD("max", "max"), COLUMN_PLAIN, line->value, line->most);
    sheet_text(sheet, OPTIONAL_FIELD("module", "module"), COLUMN_PLAIN, line->module);
    sheet_int(sheet, DATA_FIELD("function_id"), COLUMN_PLAIN, line->hits, line->function_id);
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
    sheet_print_rest(lines->count - shown, "row", 0, out);
    sheet_print_key(&(struct key_line){true, "", "Each hit is a row of probe_hits in 'tripline sql'."}, 1,
                    out);
}
