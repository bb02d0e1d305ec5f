/* The table of functions. */
#include "base/map.h"
#include "report/diff/figures.h"
#include "report/text/text.h"

#include <math.h>

/* What a table has unless -n says otherwise. */
#define USUAL_CHANGED 25
#define USUAL_SLIGHT 5
#define USUAL_UNCHANGED 5

struct row {
    const struct change *change;
    enum importance importance;
    double ns, calls; /* the sizes of its change, which order rows of one importance */
};

typedef VEC(struct row) row_vec;

struct printer {
    const struct diff *diff;
    struct sheet sheet;
    bool has_time, has_counts;
    bool used_noise, used_several, used_bound;
    struct map namesakes; /* how many rows have each name and module */
};

static struct row row_of(const struct diff *diff, const struct change *change)
{
    struct count base = change->halves[BASE].count, newer = change->halves[NEWER].count;
    base.is_exact = newer.is_exact = true;
    double ns = change->importance == CHANGED_TIME ? fmax(fabs(change->ns), fabs(change->ns_from_speed))
                : change->importance == UNCHANGED  ? fabs(change->ns)
                                                   : fabs(change->ns_from_calls);
    return (struct row){change, change->gate >= GATE_UNKNOWN ? FAILS_GATE : change->importance, fmax(ns, 0),
                        fabs(diff_calls(diff, base, newer))};
}

static int compare_rows(const void *first, const void *second)
{
    const struct row *a = first, *b = second;
    if (a->importance != b->importance)
        return COMPARE(a->importance, b->importance);
    if (a->ns != b->ns)
        return COMPARE(b->ns, a->ns);
    return a->calls != b->calls ? COMPARE(b->calls, a->calls) : COMPARE(a->change, b->change);
}

static row_vec rows_of(const struct diff *diff)
{
    row_vec rows = {0};
    VEC_EACH (change, &diff->changes)
        if (change->is_picked && change->importance != IDLE)
            VEC_PUSH(&rows, row_of(diff, change));
    VEC_SORT(&rows, compare_rows);
    return rows;
}

/* The changes, and enough of the rest to show what noise looks like. */
static void keep_usual(row_vec *rows)
{
    size_t changed = USUAL_CHANGED, slight = USUAL_SLIGHT, unchanged = USUAL_UNCHANGED, kept = 0;
    VEC_EACH (row, rows) {
        size_t *room = row->importance == UNCHANGED          ? &unchanged
                       : row->importance == CHANGED_SLIGHTLY ? &slight
                                                             : &changed;
        if (*room && (row->importance != UNCHANGED || row->ns > 0)) {
            --*room;
            rows->items[kept++] = *row;
        }
    }
    rows->count = kept;
}

static uint64_t *namesakes_of(struct printer *printer, const struct change *change)
{
    uint64_t hash = hash_bytes(0, change->module, strlen(change->module) + 1);
    return &map_put(&printer->namesakes, hash_bytes(hash, change->name, strlen(change->name)))->number;
}

static void put_name(struct printer *printer, const struct change *change)
{
    struct sheet sheet = printer->sheet;
    bool is_several = change->halves[BASE].members > 1 || change->halves[NEWER].members > 1;
    bool needs_file = change->file && *namesakes_of(printer, change) > 1;
    AUTO_FREE char *place = needs_file ? text_format("%s: %s", change->module, basename(change->file))
                                       : text_copy(change->module);
    AUTO_FREE char *name = text_format("%s%s", is_several ? "Σ " : "", change->name);
    printer->used_several |= is_several;
    sheet_text(sheet, FIELD("function", "function"), COLUMN_NAME, sheet.for_people ? name : change->name);
    sheet_text(sheet, OPTIONAL_FIELD("module", "module"), COLUMN_PLAIN,
               sheet.for_people ? place : change->module);
    sheet_text(sheet, DATA_FIELD("file"), COLUMN_PATH, change->file);
}

static void put_change(struct printer *printer, struct field field, double ns, bool is_noise)
{
    printer->used_noise |= is_noise && fabs(ns) > 0;
    if (printer->sheet.for_people)
        sheet_text(printer->sheet, field, COLUMN_FIGURE, figure_of_change(ns, units_duration, is_noise).text);
    else
        sheet_real(printer->sheet, field, units_duration, ns + 0.0);
}

static struct figure show_time(double ns)
{
    return ns > 0 ? units_duration(ns) : (struct figure){"0"};
}

static void put_times(struct printer *printer, const struct change *change)
{
    const struct side *sides = printer->diff->sides;
    struct sheet sheet = printer->sheet;
    sheet_real(sheet, OPTIONAL_FIELD("base", NULL), show_time,
               change->halves[BASE].self_ns / side_divisor(&sides[BASE]));
    put_change(printer, FIELD("change", "self_ns_change"), change->ns, !change->time_trend);
    sheet_real(sheet, DATA_FIELD("self_ns_change_error"), units_duration, change->ns_error);
    if (sheet.for_people && !printer->has_counts)
        return;
    put_change(printer, FIELD("from calls", "ns_from_calls"), change->ns_from_calls,
               !change->calls_trend || !(change->time_trend || change->speed_trend));
    put_change(printer, FIELD("from speed", "ns_from_speed"), change->ns_from_speed, !change->speed_trend);
}

