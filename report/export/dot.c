/* The call graph for Graphviz. Labels are for people; attributes beside them have the exact figures. */
#include "image/origin.h"
#include "report/export/formats.h"
#include "report/export/module.h"
#include "report/text/shorten.h"
#include "report/text/text.h"

#include <inttypes.h>
#include <math.h>

#define LABEL_WIDTH 48
#define TITLE_WIDTH 120
#define LONGEST_TEXT 1000 /* characters; dot fails on a string of 16 KiB */
#define NOTABLE_SHARE 0.005
#define EDGE_MARGIN "   " /* keeps a label off its line */

struct candidate {
    routine_id id;
    bool is_minor; /* a system library's, and not notable */
    double share;  /* of the time or of the calls, whichever is larger */
};

struct dot {
    struct export *export;
    FILE *out;
    VEC(struct candidate) shown;
    bool *is_shown; /* by routine */
};

static void dot_free(struct dot *dot)
{
    VEC_FREE(&dot->shown);
    free(dot->is_shown);
}

/* For the inside of a quoted string, where Graphviz obeys both backslashes and HTML's entities. */
static void put_text(FILE *out, const char *text)
{
    AUTO_FREE char *harmless = text_harmless(text);
    const char *rest = harmless;
    for (size_t i = 0; *rest && i < LONGEST_TEXT; i++) {
        struct glyph glyph = text_next_glyph(&rest);
        if (glyph.code == '"' || glyph.code == '\\')
            fputc('\\', out);
        if (glyph.code == '&')
            fputs("&amp;", out);
        else if (glyph.code == 0xfffe || glyph.code == 0xffff) /* which XML forbids */
            fputc('?', out);
        else
            fwrite(glyph.bytes, 1, glyph.size, out);
    }
    fputs(*rest ? "…" : "", out);
}

static double share_of(double part, double whole)
{
    return whole > 0 ? fmin(part / whole, 1) : 0;
}

static double time_share(const struct dot *dot, double amount)
{
    return share_of(amount, dot->export->paths.whole.amount);
}

static double call_share(const struct dot *dot, int64_t calls)
{
    return share_of((double)calls, (double)dot->export->profile.calls);
}

static int compare_candidates(const void *first, const void *second)
{
    const struct candidate *a = first, *b = second;
    if (a->is_minor != b->is_minor)
        return COMPARE(a->is_minor, b->is_minor);
    return a->share != b->share ? COMPARE(b->share, a->share) : COMPARE(a->id, b->id);
}

/* `module` may be NULL. */
static void choose_nodes(struct dot *dot, const struct export_module *module)
{
    struct export *export = dot->export;
    VEC_EACH (id, &export->graph.entries) {
        const struct routine *routine = &export->paths.routines.items[*id];
        const struct graph_node *node = &export->graph.nodes.items[*id];
        double share = fmax(time_share(dot, fmax(node->total.weight.amount, node->self.amount)),
                            call_share(dot, routine->calls_at_least));
        bool is_system =
            routine_is_in_kernel(routine) || origin_of(routine->module_path) == ORIGIN_SYSTEM_LIBRARY;
        if (!module || routine->module_id == module->id)
            VEC_PUSH(&dot->shown, (struct candidate){*id, is_system && share < NOTABLE_SHARE, share});
    }
    VEC_SORT(&dot->shown, compare_candidates);
    if (export->options.nodes && dot->shown.count > export->options.nodes) {
        export_warn(export, "the graph has %s of %s functions; -n 0 shows all",
                    units_count((int64_t) export->options.nodes).text,
                    units_count((int64_t)dot->shown.count).text);
        dot->shown.count = export->options.nodes;
    }
    dot->is_shown = alloc_zeroed(export->paths.routines.count, sizeof *dot->is_shown);
    VEC_EACH (node, &dot->shown)
        dot->is_shown[node->id] = true;
}

static void label_amount(const struct dot *dot, const char *what, double amount, bool is_partial)
{
    const struct metric *metric = &dot->export->metric;
    if (amount > 0)
        fprintf(dot->out, "%s%s%s (%s)\\n", what, is_partial ? "≥" : "",
                (metric->is_time ? units_duration : units_amount)(amount).text,
                units_share(time_share(dot, amount)).text);
}

static void label_calls(const struct dot *dot, int64_t calls, bool is_exact, const char *noun)
{
    if (is_exact || calls > 0)
        fprintf(dot->out, "%s%s %s%s\\n", is_exact ? "" : "≥", units_count(calls).text, noun, plural(calls));
    else
        fputs("calls unknown\\n", dot->out);
}

/* As in the SQL views, a lower bound has a name of its own. */
static void put_amount(const struct dot *dot, const char *name, double amount, bool is_partial)
{
    fprintf(dot->out, ", %s%s%s=%" PRId64, name, dot->export->metric.is_time ? "_ns" : "",
            is_partial ? "_at_least" : "", export_whole(amount));
}

static void put_calls(const struct dot *dot, int64_t calls, bool is_exact)
{
    fprintf(dot->out, ", calls%s=%" PRId64, is_exact ? "" : "_at_least", calls);
}

