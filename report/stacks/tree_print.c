/* Only a fork indents: an only child stands right below its parent, or deep stacks would run off the screen.
 */
#include "report/stacks/tree.h"
#include "report/text/text.h"

struct printer {
    const struct tree *tree;
    const struct metric *metric;
    struct sheet sheet;
    uint32_t *row_of_node;  /* counts from 1 */
    uint32_t *fork_of_node; /* the nearest with siblings, from itself up; 0 if there is none */
    bool any_folded, any_chain;
};

static bool has_siblings(const struct tree *tree, uint32_t node)
{
    return tree->nodes.items[tree->nodes.items[node].parent].child_count > 1;
}

static uint32_t *find_forks(const struct tree *tree)
{
    uint32_t *forks = alloc_zeroed(tree->nodes.count, sizeof *forks);
    for (uint32_t node = 1; node < tree->nodes.count; node++) /* a parent comes before its children */
        forks[node] = has_siblings(tree, node) ? node : forks[tree->nodes.items[node].parent];
    return forks;
}

static char *draw_branches(const struct printer *printer, uint32_t node)
{
    const struct tree *tree = printer->tree;
    const uint32_t *forks = printer->fork_of_node;
    char *drawn = text_copy("");
    for (uint32_t at = forks[node]; at; at = forks[tree->nodes.items[at].parent]) {
        bool is_last = tree_is_last_child(tree, at);
        const char *piece = at == node ? (is_last ? "└ " : "├ ") : (is_last ? "  " : "│ ");
        AUTO_FREE char *inner = drawn;
        drawn = text_format("%s%s", piece, inner);
    }
    return drawn;
}

static void put_name(const struct printer *printer, uint32_t index)
{
    const struct tree *tree = printer->tree;
    routine_id routine = tree->nodes.items[index].routine;
    const char *module = tree->paths->routines.items[routine].module;
    AUTO_FREE char *branches = draw_branches(printer, index);
    AUTO_FREE char *label =
        routine_label(tree->paths, routine, tree->options.focus && tree->nodes.items[index].depth == 1);
    AUTO_FREE char *text = text_format("%s%s", branches, label);
    sheet_text(printer->sheet, TABLE_FIELD("function"), COLUMN_NAME, text);
    sheet_text(printer->sheet, OPTIONAL_FIELD("module", NULL), COLUMN_PLAIN, module ? module : "");
}

static void put_row(const struct printer *printer, uint32_t index)
{
    const struct tree *tree = printer->tree;
    const struct tree_node *node = &tree->nodes.items[index];
    const struct routine *routine = &tree->paths->routines.items[node->routine];
    const struct metric *metric = printer->metric;
    struct sheet sheet = printer->sheet;
    sheet_int(sheet, DATA_FIELD("node"), COLUMN_PLAIN, true, printer->row_of_node[index]);
    sheet_int(sheet, DATA_FIELD("parent"), COLUMN_PLAIN, node->parent != 0,
              printer->row_of_node[node->parent]);
    sheet_int(sheet, DATA_FIELD("depth"), COLUMN_PLAIN, true, (int64_t)node->depth - 1);
    routine_put_data(sheet, tree->paths, node->routine);
    metric_put_share(sheet, metric, node->total.amount, tree->nodes.items[0].total.amount);
    metric_put_amount(sheet, metric, "total", node->total);
    if (!tree->options.is_inverted && !metric->is_off_cpu)
        metric_put_amount(sheet, metric, "self", node->self);
    if (printer->any_folded || !sheet.for_people)
        metric_put_amount(sheet, metric, "folded", node->folded);
    sheet_int(sheet, DATA_FIELD("folded_branches"), COLUMN_PLAIN, true, node->folded_count);
    metric_put_counts(sheet, metric, node->total, true);
    if (!metric->is_off_cpu || !sheet.for_people)
        metric_put_calls(sheet, metric, "all calls", routine->calls,
                         routine->kind == ROUTINE_FUNCTION ? NULL : "");
    if (sheet.for_people)
        put_name(printer, index);
}

static void print_caption(const struct tree *tree, FILE *out)
{
    const struct metric *metric = tree->paths->metric;
    const char *direction = tree->options.is_inverted ? "callers" : "callees";
    AUTO_FREE char *whole = tree->options.focus ? focus_describe(tree->options.focus, tree->paths)
                                                : metric_describe(metric, tree->paths->whole.amount);
    AUTO_FREE char *caption = NULL;
    if (tree->options.focus)
        caption = text_format("The tree of %s of %s", direction, whole);
    else
        caption = text_format("%s %s, from %s down to its %s", whole,
                              metric->is_off_cpu ? "blocked"
                              : metric->is_time  ? "on CPU"
                                                 : "in all",
                              tree->options.is_inverted ? "the place where it was spent"
                                                        : "each outermost function",
                              direction);
    text_print_wrapped(out, "", caption);
    fputc('\n', out);
}

static void print_key(const struct printer *printer, FILE *out)
{
    const struct tree *tree = printer->tree;
    const struct tree_node *root = &tree->nodes.items[0];
    AUTO_FREE char *floor = tree->is_cut
                                ? text_format("of %s or less; -n changes that", units_share(tree->floor).text)
                                : text_format("below %g%%; --percent-limit changes that", 100 * tree->floor);
    AUTO_FREE char *rest =
        text_format("%s more branch%s, with %s in all, each %s", units_count(root->folded_count).text,
                    root->folded_count == 1 ? "" : "es",
                    units_share(root->folded.amount / root->total.amount).text, floor);
    if (root->folded_count)
        text_print_wrapped(out, "… ", rest);
    AUTO_FREE char *folded = text_format(
        "in branches %s%s", floor,
        tree->is_trimmed ? ". Also in the far end of a line of callers that never forks; -n 0 shows all"
                         : "");
    const struct key_line key[] = {
        {printer->any_chain, "",
         tree->options.is_inverted ? "A row with no ├ or └ of its own is the caller of the row above."
                                   : "A row with no ├ or └ of its own is called by the row above."},
        {printer->any_folded, "folded: ", folded},
        {printer->metric->profile->session.counted && !printer->metric->is_off_cpu,
         "all calls: ", "the function's exact calls from everywhere, not only on this branch"},
    };
    sheet_print_key(key, COUNT_OF(key), out);
}

void tree_print(const struct tree *tree, enum table_format format, FILE *out)
{
    AUTO_FREE uint32_t *row_of_node = alloc_zeroed(tree->nodes.count, sizeof *row_of_node);
    AUTO_FREE uint32_t *forks = find_forks(tree);
    struct printer printer = {.fork_of_node = forks,
                              .tree = tree,
                              .metric = tree->paths->metric,
                              .sheet = sheet_begin(format, out),
                              .row_of_node = row_of_node};
    uint32_t rows = 0;
    for (uint32_t node = 0; (node = tree_next(tree, node));) {
        row_of_node[node] = ++rows;
        printer.any_folded |= tree->nodes.items[node].folded_count > 0;
        printer.any_chain |= tree->nodes.items[node].child_count == 1;
    }
    if (format == FORMAT_TABLE)
        print_caption(tree, out);
    put_row(&printer, 0);
    printer.sheet.naming = false;
    for (uint32_t node = 0; (node = tree_next(tree, node));)
        put_row(&printer, node);
    table_end(printer.sheet.table);
    if (format == FORMAT_TABLE)
        print_key(&printer, out);
}
