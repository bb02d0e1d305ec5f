#include "report/graph/row.h"
#include "report/text/shorten.h"
#include "report/text/text.h"

#include <math.h>

#define MOST_ARCS 8 /* on each side of an entry, in a table of many */
#define WIDEST_NAME 200

static struct graph_row function_row(const struct callgraph *graph, routine_id id)
{
    const struct graph_node *node = &graph->nodes.items[id];
    const struct routine *routine = &graph->paths->routines.items[id];
    return (struct graph_row){
        .relation = "function",
        .entry = id,
        .routine = id,
        .label = routine->name,
        .cycle = node->cycle,
        .total = &node->total,
        .self = &node->self,
        .calls = &routine->calls_at_least,
        .has_all_calls = !isnan(routine->calls),
        .divides = true,
        .whole = graph->paths->whole.amount,
    };
}

static void note_jumps(struct graph_printer *printer, routine_id id)
{
    const struct graph_node *node = &printer->graph->nodes.items[id];
    printer->marks.jumped |= node->total.weight.count > node->on_stack.weight.count;
}

static void put_arc(struct graph_printer *printer, const struct arc *arc, enum graph_side side,
                    const char *branch)
{
    const struct callgraph *graph = printer->graph;
    const struct routine *routines = graph->paths->routines.items;
    routine_id entry = side == SIDE_CALLERS ? arc->callee : arc->caller,
               other = side == SIDE_CALLERS ? arc->caller : arc->callee;
    bool has_share = printer->sides != SIDE_BOTH || !printer->sheet.for_people;
    AUTO_FREE char *label =
        text_format("%s%s", printer->sides == SIDE_BOTH ? branch : "", routines[other].name);
    struct graph_row row = {
        .relation = side == SIDE_CALLERS ? "caller" : "callee",
        .entry = entry,
        .routine = other,
        .arc = arc,
        .label = label,
        .cycle = graph->nodes.items[other].cycle,
        .total = &arc->total,
        .calls = arc_is_counted(arc) ? &arc->calls : NULL,
        .has_all_calls = !isnan(routines[arc->callee].calls),
        .divides = !arc->nests,
        .whole = has_share ? graph->nodes.items[entry].total.weight.amount : 0,
    };
    note_jumps(printer, arc->callee);
    graph_row_put(printer, &row);
}

/* They may overlap in time, so only their calls are summed. */
static void put_other_arcs(struct graph_printer *printer, const index_vec *arcs, size_t shown,
                           enum graph_side side)
{
    int64_t calls = 0;
    bool has_all_calls = true;
    for (size_t i = shown; i < arcs->count; i++) {
        const struct arc *arc = &printer->graph->arcs.items[arcs->items[i]];
        calls = saturated_sum(calls, arc->calls);
        has_all_calls &= !isnan(printer->graph->paths->routines.items[arc->callee].calls);
    }
    AUTO_FREE char *label = text_format("  %s … %s more", side == SIDE_CALLERS ? "├" : "└",
                                        units_count((int64_t)(arcs->count - shown)).text);
    graph_row_put(
        printer,
        &(struct graph_row){.label = label, .calls = calls ? &calls : NULL, .has_all_calls = has_all_calls});
}

static const index_vec *arcs_of(const struct callgraph *graph, routine_id id, enum graph_side side)
{
    return side == SIDE_CALLERS ? &graph->nodes.items[id].in : &graph->nodes.items[id].out;
}

static void put_side(struct graph_printer *printer, routine_id id, enum graph_side side, size_t most)
{
    const index_vec *arcs = arcs_of(printer->graph, id, side);
    size_t shown = rows_shown(arcs->count, most);
    for (size_t i = 0; i < shown; i++) {
        bool is_first = side == SIDE_CALLERS && i == 0,
             is_last = side == SIDE_CALLEES && i + 1 == arcs->count;
        put_arc(printer, &printer->graph->arcs.items[arcs->items[i]], side,
                is_first  ? "  ┌ "
                : is_last ? "  └ "
                          : "  ├ ");
    }
    if (shown < arcs->count && printer->sheet.for_people && printer->sides == SIDE_BOTH)
        put_other_arcs(printer, arcs, shown, side);
}

static void put_gap(struct graph_printer *printer)
{
    if (printer->sheet.for_people)
        graph_row_put(printer, &(struct graph_row){0});
}

static void put_entry(struct graph_printer *printer, routine_id id, size_t most_arcs)
{
    struct graph_row row = function_row(printer->graph, id);
    put_side(printer, id, SIDE_CALLERS, most_arcs);
    note_jumps(printer, id);
    graph_row_put(printer, &row);
    put_side(printer, id, SIDE_CALLEES, most_arcs);
}

/* A table lists the members, each with its own figures. Programs find them by their `cycle`. */
static void put_cycle(struct graph_printer *printer, uint32_t number, size_t most_members)
{
    const struct callgraph *graph = printer->graph;
    const struct cycle *cycle = &graph->cycles.items[number - 1];
    printer->marks.cycle = true;
    struct weight self = {0};
    VEC_EACH (member, &cycle->members)
        weight_add(&self, graph->nodes.items[*member].self);
    AUTO_FREE char *label = text_format("[cycle %u]", number);
    struct graph_row row = {.relation = "cycle",
                            .label = label,
                            .cycle = number,
                            .total = &cycle->total,
                            .self = &self,
                            .calls = &cycle->calls_in,
                            .has_all_calls = cycle->has_all_calls,
                            .divides = true,
                            .whole = graph->paths->whole.amount};
    graph_row_put(printer, &row);
    size_t count = cycle->members.count, shown = rows_shown(count, most_members);
    for (size_t i = 0; printer->sheet.for_people && i < shown; i++) {
        row = function_row(graph, cycle->members.items[i]);
        AUTO_FREE char *member = text_format("  %s %s", i + 1 == count ? "└" : "├", row.label);
        row.label = member;
        row.cycle = 0;
        graph_row_put(printer, &row);
    }
    AUTO_FREE char *more = text_format("  └ … %s more", units_count((int64_t)(count - shown)).text);
    if (printer->sheet.for_people && shown < count)
        graph_row_put(printer, &(struct graph_row){.label = more});
}