static void put_half(struct sheet sheet, const char *side, const struct half *half)
{
    const struct {
        const char *key;
        double value;
        bool is_whole;
    } figures[] = {
        {"self_ns", half->self_ns, true},
        {"total_ns", half->total_ns, true},
        {"self_ns_per_call",
         known_if(half->count.is_exact && half->self_ns > 0, half->self_ns / (double)half->count.calls),
         false},
        {"functions", (double)half->members, true},
    };
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        AUTO_FREE char *key = text_format("%s_%s", side, figures[i].key);
        (figures[i].is_whole ? sheet_whole : sheet_real)(sheet, DATA_FIELD(key), units_real,
                                                         figures[i].value);
    }
}

static void put_details(struct sheet sheet, const struct change *change)
{
    static const char *const gates[] = {[GATE_PASSED] = "passed",
                                        [GATE_UNWATCHED] = "unwatched",
                                        [GATE_UNKNOWN] = "unknown",
                                        [GATE_FAILED] = "failed"};
    sheet_int(sheet, DATA_FIELD("time_trend"), COLUMN_PLAIN, !isnan(change->ns), change->time_trend);
    sheet_int(sheet, DATA_FIELD("speed_trend"), COLUMN_PLAIN, !isnan(change->ns_from_speed),
              change->speed_trend);
    put_half(sheet, "base", &change->halves[BASE]);
    put_half(sheet, "new", &change->halves[NEWER]);
    sheet_text(sheet, DATA_FIELD("gate"), COLUMN_PLAIN, gates[change->gate]);
}

static void put_row(struct printer *printer, const struct change *change)
{
    struct sheet sheet = printer->sheet;
    struct count base = change->halves[BASE].count, newer = change->halves[NEWER].count;
    AUTO_FREE char *verdict = change_verdict(change);
    if (!sheet.for_people)
        put_name(printer, change);
    if (printer->has_time || !sheet.for_people)
        put_times(printer, change);
    if (printer->has_counts || !sheet.for_people)
        diff_put_counts(sheet, printer->diff, base, newer);
    printer->used_bound |= (!base.is_exact && base.calls) || (!newer.is_exact && newer.calls);
    if (sheet.for_people && sheet.naming)
        table_add_spare_column(sheet.table, "verdict", COLUMN_PLAIN);
    else
        sheet_text(sheet, FIELD("verdict", "verdict"), COLUMN_PLAIN, verdict);
    if (sheet.for_people)
        put_name(printer, change);
    else
        put_details(sheet, change);
}

static void print_key(const struct printer *printer, FILE *out)
{
    AUTO_FREE char *noise =
        text_format("noise: within the sampling error and the %g%% by which runs may differ (--noise)",
                    100 * printer->diff->noise.allowance);
    const struct key_line key[] = {
        {printer->has_time, "", "Times are each function's own, without its callees."},
        {printer->used_noise, NOISE_MARK " ", noise},
        {printer->used_bound, "≥ ", "not counted throughout, so at least this"},
        {printer->used_several, "Σ ", "the sum of clones, instances or others that cannot be matched singly"},
    };
    sheet_print_key(key, COUNT_OF(key), out);
}

static void print_rows(const struct diff *diff, const row_vec *rows, size_t hidden, enum table_format format,
                       FILE *out)
{
    const struct profile *base = &diff->sides[BASE].profile, *newer = &diff->sides[NEWER].profile;
    struct printer printer = {.diff = diff,
                              .sheet = sheet_begin(format, out),
                              .has_time = base->time_event && newer->time_event,
                              .has_counts = base->functions_watched || newer->functions_watched};
    VEC_EACH (change, &diff->changes)
        if (change->importance != IDLE)
            ++*namesakes_of(&printer, change);
    static const struct side_function nothing;
    put_row(&printer, &(struct change){.halves[BASE].chief = &nothing, .name = (char[]){""}, .module = ""});
    printer.sheet.naming = false;
    VEC_EACH (row, rows)
        put_row(&printer, row->change);
    table_end(printer.sheet.table);
    map_free(&printer.namesakes);
    if (format == FORMAT_TABLE) {
        sheet_print_rest(hidden, "function", 0, out);
        print_key(&printer, out);
    }
}

void diff_print_functions(const struct diff *diff, struct diff_layout layout, FILE *out)
{
    AUTO_VEC row_vec rows = rows_of(diff);
    size_t all = rows.count;
    if (layout.format == FORMAT_TABLE && !layout.has_rows)
        keep_usual(&rows);
    rows.count = rows_shown(rows.count, layout.rows);
    if (layout.format == FORMAT_TABLE && !rows.count)
        text_print_wrapped(out, "",
                           all ? "No function is known to have changed; -n 0 shows those that ran."
                               : "No function was called or sampled in either session.");
    else
        print_rows(diff, &rows, all - rows.count, layout.format, out);
}
