/* Callgrind's format, for KCachegrind and callgrind_annotate.
 *
 * Readers take a function's calls and its inclusive cost from the calls into it, and callgrind_annotate
 * takes a call with a count of 0 for the caller's own cost. So time that went along no counted edge cannot
 * lead to a counted function without adding to its count. It leads to a marked copy of the name instead. */
#include "report/export/formats.h"
#include "report/text/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#define NO_FILE "???"
#define NO_CALLS (-1)

/* A sampled instruction's own cost. */
struct cost {
    routine_id routine;
    const struct stored_frame *frame;
    double amount;
};

/* All arcs from one function to another. */
struct call {
    routine_id callee;
    int64_t count;
    double amount;
};

struct callgrind {
    const struct export *export;
    FILE *out;
    bool has_amounts, has_calls;
    VEC(struct cost) costs; /* by routine and address */
    struct map numbers;     /* of names, by the hash of their kind and text */
};

static void callgrind_free(struct callgrind *callgrind)
{
    VEC_FREE(&callgrind->costs);
    map_free(&callgrind->numbers);
}

/* Each name is spelt once, after a number that stands for it from then on. */
static void put_name(struct callgrind *callgrind, const char *key, const char *kind, const char *text)
{
    AUTO_FREE char *name = text_harmless(text && text[strspn(text, " ")] ? text : NO_FILE);
    union map_value *number =
        map_put(&callgrind->numbers, hash_bytes(hash_bytes(0, kind, strlen(kind)), name, strlen(name)));
    if (number->number) {
        fprintf(callgrind->out, "%s=(%" PRIu64 ")\n", key, number->number);
    } else {
        number->number = callgrind->numbers.count;
        fprintf(callgrind->out, "%s=(%" PRIu64 ") %s\n", key, number->number, name);
    }
}

/* Returns the function's source, which may be unknown. */
static struct profile_function put_function(struct callgrind *callgrind, routine_id id, bool is_callee,
                                            bool is_marked)
{
    const struct routine *routine = &callgrind->export->paths.routines.items[id];
    const struct profile_function *found =
        profile_function_with(&callgrind->export->profile, routine->function_id);
    struct profile_function source = found ? *found : (struct profile_function){0};
    AUTO_FREE char *plain = export_name(callgrind->export, routine);
    is_marked |= export_lacks_calls(callgrind->export, routine);
    AUTO_FREE char *name = text_format("%s%s", plain, is_marked ? UNKNOWN_CALLS_MARK : "");
    put_name(callgrind, is_callee ? "cob" : "ob", "ob", routine->module_path);
    put_name(callgrind, is_callee ? "cfi" : "fl", "fl", source.file);
    put_name(callgrind, is_callee ? "cfn" : "fn", "fn", name);
    return source;
}

/* NO_CALLS leaves the figure out, which callgrind_annotate tells from 0. */
static void put_cost(const struct callgrind *callgrind, int64_t address, int64_t line, double amount,
                     int64_t calls)
{
    fprintf(callgrind->out, "0x%" PRIx64 " %" PRId64, (uint64_t)address, line);
    if (callgrind->has_amounts)
        fprintf(callgrind->out, " %" PRId64, export_whole(amount));
    if (callgrind->has_calls && calls != NO_CALLS)
        fprintf(callgrind->out, " %" PRId64, calls);
    fputc('\n', callgrind->out);
}

static int compare_costs(const void *first, const void *second)
{
    const struct cost *a = first, *b = second;
    return a->routine != b->routine ? COMPARE(a->routine, b->routine)
                                    : COMPARE(a->frame->address, b->frame->address);
}

static void gather_costs(struct callgrind *callgrind)
{
    const struct paths *paths = &callgrind->export->paths;
    AUTO_FREE double *amounts = alloc_zeroed(paths->table.frames.count + 1, sizeof *amounts);
    VEC_EACH (path, &paths->list)
        amounts[path_frame(paths, path, 0)] += path->weight.amount;
    for (size_t i = 0; i < paths->table.frames.count; i++)
        if (amounts[i] > 0)
            VEC_PUSH(&callgrind->costs, (struct cost){paths->routine_of_frame.items[i],
                                                      &paths->table.frames.items[i], amounts[i]});
    VEC_SORT(&callgrind->costs, compare_costs);
}

/* A line of another file would make a second function of it in callgrind_annotate. */
static void put_own_costs(const struct callgrind *callgrind, routine_id id,
                          const struct profile_function *source)
{
    for (size_t i = VEC_PARTITION_POINT(&callgrind->costs, cost, cost->routine < id);
         i < callgrind->costs.count && callgrind->costs.items[i].routine == id; i++) {
        const struct stored_frame *frame = callgrind->costs.items[i].frame;
        bool is_same_file = frame->file && source->file && strcmp(frame->file, source->file) == 0;
        put_cost(callgrind, frame->address, is_same_file ? frame->line : source->line,
                 callgrind->costs.items[i].amount, NO_CALLS);
    }
}

/* What is entered without a return address, as _start is, has its time in stacks that show no caller. */
static double rootless_amount(const struct callgraph *graph, const struct arc *arc)
{
    const struct routine *caller = &graph->paths->routines.items[arc->caller];
    if (!caller->module || strcmp(caller->module, "[unknown]") != 0 || arc->kind != ARC_EITHER)
        return 0;
    double amount = graph->nodes.items[arc->callee].total.weight.amount;
    VEC_EACH (index, &graph->nodes.items[arc->callee].in)
        amount -= graph->arcs.items[*index].outermost;
    return amount;
}

