#include "report/graph/row.h"

#include <math.h>

const struct arc_words arc_kinds[] = {
    [ARC_CALL] = {"", "call", ""},
    [ARC_TAIL] = {"jump", "tail", "a tail jump"},
    [ARC_AFAR] = {"…jump", "afar",
                  "tail jumps by an unknown function, after a call by this caller. That call's row may have "
                  "the same time"},
    [ARC_EITHER] = {"either", "either", "calls, or tail jumps after another call; they cannot be told apart"},
    [ARC_UNSPLIT] = {"unsplit", "unsplit",
                     "time that came by one of several edges, which stacks cannot tell apart, as they lack "
                     "the functions that jumped"},
    [ARC_SAMPLED] = {"stack", "sampled",
                     "seen only on stacks: the callee or a function on the way is not counted, or was "
                     "entered before the recording or in its middle"},
};

static const struct metric *metric_of(const struct graph_printer *printer)
{
    return printer->graph->paths->metric;
}

static double unit_of(const struct graph_printer *printer)
{
    const struct per_unit *per = metric_of(printer)->per;
    return per->name ? (double)per->calls : 1;
}

static double bound_of(const struct metric *metric)
{
    return metric->event ? measure_bound(metric->event->per_sample * metric->scale) : (double)NAN;
}

static double error_of(const struct inclusive *sum)
{
    return sum ? measure_error((struct measure){.samples = sum->weight.count}) : (double)NAN;
}

/* NAN if the row has no figure per call. */
static double divisor_of(const struct graph_row *row)
{
    return row->divides && row->calls && row->has_all_calls && *row->calls > 0 ? (double)*row->calls
                                                                               : (double)NAN;
}

static char *show_amount(struct graph_printer *printer, const struct inclusive *sum, double divisor)
{
    const struct metric *metric = metric_of(printer);
    figure_maker *show = metric->is_time ? units_duration : units_amount;
    if (!sum || isnan(divisor))
        return text_copy("");
    bool partial = callgraph_is_partial(printer->graph, sum);
    if (sum->weight.count > 0) {
        printer->marks.at_least |= partial;
        return text_format("%s%s", partial ? "≥" : "", show(sum->weight.amount / divisor).text);
    }
    if (partial || isnan(bound_of(metric))) {
        printer->marks.unknown = true;
        return text_copy("-");
    }
    printer->marks.below = true;
    return text_format("<%s", units_roughly(bound_of(metric) / divisor, show).text);
}

static char *show_calls(struct graph_printer *printer, const struct graph_row *row)
{
    bool is_starred =
        !row->arc && row->calls && printer->graph->paths->routines.items[row->routine].also_inlined;
    const char *after = is_starred ? "*" : printer->has_stars ? " " : "";
    printer->marks.inlined |= is_starred;
    if (!row->calls)
        return text_copy("");
    if (!row->has_all_calls && *row->calls <= 0) {
        printer->marks.unknown = true;
        return text_format("-%s", after);
    }
    printer->marks.at_least |= !row->has_all_calls;
    printer->marks.uncalled |= *row->calls == 0;
    struct figure calls = metric_of(printer)->per->name ? units_amount((double)*row->calls / unit_of(printer))
                                                        : units_count(*row->calls);
    return text_format("%s%s%s", row->has_all_calls ? "" : "≥", calls.text, after);
}

static char *show_way(struct graph_printer *printer, const struct graph_row *row)
{
    if (!row->arc)
        return row->cycle ? text_format("cycle %u", row->cycle) : text_copy("");
    bool is_recursive = callgraph_is_recursive(printer->graph, row->arc);
    const char *word = arc_kinds[row->arc->kind].word;
    printer->marks.kinds[row->arc->kind] = true;
    printer->marks.recursive |= is_recursive;
    return text_format("%s%s%s", word, *word && is_recursive ? " " : "", is_recursive ? "↻" : "");
}

/* Frees the text. */
static void put_cell(const struct graph_printer *printer, struct field field, char *text)
{
    sheet_text(printer->sheet, field, COLUMN_FIGURE, text);
    free(text);
}

