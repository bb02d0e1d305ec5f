#include "report/details/loops.h"

#include "report/match.h"
#include "report/queries.h"
#include "report/text/text.h"

#include <inttypes.h>

/* So that no loop is not taken to mean that none ran. */
static struct error *check_for_blocks(struct store *store, int64_t session_id, const struct pattern *pattern)
{
    AUTO_QUERY struct query *row = NULL;
    AUTO_FREE char *why = NULL;
    TRY(queries_open(store, "named_for_blocks", &row));
    while (query_next(row)) {
        if (pattern->text && !function_match_row(pattern, row, 1))
            continue;
        if (query_type(row, 0) == VALUE_NULL)
            return NULL;
        if (!why)
            why = row_copy(row, 0, NULL);
    }
    TRY(query_error(row));
    AUTO_FREE char *of = pattern->text ? text_format(" of '%s'", pattern->text) : text_copy("");
    return error_new("--loops needs block counts, and session %" PRId64 " has none%s%s%s", session_id, of,
                     why ? ": " : "; record with --blocks FUNCTION", why ? why : "");
}

struct error *loops_load(struct store *store, const struct profile_session *session, const char *name,
                         counted_loops *loops)
{
    CLEANUP(pattern_free) struct pattern pattern = {0};
    if (name)
        TRY(error_wrap(pattern_parse(name, &pattern), "--loops"));
    TRY(check_for_blocks(store, session->id, &pattern));
    AUTO_QUERY struct query *row = NULL;
    TRY(queries_open(store, "loops", &row));
    while (query_next(row))
        if (!name || function_match_row(&pattern, row, 6))
            VEC_PUSH(loops, (struct counted_loop){.function_id = query_int(row, 0),
                                                  .address = query_int(row, 1),
                                                  .file = row_copy(row, 2, NULL),
                                                  .line = query_int(row, 3),
                                                  .entries = query_int(row, 4),
                                                  .trips = query_int(row, 5),
                                                  .function = row_copy(row, 6, NULL),
                                                  .module = row_copy(row, 8, NULL)});
    return query_error(row);
}

void loops_free(counted_loops *loops)
{
    VEC_EACH (loop, loops) {
        free(loop->function);
        free(loop->module);
        free(loop->file);
    }
    VEC_FREE(loops);
}

static void put_loop(struct sheet sheet, const struct counted_loop *loop)
{
    AUTO_FREE char *place = loop->file ? text_format("%s:%" PRId64, basename(loop->file), loop->line) : NULL;
    sheet_int(sheet, FIELD("trips", "trips"), COLUMN_COUNT, true, loop->trips);
    sheet_int(sheet, FIELD("entries", "entries"), COLUMN_COUNT, true, loop->entries);
    sheet_real(sheet, FIELD("mean trips", "mean_trips"), units_ratio,
               (double)loop->trips / (double)loop->entries);
    sheet_text(sheet, FIELD("function", "function"), COLUMN_NAME, loop->function);
    sheet_text(sheet, TABLE_FIELD("line"), COLUMN_PATH, place);
    sheet_text(sheet, DATA_FIELD("file"), COLUMN_PATH, loop->file);
    sheet_int(sheet, DATA_FIELD("line"), COLUMN_PLAIN, loop->file, loop->line);
    sheet_int(sheet, FIELD("address", "address"), COLUMN_ADDRESS, true, loop->address);
    sheet_text(sheet, OPTIONAL_FIELD("module", "module"), COLUMN_PLAIN, loop->module);
    sheet_int(sheet, DATA_FIELD("function_id"), COLUMN_PLAIN, true, loop->function_id);
}

void loops_print(const counted_loops *loops, size_t rows, enum table_format format, FILE *out)
{
    size_t shown = rows_shown(loops->count, rows);
    if (format == FORMAT_TABLE && !shown) {
        text_print_wrapped(out, "", "No loop was entered where blocks were counted.");
        return;
    }
    struct sheet sheet = sheet_begin(format, out);
    put_loop(sheet, &(struct counted_loop){0});
    sheet.naming = false;
    for (size_t i = 0; i < shown; i++)
        put_loop(sheet, &loops->items[i]);
    table_end(sheet.table);
    if (!sheet.for_people)
        return;
    sheet_print_rest(loops->count - shown, "loop", 0, out);
    sheet_print_key(&(struct key_line){true, "trips: ",
                                       "whole passes through the loop as it was compiled; a pass through "
                                       "an unrolled or vectorised loop does the work of several"},
                    1, out);
}
