#include "report/stacks/neighbours.h"

#include "report/text/text.h"

struct tally {
    struct neighbour neighbour;
    const struct path *last_path;
};

/* Walks towards the function from the side of the neighbours, so that every meeting but the first is a
 * recursion. */
static void tally_path(const struct neighbours *neighbours, const struct path *path, struct tally *tallies)
{
    uint32_t count = path_step_count(path);
    routine_id previous = 0;
    bool met = false;
    for (uint32_t i = 0; i < count; i++) {
        routine_id routine = path_step(neighbours->paths, path, neighbours->are_callers ? count - 1 - i : i);
        if (neighbours->focus->includes[routine]) {
            struct tally *tally = &tallies[previous];
            if (tally->last_path != path)
                weight_add(&tally->neighbour.weight, path->weight);
            tally->last_path = path;
            tally->neighbour.routine = previous;
            tally->neighbour.is_recursive |= met;
            met = true;
        }
        previous = routine;
    }
}

struct order {
    const struct paths *paths;
    enum ranking ranking;
};

static struct standing standing_of(const struct paths *paths, const struct neighbour *neighbour)
{
    const struct routine *routine = &paths->routines.items[neighbour->routine];
    return (struct standing){neighbour->weight, 0, neighbour->weight.amount, routine->calls, routine->name,
                             routine->module};
}

static int compare_neighbours(const void *first, const void *second, void *context)
{
    const struct order *order = context;
    const struct neighbour *a = first, *b = second;
    int result = ranking_compare(order->ranking, standing_of(order->paths, a), standing_of(order->paths, b));
    return result ? result : COMPARE(a->routine, b->routine);
}

void neighbours_find(struct neighbours *neighbours, enum ranking ranking)
{
    const struct paths *paths = neighbours->paths;
    AUTO_FREE struct tally *tallies = alloc_zeroed(paths->routines.count, sizeof *tallies);
    VEC_EACH (path, &paths->list)
        tally_path(neighbours, path, tallies);
    for (size_t i = 0; i < paths->routines.count; i++)
        if (tallies[i].last_path)
            VEC_PUSH(&neighbours->list, tallies[i].neighbour);
    if (neighbours->list.count > 1)
        qsort_r(neighbours->list.items, neighbours->list.count, sizeof *neighbours->list.items,
                compare_neighbours, &(struct order){paths, ranking});
}

void neighbours_free(struct neighbours *neighbours)
{
    VEC_FREE(&neighbours->list);
}

static void put_end_of_path(struct sheet sheet, const struct neighbours *neighbours)
{
    sheet_text(sheet, DATA_FIELD("function"), COLUMN_PLAIN, neighbours->are_callers ? "[none]" : "[self]");
    sheet_text(sheet, DATA_FIELD("module"), COLUMN_PLAIN, NULL);
    sheet_text(sheet, DATA_FIELD("function_id"), COLUMN_PLAIN, NULL);
    sheet_int(sheet, DATA_FIELD("inlined"), COLUMN_PLAIN, true, 0);
    sheet_text(sheet, DATA_FIELD("kind"), COLUMN_PLAIN, neighbours->are_callers ? "none" : "self");
}

static void put_row(struct sheet sheet, const struct neighbours *neighbours,
                    const struct neighbour *neighbour, bool any_recursive)
{
    const struct paths *paths = neighbours->paths;
    const struct routine *routine = &paths->routines.items[neighbour->routine];
    if (neighbour->routine)
        routine_put_data(sheet, paths, neighbour->routine);
    else
        put_end_of_path(sheet, neighbours);
    metric_put_share(sheet, paths->metric, neighbour->weight.amount, neighbours->focus->total.amount);
    metric_put_amount(sheet, paths->metric, "total", neighbour->weight);
    metric_put_counts(sheet, paths->metric, neighbour->weight, false);
    if (!paths->metric->is_off_cpu || !sheet.for_people)
        metric_put_calls(sheet, paths->metric, "all calls", routine->calls,
                         neighbour->routine && routine->kind == ROUTINE_FUNCTION ? NULL : "");
    sheet_int(sheet, DATA_FIELD("recursive"), COLUMN_PLAIN, true, neighbour->is_recursive);
    if (any_recursive)
        sheet_text(sheet, TABLE_FIELD(""), COLUMN_FIGURE, neighbour->is_recursive ? "↻" : "");
    bool is_in_focus = neighbours->focus->routine == routine->holder;
    AUTO_FREE char *label = neighbour->routine ? routine_label(paths, neighbour->routine, !is_in_focus)
                                               : text_copy(neighbours->are_callers ? "[none]" : "[self]");
    sheet_text(sheet, TABLE_FIELD(neighbours->are_callers ? "caller" : "callee"), COLUMN_NAME, label);
    sheet_text(sheet, OPTIONAL_FIELD("module", NULL), COLUMN_PLAIN, routine->module ? routine->module : "");
}

void neighbours_print(const struct neighbours *neighbours, size_t rows, enum table_format format, FILE *out)
{
    const struct metric *metric = neighbours->paths->metric;
    size_t count = neighbours->list.count, shown = rows_shown(count, rows);
    bool any_recursive = false;
    for (size_t i = 0; i < shown; i++)
        any_recursive |= neighbours->list.items[i].is_recursive;
    struct sheet sheet = sheet_begin(format, out);
    if (sheet.for_people) {
        AUTO_FREE char *subject = focus_describe(neighbours->focus, neighbours->paths);
        AUTO_FREE char *caption =
            text_format("%s of %s", neighbours->are_callers ? "Callers" : "Callees", subject);
        text_print_wrapped(out, "", caption);
        fputc('\n', out);
    }
    put_row(sheet, neighbours, &(struct neighbour){0}, any_recursive);
    sheet.naming = false;
    for (size_t i = 0; i < shown; i++)
        put_row(sheet, neighbours, &neighbours->list.items[i], any_recursive);
    table_end(sheet.table);
    if (!sheet.for_people)
        return;
    sheet_print_rest(count - shown, neighbours->are_callers ? "caller" : "callee", 0, out);
    const struct key_line key[] = {
        {any_recursive, "↻ ", "part of a recursion. Each row counts a sample once, but the rows overlap"},
        {metric->profile->session.counted && !metric->is_off_cpu,
         "all calls: ", "the exact calls of the row's function, from everywhere"},
    };
    sheet_print_key(key, COUNT_OF(key), out);
}