static void put_for_people(struct graph_printer *printer, const struct graph_row *row)
{
    const struct metric *metric = metric_of(printer);
    const struct routine *routine = &printer->graph->paths->routines.items[row->routine];
    bool per = metric->per->name, has_totals = printer->graph->has_totals,
         is_whole = printer->sides == SIDE_BOTH;
    if (has_totals) {
        double amount = row->total && row->whole > 0 ? row->total->weight.amount : 0;
        put_cell(printer, OPTIONAL_FIELD("share", NULL),
                 text_copy(amount > 0 ? units_share(amount / row->whole).text : ""));
        put_cell(printer, TABLE_FIELD(per ? "total per" : "total"),
                 show_amount(printer, row->total, unit_of(printer)));
    }
    if (metric->event && is_whole)
        put_cell(printer, (struct field){per ? "self per" : "self", NULL, has_totals},
                 show_amount(printer, row->self ? &(struct inclusive){.weight = *row->self} : NULL,
                             unit_of(printer)));
    AUTO_FREE char *calls = text_format("%s%s", per ? "calls per" : "calls", printer->has_stars ? " " : "");
    put_cell(printer, TABLE_FIELD(calls), show_calls(printer, row));
    if (has_totals) {
        put_cell(printer, TABLE_FIELD("total/call"), show_amount(printer, row->total, divisor_of(row)));
        put_cell(printer, TABLE_FIELD("error"), text_copy(units_error(error_of(row->total)).text));
        printer->marks.error |= !isnan(error_of(row->total));
    }
    if (printer->has_ways)
        put_cell(printer, TABLE_FIELD("via"), show_way(printer, row));
    const char *heading = is_whole ? "function" : printer->sides == SIDE_CALLERS ? "caller" : "callee";
    sheet_text(printer->sheet, TABLE_FIELD(heading), COLUMN_NAME, row->label ? row->label : "");
    sheet_text(printer->sheet, OPTIONAL_FIELD("module", NULL), COLUMN_PLAIN,
               routine->module ? routine->module : "");
}

/* An amount's key has its unit before the suffix. */
static void put_amount(const struct graph_printer *printer, const char *name, const char *suffix,
                       double value)
{
    AUTO_FREE char *key = text_format("%s%s%s", name, metric_of(printer)->is_time ? "_ns" : "", suffix);
    (strstr(suffix, "_per") ? sheet_real : sheet_whole)(printer->sheet, DATA_FIELD(key), NULL, value);
}

static void put_amounts(const struct graph_printer *printer, const struct graph_row *row)
{
    const struct metric *metric = metric_of(printer);
    const struct inclusive *sum = printer->graph->has_totals ? row->total : NULL;
    double seen = sum ? sum->weight.amount : (double)NAN;
    double total = known_if(sum && !callgraph_is_partial(printer->graph, sum), seen),
           per_call = total / divisor_of(row);
    double self = metric->event && row->self ? row->self->amount : (double)NAN;
    sheet_real(printer->sheet, DATA_FIELD("share"), NULL, seen / row->whole);
    sheet_int(printer->sheet, DATA_FIELD("samples"), COLUMN_PLAIN, sum, sum ? sum->weight.count : 0);
    put_amount(printer, "total", "", total);
    put_amount(printer, "total", "_at_least", seen);
    put_amount(printer, "total", "_per_call", known_if(total > 0, per_call));
    put_amount(printer, "total", "_per_call_error", per_call * error_of(sum));
    put_amount(printer, "total", "_per_call_below", known_if(total == 0, bound_of(metric) / divisor_of(row)));
    if (metric->per->name)
        put_amount(printer, "total", "_per", total / unit_of(printer));
    if (printer->sides != SIDE_BOTH)
        return;
    put_amount(printer, "self", "",
               known_if(!callgraph_is_partial(printer->graph, &(struct inclusive){0}), self));
    put_amount(printer, "jumped", "",
               known_if(row->routine && !row->arc,
                        seen - printer->graph->nodes.items[row->routine].on_stack.weight.amount));
}

