#include "report/details/hooks.h"

#include "report/match.h"
#include "report/queries.h"
#include "report/text/text.h"

#include <inttypes.h>

struct error *hook_counts_load(struct store *store, const struct profile_session *session, const char *name,
                               hook_counts *counts)
{
    CLEANUP(pattern_free) struct pattern pattern = {0};
    if (name)
        TRY(error_wrap(pattern_parse(name, &pattern), "--hooks"));
    AUTO_QUERY struct query *row = NULL;
    TRY(queries_open(store, "hook_counts", &row));
    bool is_hooked = false;
    while (query_next(row)) {
        if (name && !function_match_row(&pattern, row, 7))
            continue;
        is_hooked = true;
        if (query_int(row, 6))
            VEC_PUSH(counts, (struct hook_count){.function_id = query_int(row, 0),
                                                 .hook = row_copy(row, 1, NULL),
                                                 .counter = row_copy(row, 2, NULL),
                                                 .value_seen = query_int(row, 3),
                                                 .calls = query_int(row, 4),
                                                 .why_incomplete = row_copy(row, 5, NULL),
                                                 .function = row_copy(row, 7, NULL),
                                                 .module = row_copy(row, 9, NULL)});
    }
    TRY(query_error(row));
    if (is_hooked)
        return NULL;
    AUTO_FREE char *of = name ? text_format(" that matches '%s'", name) : text_copy("");
    return error_new("--hooks needs hooked functions, and session %" PRId64
                     " has none%s; record with --hook FUNCTION=FILE.so",
                     session->id, of);
}

void hook_counts_free(hook_counts *counts)
{
    VEC_EACH (count, counts) {
        free(count->hook);
        free(count->function);
        free(count->module);
        free(count->counter);
        free(count->why_incomplete);
    }
    VEC_FREE(counts);
}

/* What a table would only repeat, or leave empty, has no column. */
struct shape {
    bool has_several_hooks, has_reasons;
};

static void put_count(struct sheet sheet, struct shape shape, const struct hook_count *count)
{
    bool is_whole = count->counter && !count->why_incomplete;
    sheet_text(sheet, FIELD("function", "function"), COLUMN_NAME, count->function);
    sheet_text(sheet, FIELD("counter", "counter"), COLUMN_PLAIN, count->counter);
    sheet_int(sheet, FIELD("value", "value"), COLUMN_COUNT, is_whole, count->value_seen);
    sheet_real(sheet, FIELD("per call", "per_call"), units_ratio,
               known_if(is_whole, (double)count->value_seen / (double)count->calls));
    sheet_int(sheet, FIELD(shape.has_reasons ? "seen" : NULL, "value_seen"), COLUMN_COUNT, count->counter,
              count->value_seen);
    sheet_text(sheet, FIELD(shape.has_several_hooks ? "hook" : NULL, "hook"), COLUMN_PATH, count->hook);
    sheet_text(sheet, OPTIONAL_FIELD("module", "module"), COLUMN_PLAIN, count->module);
    sheet_text(sheet, DATA_FIELD("why_incomplete"), COLUMN_PLAIN, count->why_incomplete);
    sheet_int(sheet, DATA_FIELD("function_id"), COLUMN_PLAIN, true, count->function_id);
}

static void print_reasons(const struct hook_count *counts, size_t shown, FILE *out)
{
    const struct hook_count *last = NULL;
    for (const struct hook_count *count = counts; count < counts + shown; count++) {
        if (!count->why_incomplete || (last && last->function_id == count->function_id &&
                                       strcmp(last->why_incomplete, count->why_incomplete) == 0))
            continue;
        if (!last)
            fputc('\n', out);
        AUTO_FREE char *line = text_format("Incomplete in %s: %s.", count->function, count->why_incomplete);
        text_print_wrapped(out, "", line);
        last = count;
    }
}

void hook_counts_print(const hook_counts *counts, size_t rows, enum table_format format, FILE *out)
{
    size_t shown = rows_shown(counts->count, rows);
    if (format == FORMAT_TABLE && !shown) {
        text_print_wrapped(out, "", "No hook added to a counter.");
        return;
    }
    struct shape shape = {0};
    for (size_t i = 0; i < shown; i++) {
        shape.has_several_hooks |= strcmp(counts->items[i].hook, counts->items[0].hook) != 0;
        shape.has_reasons |= counts->items[i].why_incomplete != NULL;
    }
    struct sheet sheet = sheet_begin(format, out);
    put_count(sheet, shape, &(struct hook_count){0});
    sheet.naming = false;
    for (size_t i = 0; i < shown; i++)
        put_count(sheet, shape, &counts->items[i]);
    table_end(sheet.table);
    if (!sheet.for_people)
        return;
    sheet_print_rest(counts->count - shown, "counter", 0, out);
    print_reasons(counts->items, shown, out);
}
