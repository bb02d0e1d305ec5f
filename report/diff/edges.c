/* Call edges, by the pairs at their ends. Call sites are summed, as their addresses change with the build. */
#include "base/map.h"
#include "report/diff/figures.h"
#include "report/diff/pairing.h"
#include "report/text/text.h"

#include <math.h>

#define USUAL_EDGES 15

static void gather_edges(struct diff *diff, enum side_index side, struct map *places)
{
    VEC_EACH (edge, &diff->sides[side].edges) {
        const struct change *caller = &diff->changes.items[edge->caller->pair - 1];
        const struct change *callee = &diff->changes.items[edge->callee->pair - 1];
        bool is_internal = caller == callee && function_is_part(edge->callee) && edge->caller != edge->callee;
        if (is_internal || (!caller->is_picked && !callee->is_picked))
            continue;
        union map_value *place = map_put(places, edge->caller->pair << 32 | edge->callee->pair);
        if (!place->number) {
            VEC_PUSH(&diff->edges, (struct edge_change){.caller = caller, .callee = callee});
            place->number = diff->edges.count;
        }
        struct count *count = &diff->edges.items[place->number - 1].counts[side];
        count->calls = saturated_sum(count->calls, edge->calls);
    }
}

static int compare_edges(const void *first, const void *second)
{
    const struct edge_change *a = first, *b = second;
    int by_size = COMPARE(fmax(fabs(b->calls), 0), fmax(fabs(a->calls), 0));
    if (!a->trend != !b->trend)
        return a->trend ? -1 : 1;
    if (by_size)
        return by_size;
    return a->callee != b->callee ? COMPARE(a->callee, b->callee) : COMPARE(a->caller, b->caller);
}

void diff_compare_edges(struct diff *diff)
{
    CLEANUP(map_free) struct map places = {0};
    gather_edges(diff, BASE, &places);
    gather_edges(diff, NEWER, &places);
    VEC_EACH (edge, &diff->edges) {
        struct count *counts = edge->counts;
        for (int side = 0; side < SIDES; side++)
            counts[side].is_exact = edge->callee->halves[side].count.is_exact;
        edge->calls = diff_calls(diff, counts[BASE], counts[NEWER]);
        if (!diff_calls_are_small(diff, counts[BASE], counts[NEWER]))
            edge->trend = diff_calls_trend(diff, counts[BASE], counts[NEWER]);
    }
    VEC_SORT(&diff->edges, compare_edges);
}

static bool has_changed(const struct edge_change *edge)
{
    return edge->trend || fabs(edge->calls) > 0;
}

static const char *edge_verdict(const struct edge_change *edge)
{
    if (!has_changed(edge))
        return isnan(edge->calls) ? "unknown" : "same";
    if (!edge->counts[BASE].calls || !edge->counts[NEWER].calls)
        return edge->counts[BASE].calls ? "gone" : "new";
    return edge->trend > 0 ? "more calls" : edge->trend < 0 ? "fewer calls" : "slight";
}

static void put_edge(struct sheet sheet, const struct diff *diff, const struct edge_change *edge)
{
    diff_put_counts(sheet, diff, edge->counts[BASE], edge->counts[NEWER]);
    sheet_text(sheet, FIELD("verdict", "verdict"), COLUMN_PLAIN, edge_verdict(edge));
    sheet_text(sheet, FIELD("caller", "caller"), COLUMN_NAME, edge->caller->name);
    sheet_text(sheet, DATA_FIELD("caller_module"), COLUMN_PLAIN, edge->caller->module);
    sheet_text(sheet, DATA_FIELD("caller_file"), COLUMN_PATH, edge->caller->file);
    sheet_text(sheet, FIELD("callee", "callee"), COLUMN_NAME, edge->callee->name);
    sheet_text(sheet, OPTIONAL_FIELD("module", "callee_module"), COLUMN_PLAIN, edge->callee->module);
    sheet_text(sheet, DATA_FIELD("callee_file"), COLUMN_PATH, edge->callee->file);
}

void diff_print_edges(const struct diff *diff, struct diff_layout layout, FILE *out)
{
    size_t changed = VEC_PARTITION_POINT(&diff->edges, edge, has_changed(edge));
    size_t listed = layout.format == FORMAT_TABLE ? changed : diff->edges.count;
    size_t shown = diff_rows_shown(layout, listed, USUAL_EDGES);
    if (layout.format == FORMAT_TABLE && !changed) {
        text_print_wrapped(out, "", "No call edge is known to have changed.");
        return;
    }
    struct sheet sheet = sheet_begin(layout.format, out);
    static const struct change nothing;
    put_edge(sheet, diff, &(struct edge_change){.caller = &nothing, .callee = &nothing});
    sheet.naming = false;
    for (size_t i = 0; i < shown; i++)
        put_edge(sheet, diff, &diff->edges.items[i]);
    table_end(sheet.table);
    if (layout.format == FORMAT_TABLE)
        sheet_print_rest(listed - shown, "changed edge", 0, out);
}
