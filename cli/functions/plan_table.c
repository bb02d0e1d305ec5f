#include "cli/functions/plan_table.h"

#include "report/text/units.h"

/* What only programs get. People get the first columns, and a note for whatever is unusual. */
static const char *const details[] = {"why_uncounted",    "why_trap",      "symbol",
                                      "has_unwind",       "changed_bytes", "moved_bytes",
                                      "redirected_jumps", "saves_flags",   "imitates_call"};

struct plan_table plan_table_begin(enum table_format format, const struct preview *preview)
{
    struct table *table = table_begin(format, stdout);
    table_add_column(table, "module", COLUMN_PLAIN);
    table_add_column(table, "function", COLUMN_NAME);
    table_add_column(table, "address", COLUMN_ADDRESS);
    table_add_column(table, "size", COLUMN_COUNT);
    preview_add_columns(preview, table);
    table_add_column(table, "method", COLUMN_PLAIN);
    if (format == FORMAT_TABLE)
        table_add_column(table, "note", COLUMN_PLAIN);
    for (size_t i = 0; format != FORMAT_TABLE && i < COUNT_OF(details); i++)
        table_add_column(table, details[i], COLUMN_PLAIN);
    return (struct plan_table){.table = table, .format = format, .preview = preview};
}

static const char *note_for(const struct survey_row *row)
{
    const struct plan *plan = row->plan;
    if (!plan)
        return row->why_uncounted;
    if (plan->method == METHOD_TRAP)
        return plan->why_not;
    if (plan->imitates_call)
        return "slower: it begins with a call";
    return plan->keeps_flags ? "slower: the flags are saved" : "";
}

static void add_details(struct table *table, const struct survey_row *row)
{
    const struct plan *plan = row->plan ? row->plan : &(const struct plan){0};
    table_add_text(table, row->why_uncounted);
    table_add_text(table, plan->why_not);
    table_add_text(table, row->function->symbol);
    table_add_int(table, row->function->has_unwind || row->function->is_go);
    const int64_t figures[] = {plan->changed, plan->moved, (int64_t)plan->redirect_count, plan->keeps_flags,
                               plan->imitates_call};
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        if (row->plan)
            table_add_int(table, figures[i]);
        else
            table_add_null(table);
}

static void tally_add(struct plan_tally *tally, const struct survey_row *row)
{
    enum method method = row->plan ? row->plan->method : METHOD_NONE;
    bool is_unwindable = row->function->has_unwind || row->function->is_go;
    tally->all++;
    tally->by_method[method]++;
    tally->unwindable += is_unwindable;
    tally->unwindable_without_trap += is_unwindable && method < METHOD_TRAP;
}

void plan_table_add(struct plan_table *plans, struct study *study, const struct survey_row *row)
{
    struct table *table = plans->table;
    struct image *image = study->image;
    AUTO_FREE char *name = image_function_name(image, row->function);
    const char *no_method = plans->format == FORMAT_TABLE ? method_name(METHOD_NONE) : NULL;
    table_add_text(table, image_name(image));
    table_add_text(table, name);
    table_add_int(table, (int64_t)row->function->address.value);
    table_add_int(table, row->function->size);
    preview_add_cells(plans->preview, table, (struct candidate){study, row->function});
    table_add_text(table, row->plan ? method_name(row->plan->method) : no_method);
    if (plans->format == FORMAT_TABLE)
        table_add_text(table, note_for(row));
    else
        add_details(table, row);
    tally_add(&plans->tally, row);
}

/* Rounds down, so that 100% means all. */
static void print_share(int64_t part, int64_t whole, const char *what)
{
    int64_t basis_points = part * 10000 / whole;
    printf("%s of %s %s (%d.%02d%%)", units_count(part).text, units_count(whole).text, what,
           (int)(basis_points / 100), (int)(basis_points % 100));
}

void plan_tally_print(const struct plan_tally *tally)
{
    static const char *const meanings[] = {
        [METHOD_JUMP] = "a jump over the first instructions",
        [METHOD_PADDING] = "a jump that reaches into the padding after a short function",
        [METHOD_HOP] = "a short jump to a long one in nearby padding",
        [METHOD_WIDE] = "a jump, with the loop at the start moved as a whole",
        [METHOD_TRAP] = "a trap that stays: slow, and given up if it turns hot",
        [METHOD_NONE] = "sampled, but not counted",
    };
    int width = (int)strlen(units_count(tally->all).text);
    putchar('\n');
    for (enum method method = 0; method <= METHOD_NONE; method++)
        if (tally->by_method[method])
            printf("%*s  %-7s  %s\n", width, units_count(tally->by_method[method]).text, method_name(method),
                   meanings[method]);
    fputs("\nCounted without a lasting trap: ", stdout);
    print_share(tally->all - tally->by_method[METHOD_TRAP] - tally->by_method[METHOD_NONE], tally->all,
                tally->all == 1 ? "function" : "functions");
    if (tally->unwindable && tally->unwindable != tally->all) {
        fputs(",\nand ", stdout);
        print_share(tally->unwindable_without_trap, tally->unwindable, "with unwind information");
    }
    puts(".");
}