static void put_node(const struct dot *dot, routine_id id)
{
    const struct export *export = dot->export;
    const struct routine *routine = &export->paths.routines.items[id];
    const struct graph_node *node = &export->graph.nodes.items[id];
    const struct profile_function *function = profile_function_with(&export->profile, routine->function_id);
    bool is_partial = callgraph_is_partial(&export->graph, &node->total);
    bool is_filtered =
        export->metric.event && (export->metric.event->is_data_filtered || (function && function->filtered));
    AUTO_FREE char *name = export_name(export, routine);
    AUTO_FREE char *harmless = text_harmless(routine->name);
    AUTO_FREE char *short_name = shorten_name(harmless, LABEL_WIDTH);
    fprintf(dot->out, "    n%" PRIu32 " [label=\"", id);
    put_text(dot->out, short_name);
    fputs("\\n", dot->out);
    put_text(dot->out, routine->module ? routine->module : "");
    fputs("\\n", dot->out);
    if (export->profile.session.counted)
        label_calls(dot, routine->calls_at_least, !isnan(routine->calls), "call");
    label_amount(dot, "total ", node->total.weight.amount, is_partial);
    label_amount(dot, "self ", node->self.amount, is_filtered);
    fputs("\", tooltip=\"", dot->out);
    put_text(dot->out, name);
    double heat =
        export->metric.event ? time_share(dot, node->self.amount) : call_share(dot, routine->calls_at_least);
    fprintf(dot->out, "\", fillcolor=\"0.05 %.3f 1\"", 0.75 * sqrt(heat));
    if (export->profile.session.counted)
        put_calls(dot, routine->calls_at_least, !isnan(routine->calls));
    if (export->metric.event)
        put_amount(dot, "self", node->self.amount, is_filtered);
    if (export->graph.has_totals)
        put_amount(dot, "total", node->total.weight.amount, is_partial);
    fputs("];\n", dot->out);
}

static void put_edge(const struct dot *dot, const struct arc *arc)
{
    static const char *const nouns[] = {[ARC_CALL] = "call",
                                        [ARC_TAIL] = "tail call",
                                        [ARC_AFAR] = "indirect tail call",
                                        [ARC_EITHER] = "call"};
    const struct callgraph *graph = &dot->export->graph;
    bool is_exact = !isnan(graph->paths->routines.items[arc->callee].calls);
    bool is_partial = callgraph_is_partial(graph, &arc->total);
    double amount = arc->total.weight.amount;
    fprintf(dot->out, "    n%" PRIu32 " -> n%" PRIu32 " [label=\"", arc->caller, arc->callee);
    if (arc_is_counted(arc)) {
        fputs(EDGE_MARGIN, dot->out);
        label_calls(dot, arc->calls, is_exact, nouns[arc->kind]);
    }
    label_amount(dot, EDGE_MARGIN, amount, is_partial);
    fprintf(dot->out, "\", penwidth=%.2f",
            1 + 4 * (graph->has_totals ? time_share(dot, amount) : call_share(dot, arc->calls)));
    if (arc_is_counted(arc))
        put_calls(dot, arc->calls, is_exact);
    else if (dot->export->profile.session.has_edges)
        fputs(", style=dashed", dot->out);
    if (graph->has_totals)
        put_amount(dot, "total", amount, is_partial);
    fputs("];\n", dot->out);
}

static void put_title_line(FILE *out, const char *text)
{
    AUTO_FREE char *harmless = text_harmless(text);
    AUTO_FREE char *line = shorten_end(harmless, TITLE_WIDTH);
    put_text(out, line);
    fputs("\\l", out);
}

static void put_title(const struct dot *dot)
{
    const struct export *export = dot->export;
    fputs("    graph [labelloc=t, labeljust=l, fontname=\"sans-serif\", tooltip=\" \", label=\"", dot->out);
    put_title_line(dot->out, export->profile.session.command);
    if (!export->metric.is_time)
        put_title_line(dot->out, export->metric.event->name);
    VEC_EACH (line, &export->header)
        if (line->is_warning)
            put_title_line(dot->out, line->text);
    fputs("\"];\n", dot->out);
}

struct error *dot_write(struct export *export, FILE *out)
{
    CLEANUP(dot_free) struct dot dot = {.export = export, .out = out};
    AUTO_MODULES export_modules modules = {0};
    TRY(export_needs_figures(export));
    if (export->options.module)
        TRY(export_modules_choose(export, &modules));
    TRY(export_load_graph(export));
    export_end_reading(export);
    choose_nodes(&dot, modules.items);
    if (!export->profile.session.has_edges && !export->graph.has_totals)
        export_warn(export, "the graph has no edges, as the session has no stacks; record with -g");
    fputs("digraph tripline {\n", out);
    put_title(&dot);
    fputs("    node [shape=box, style=filled, fontname=\"sans-serif\", fontsize=11];\n"
          "    edge [color=gray35, fontname=\"sans-serif\", fontsize=10];\n",
          out);
    VEC_EACH (node, &dot.shown)
        put_node(&dot, node->id);
    VEC_EACH (arc, &export->graph.arcs)
        if (dot.is_shown[arc->caller] && dot.is_shown[arc->callee])
            put_edge(&dot, arc);
    fputs("}\n", out);
    return NULL;
}