static void put_for_programs(const struct graph_printer *printer, const struct graph_row *row)
{
    struct sheet sheet = printer->sheet;
    const struct routine *routines = printer->graph->paths->routines.items;
    const struct routine *entry = &routines[row->entry], *routine = &routines[row->routine];
    int64_t calls = row->calls ? *row->calls : 0;
    bool is_exact = row->calls && row->has_all_calls;
    if (printer->sides == SIDE_BOTH) {
        sheet_text(sheet, DATA_FIELD("entry"), COLUMN_PLAIN, row->entry ? entry->name : NULL);
        sheet_int(sheet, DATA_FIELD("entry_id"), COLUMN_PLAIN, entry->function_id != 0, entry->function_id);
    }
    sheet_text(sheet, DATA_FIELD("relation"), COLUMN_PLAIN, row->relation);
    sheet_text(sheet, DATA_FIELD("function"), COLUMN_PLAIN, row->routine ? routine->name : row->label);
    sheet_text(sheet, DATA_FIELD("module"), COLUMN_PLAIN, routine->module);
    sheet_int(sheet, DATA_FIELD("function_id"), COLUMN_PLAIN, routine->function_id != 0,
              routine->function_id);
    sheet_text(sheet, DATA_FIELD("via"), COLUMN_PLAIN, row->arc ? arc_kinds[row->arc->kind].key : NULL);
    sheet_int(sheet, DATA_FIELD("calls"), COLUMN_PLAIN, is_exact, calls);
    sheet_int(sheet, DATA_FIELD("calls_at_least"), COLUMN_PLAIN, row->calls, calls);
    if (metric_of(printer)->per->name)
        sheet_real(sheet, DATA_FIELD("calls_per"), NULL,
                   known_if(is_exact, (double)calls / unit_of(printer)));
    sheet_int(sheet, DATA_FIELD("all_calls"), COLUMN_PLAIN, !isnan(routine->calls), routine->calls_at_least);
    put_amounts(printer, row);
    sheet_int(sheet, DATA_FIELD("recursive"), COLUMN_PLAIN, row->arc,
              row->arc && callgraph_is_recursive(printer->graph, row->arc));
    sheet_int(sheet, DATA_FIELD("cycle"), COLUMN_PLAIN, row->cycle != 0, row->cycle);
}

void graph_row_put(struct graph_printer *printer, const struct graph_row *row)
{
    if (printer->sheet.for_people)
        put_for_people(printer, row);
    else
        put_for_programs(printer, row);
}

void graph_marks_print(const struct graph_marks *marks, FILE *out)
{
    const struct key_line key[] = {
        {marks->error, "± ", "the sampling error of the totals, at 95% confidence"},
        {marks->below, "< ", "no samples, so below this at 95% confidence"},
        {marks->at_least, "≥ ", "at least this: partly counted, filtered, or more samples may belong here"},
        {marks->unknown, "- ", "not known"},
        {marks->inlined, "* ", "also inlined: those copies are no calls, and their time is their callers'"},
        {marks->recursive, "↻ ", "part of a recursion. Each row counts a sample once, but the rows overlap"},
        {marks->cycle, "cycle: ",
         "functions that all lead to each other. [cycle N] has their time once, and the calls from outside; "
         "its members follow"},
        {marks->uncalled, "0 calls: ", UNCALLED_MEANING},
        {marks->kinds[ARC_TAIL], "jump: ", arc_kinds[ARC_TAIL].meaning},
        {marks->kinds[ARC_AFAR], "…jump: ", arc_kinds[ARC_AFAR].meaning},
        {marks->kinds[ARC_EITHER], "either: ", arc_kinds[ARC_EITHER].meaning},
        {marks->kinds[ARC_UNSPLIT], "unsplit: ", arc_kinds[ARC_UNSPLIT].meaning},
        {marks->kinds[ARC_SAMPLED], "stack: ", arc_kinds[ARC_SAMPLED].meaning},
        {marks->stackless, "", "Time along an edge needs stacks; record without --stacks none."},
        {marks->jumped, "",
         "A total here includes what the function reached by tail jumps, which other views leave out."},
    };
    sheet_print_key(key, COUNT_OF(key), out);
}