/* The cycles come last: those of the entries that are shown. */
static void put_graph(struct graph_printer *printer, size_t rows)
{
    const struct callgraph *graph = printer->graph;
    size_t shown = rows_shown(graph->entries.count, graph->is_picked ? 0 : rows);
    size_t most = graph->is_picked ? rows : rows && printer->sheet.for_people ? MOST_ARCS : 0;
    AUTO_FREE bool *is_wanted = alloc_zeroed(graph->cycles.count + 1, sizeof *is_wanted);
    for (size_t i = 0; i < shown; i++) {
        if (i)
            put_gap(printer);
        put_entry(printer, graph->entries.items[i], most);
        is_wanted[graph->nodes.items[graph->entries.items[i]].cycle] = true;
    }
    for (uint32_t number = 1; number <= graph->cycles.count; number++) {
        if (!is_wanted[number])
            continue;
        put_gap(printer);
        put_cycle(printer, number, most);
    }
}

static void put_list(struct graph_printer *printer, size_t rows)
{
    routine_id id = printer->graph->entries.items[0];
    const struct graph_node *node = &printer->graph->nodes.items[id];
    note_jumps(printer, id);
    if (printer->sides == SIDE_CALLEES && printer->graph->has_totals && node->self.count)
        graph_row_put(printer, &(struct graph_row){.relation = "self",
                                                   .label = "[self]",
                                                   .total = &(struct inclusive){.weight = node->self},
                                                   .whole = node->total.weight.amount});
    put_side(printer, id, printer->sides, rows);
}

static void print_caption(const struct callgraph *graph, enum graph_side side, FILE *out)
{
    const struct routine *routine = &graph->paths->routines.items[graph->entries.items[0]];
    const struct inclusive *total = &graph->nodes.items[graph->entries.items[0]].total;
    AUTO_FREE char *name = shorten_name(routine->name, WIDEST_NAME);
    AUTO_FREE char *amount = metric_describe(graph->paths->metric, total->weight.amount);
    AUTO_FREE char *time =
        total->weight.count ? text_format("%s%s with its callees (%s of the session's), ",
                                          callgraph_is_partial(graph, total) ? "≥" : "", amount,
                                          units_share(total->weight.amount / graph->paths->whole.amount).text)
                            : text_copy(graph->has_totals ? "no samples, " : "");
    AUTO_FREE char *calls =
        isnan(routine->calls) && routine->calls_at_least <= 0
            ? text_copy("not counted")
            : text_format("%s%s call%s", isnan(routine->calls) ? "≥" : "",
                          units_count(routine->calls_at_least).text, plural(routine->calls_at_least));
    AUTO_FREE char *caption =
        text_format("%s of %s in %s: %s%s%s", side == SIDE_CALLERS ? "Callers" : "Callees", name,
                    routine->module ? routine->module : "?", time, calls,
                    routine->also_inlined ? ". Its inlined copies are left out" : "");
    text_print_wrapped(out, "", caption);
    fputc('\n', out);
}

static void put_rows(struct graph_printer *printer, size_t rows)
{
    graph_row_put(printer, &(struct graph_row){0});
    printer->sheet.naming = false;
    (printer->sides == SIDE_BOTH ? put_graph : put_list)(printer, rows);
    table_end(printer->sheet.table);
}

/* Leaves out the room for marks that none of the entries can have. */
static void fit_columns(struct graph_printer *printer, size_t shown)
{
    const struct callgraph *graph = printer->graph;
    for (size_t i = 0; i < shown; i++) {
        routine_id id = graph->entries.items[i];
        printer->has_stars |= printer->sides == SIDE_BOTH && graph->paths->routines.items[id].also_inlined;
        for (enum graph_side side = SIDE_CALLERS; side <= SIDE_CALLEES; side++) {
            VEC_EACH (index, arcs_of(graph, id, side)) {
                const struct arc *arc = &graph->arcs.items[*index];
                printer->has_ways |=
                    (printer->sides & side) && (arc->kind != ARC_CALL || callgraph_is_recursive(graph, arc));
            }
        }
    }
}

void callgraph_print(const struct callgraph *graph, enum graph_side sides, size_t rows,
                     enum table_format format, FILE *out)
{
    struct graph_printer printer = {.graph = graph, .sides = sides, .sheet = sheet_begin(format, out)};
    size_t shown = rows_shown(graph->entries.count, graph->is_picked ? 0 : rows);
    fit_columns(&printer, shown);
    if (format == FORMAT_TABLE && sides != SIDE_BOTH)
        print_caption(graph, sides, out);
    put_rows(&printer, rows);
    if (format != FORMAT_TABLE)
        return;
    if (sides == SIDE_BOTH) {
        sheet_print_rest(graph->entries.count - shown, "function", 0, out);
        fputc('\n', out);
        text_print_wrapped(
            out, "", "Callers are above each function and callees below, with the figures of that edge.");
    } else {
        size_t count = arcs_of(graph, graph->entries.items[0], sides)->count;
        sheet_print_rest(count - rows_shown(count, rows), sides == SIDE_CALLERS ? "caller" : "callee", 0,
                         out);
    }
    printer.marks.stackless = graph->paths->metric->event && !graph->has_totals;
    graph_marks_print(&printer.marks, out);
}