static int compare_calls(const void *first, const void *second)
{
    return COMPARE(((const struct call *)first)->callee, ((const struct call *)second)->callee);
}

static void put_call(struct callgrind *callgrind, const struct routine *caller, int64_t line,
                     struct call call)
{
    if (call.count <= 0 && !export_whole(call.amount))
        return;
    int64_t callee_line = put_function(callgrind, call.callee, true, call.count <= 0).line;
    fprintf(callgrind->out, "calls=%" PRId64 " 0x%" PRIx64 " %" PRId64 "\n", call.count > 0 ? call.count : 1,
            (uint64_t)callgrind->export->paths.routines.items[call.callee].address, callee_line);
    put_cost(callgrind, caller->address, line, call.amount, call.count > 0 ? call.count : NO_CALLS);
}

static void put_calls(struct callgrind *callgrind, routine_id id, int64_t line)
{
    const struct callgraph *graph = &callgrind->export->graph;
    AUTO_VEC VEC(struct call) calls = {0};
    VEC_EACH (index, &graph->nodes.items[id].out) {
        const struct arc *arc = &graph->arcs.items[*index];
        VEC_PUSH(&calls,
                 (struct call){arc->callee, arc->calls, arc->outermost + rootless_amount(graph, arc)});
    }
    VEC_SORT(&calls, compare_calls);
    VEC_EACH (call, &calls) {
        if (call + 1 < calls.items + calls.count && call[1].callee == call->callee) {
            call[1].count = saturated_sum(call[1].count, call->count);
            call[1].amount += call->amount;
        } else {
            put_call(callgrind, &graph->paths->routines.items[id], line, *call);
        }
    }
}

static void put_entry(struct callgrind *callgrind, routine_id id)
{
    const struct routine *routine = &callgrind->export->paths.routines.items[id];
    fputc('\n', callgrind->out);
    struct profile_function source = put_function(callgrind, id, false, false);
    bool has_figure = !isnan(routine->calls) || routine->calls_at_least > 0;
    put_cost(callgrind, routine->address, source.line, 0, has_figure ? routine->calls_at_least : NO_CALLS);
    put_own_costs(callgrind, id, &source);
    if (callgrind->export->profile.session.has_edges)
        put_calls(callgrind, id, source.line);
}

/* An event's short name is a word of letters and digits. */
static void put_event_name(const struct metric *metric, FILE *out)
{
    if (metric->is_time || !isalpha((unsigned char)*metric->event->name))
        fputs(metric->is_time ? "ns" : "e", out);
    for (const char *c = metric->event->name; *c && !metric->is_time; c++)
        if (isalnum((unsigned char)*c))
            fputc(*c, out);
}

static void put_header(const struct callgrind *callgrind)
{
    const struct export *export = callgrind->export;
    FILE *out = callgrind->out;
    AUTO_FREE char *command = text_harmless(export->profile.session.command);
    fprintf(out, "# callgrind format\nversion: 1\ncreator: tripline\npid: %" PRId64 "\ncmd: %s\n",
            export->profile.session.pid, command);
    VEC_EACH (line, &export->header) {
        AUTO_FREE char *text = text_harmless(line->text);
        fprintf(out, "desc: %s: %s\n", line->topic, text);
    }
    fputs("positions: instr line\nevents:", out);
    if (callgrind->has_amounts) {
        fputc(' ', out);
        put_event_name(&export->metric, out);
    }
    fputs(callgrind->has_calls ? " Calls\n" : "\n", out);
}

static void put_totals(const struct callgrind *callgrind)
{
    const struct export *export = callgrind->export;
    int64_t amount = 0, calls = 0;
    VEC_EACH (cost, &callgrind->costs)
        amount = saturated_sum(amount, export_whole(cost->amount));
    VEC_EACH (id, &export->graph.entries)
        calls = saturated_sum(calls, export->paths.routines.items[*id].calls_at_least);
    fputs("\ntotals:", callgrind->out);
    if (callgrind->has_amounts)
        fprintf(callgrind->out, " %" PRId64, amount);
    if (callgrind->has_calls)
        fprintf(callgrind->out, " %" PRId64, calls);
    fputc('\n', callgrind->out);
}

struct error *callgrind_write(struct export *export, FILE *out)
{
    const struct profile_session *session = &export->profile.session;
    CLEANUP(callgrind_free)
    struct callgrind callgrind = {
        .export = export, .out = out, .has_amounts = export->metric.event, .has_calls = session->counted};
    TRY(export_needs_figures(export));
    TRY(export_load_graph(export));
    export_end_reading(export);
    export_warn_of_uncounted(export, "any that show are marked" UNKNOWN_CALLS_MARK);
    if (!session->has_edges)
        export_warn(export,
                    "there is no call graph and no inclusive cost, as this format needs a count on each "
                    "edge; record with -g, or export as pprof");
    else if (callgrind.has_amounts && !session->stacks)
        export_warn(export, "inclusive costs are unknown, as the session has no stacks");
    gather_costs(&callgrind);
    put_header(&callgrind);
    VEC_EACH (id, &export->graph.entries)
        put_entry(&callgrind, *id);
    if (session->has_edges && export->graph.nodes.items[export->paths.truncated].out.count)
        put_entry(&callgrind, export->paths.truncated);
    put_totals(&callgrind);
    return NULL;
}
