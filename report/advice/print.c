#include "report/advice/advice.h"
#include "report/table/sheet.h"
#include "report/text/text.h"

#include <math.h>

#define INDENT "   "

static void put_item(struct sheet sheet, const struct advice_item *item, size_t rank)
{
    static const char *const statuses[] = {
        [ADVICE_FOUND] = "found", [ADVICE_CLEAR] = "clear", [ADVICE_UNJUDGED] = "not_judged"};
    sheet_int(sheet, DATA_FIELD("rank"), COLUMN_PLAIN, item->status == ADVICE_FOUND, (int64_t)rank);
    sheet_text(sheet, DATA_FIELD("rule"), COLUMN_PLAIN, item->rule->key);
    sheet_text(sheet, DATA_FIELD("status"), COLUMN_PLAIN, statuses[item->status]);
    sheet_whole(sheet, DATA_FIELD("at_stake_ns"), units_duration, item->at_stake_ns);
    sheet_text(sheet, DATA_FIELD("function"), COLUMN_NAME, item->function);
    sheet_text(sheet, DATA_FIELD("module"), COLUMN_PLAIN, item->module);
    sheet_int(sheet, DATA_FIELD("function_id"), COLUMN_PLAIN, item->function_id != 0, item->function_id);
    sheet_text(sheet, DATA_FIELD("finding"), COLUMN_PLAIN, item->finding);
    sheet_text(sheet, DATA_FIELD("evidence"), COLUMN_PLAIN, item->evidence);
    sheet_text(sheet, DATA_FIELD("next"), COLUMN_PLAIN, item->next);
}

static void print_data(const struct advice *advice, size_t shown, enum table_format format, FILE *out)
{
    struct sheet sheet = sheet_begin(format, out);
    put_item(sheet, advice->items.items, 0);
    sheet.naming = false;
    for (size_t i = 0; i < advice->items.count; i++)
        if (i < shown || advice->items.items[i].status != ADVICE_FOUND)
            put_item(sheet, &advice->items.items[i], i + 1);
    table_end(sheet.table);
}

/* On one line, however long, so that it can be pasted. */
static void print_next(const struct advice_item *item, FILE *out)
{
    if (item->next)
        fprintf(out, INDENT "$ %s\n", item->next);
}

static void print_finding(const struct advice_item *item, size_t rank, FILE *out)
{
    AUTO_FREE char *lead = text_format("%zu. ", rank);
    AUTO_FREE char *title =
        isnan(item->at_stake_ns)
            ? text_copy(item->finding)
            : text_format("%s at stake: %s", units_duration(item->at_stake_ns).text, item->finding);
    bool bold = terminal_has_styles(out);
    fputs(bold ? STYLE_BOLD : "", out);
    text_print_wrapped(out, lead, title);
    fputs(bold ? STYLE_PLAIN : "", out);
    text_print_wrapped(out, INDENT, item->evidence);
    print_next(item, out);
    fputc('\n', out);
}

static void print_clear(const struct advice *advice, FILE *out)
{
    AUTO_FREE char *list = NULL;
    VEC_EACH (item, &advice->items)
        if (item->status == ADVICE_CLEAR)
            text_append(&list, "%s%s", list ? "; " : "", item->rule->title);
    if (list)
        text_print_wrapped(out, "No sign of: ", list);
}

static bool have_one_obstacle(const struct advice_item *a, const struct advice_item *b)
{
    return strcmp(a->evidence, b->evidence) == 0 &&
           strcmp(a->next ? a->next : "", b->next ? b->next : "") == 0;
}

/* They come last. Neighbours with one obstacle share a line. */
static void print_unjudged(const struct advice *advice, FILE *out)
{
    const struct advice_item *items = advice->items.items;
    size_t count = advice->items.count;
    AUTO_FREE char *titles = NULL;
    for (size_t i = VEC_PARTITION_POINT(&advice->items, item, item->status != ADVICE_UNJUDGED); i < count;
         i++) {
        text_append(&titles, "%s%s", titles ? "; " : "", items[i].rule->title);
        if (i + 1 < count && have_one_obstacle(&items[i], &items[i + 1]))
            continue;
        AUTO_FREE char *list = TAKE(titles);
        AUTO_FREE char *line = text_format("%s (%s)", list, items[i].evidence);
        text_print_wrapped(out, "Not judged: ", line);
        print_next(&items[i], out);
    }
}

void advice_print(const struct advice *advice, size_t most, enum table_format format, FILE *out)
{
    size_t found = VEC_PARTITION_POINT(&advice->items, item, item->status == ADVICE_FOUND);
    size_t shown = rows_shown(found, most);
    if (format != FORMAT_TABLE) {
        print_data(advice, shown, format, out);
        return;
    }
    for (size_t i = 0; i < shown; i++)
        print_finding(&advice->items.items[i], i + 1, out);
    sheet_print_rest(found - shown, "finding", 0, out);
    if (!found)
        fputs("No findings.\n\n", out);
    print_clear(advice, out);
    print_unjudged(advice, out);
}
