#include "report/annotation/print.h"

#include "report/annotation/notes.h"
#include "report/annotation/rows.h"
#include "report/text/shorten.h"
#include "report/text/text.h"

#include <inttypes.h>

#define TAB_WIDTH 4
#define WIDEST_NAME 80
#define MOST_HOTTEST 5
#define MOST_CALLEES 8
/* A listing up to this long is shown whole. A longer one keeps some context around what is hot. */
#define SHORT_LISTING 60
#define CONTEXT 4
#define SHORTEST_FOLD 8

struct printer {
    const struct annotation *annotation;
    const struct annotation_style *style;
    annotation_row_vec rows;
    bool has_folds, has_marks, has_never, has_notes;
};

static double amount_of(struct annotated_weight weight)
{
    return weight.self.amount + weight.callees.amount;
}

static int64_t samples_of(struct annotated_weight weight)
{
    return weight.self.count + weight.callees.count;
}

static bool is_hot(const struct printer *printer, struct annotated_weight weight)
{
    struct annotated_weight whole = printer->annotation->weight;
    double limit = printer->style->percent_limit / 100;
    return weight.self.amount > limit * whole.self.amount || weight.callees.amount > limit * amount_of(whole);
}

/* Turns which items are hot into which are shown. */
static void choose_shown(const struct printer *printer, bool *items, size_t count)
{
    bool shows_all = printer->style->unfolded || count <= SHORT_LISTING ||
                     (!memchr(items, true, count) && printer->style->percent_limit == 0);
    for (size_t start = 0, end = 0; start < count; start = end + 1) {
        for (end = start; end < count && !items[end];)
            end++;
        size_t first = start + CONTEXT, last = end == count ? end : end > CONTEXT ? end - CONTEXT : 0;
        bool folds = !shows_all && last >= first + SHORTEST_FOLD;
        for (size_t i = start; i < end; i++)
            items[i] = !folds || i < first || i >= last;
    }
}

static void add_aside(struct printer *printer, struct annotation_row row, char *text)
{
    row.kind = ROW_ASIDE;
    row.where = text_copy("");
    row.text = text;
    VEC_PUSH(&printer->rows, row);
}

static void add_fold(struct printer *printer, struct annotation_row sum, size_t count, const char *noun)
{
    printer->has_folds = true;
    add_aside(printer, sum,
              text_format("… %s %s%s", units_count((int64_t)count).text, noun, plural((int64_t)count)));
}

static void add_notes(struct printer *printer, annotation_notes notes)
{
    printer->has_notes |= notes.count > 0;
    VEC_EACH (note, &notes)
        add_aside(printer, (struct annotation_row){0}, text_format("      ↳ %s", *note));
    annotation_notes_free(&notes);
}

/* The line may be NULL. */
static void add_line_row(struct printer *printer, struct annotation_row row,
                         const struct annotated_line *line)
{
    if (line) {
        row.count = line->count;
        row.never_ran = annotation_line_never_ran(printer->annotation, line);
    }
    printer->has_never |= row.never_ran;
    VEC_PUSH(&printer->rows, row);
}

char *annotation_without_tabs(const char *text)
{
    VEC(char) spaced = {0};
    for (; *text; text++)
        do
            VEC_PUSH(&spaced, *text == '\t' ? (char)' ' : *text);
        while (*text == '\t' && spaced.count % TAB_WIDTH);
    VEC_PUSH(&spaced, '\0');
    return spaced.items;
}

/* The line may be NULL. */
static struct annotation_row row_of_line(const struct annotated_line *line, bool is_indented)
{
    if (!line)
        return (struct annotation_row){.where = text_copy("(no line)"), .text = text_copy("")};
    const char *text = line->text ? line->text : line->file->state == SOURCE_CHANGED ? "(changed)" : "";
    return (struct annotation_row){
        .where = text_format("%s:%" PRIu32, basename(line->file->path), line->number),
        .text = annotation_without_tabs(is_indented ? text : text + strspn(text, " \t"))};
}

static char *spell_instruction(const struct annotated_instruction *instruction)
{
    if (!instruction->text)
        return text_copy("");
    const char *text = instruction->text;
    int mnemonic = (int)strcspn(text, " ");
    AUTO_FREE char *name =
        instruction->target_name ? shorten_name(instruction->target_name, WIDEST_NAME) : NULL;
    const char *arrow = !instruction->is_target_inside || name                    ? ""
                        : instruction->target.value <= instruction->address.value ? " ↑"
                                                                                  : " ↓";
    const char *opening = !name ? "" : instruction->is_direct ? " <" : "  # ";
    return text_format("%-7.*s%s%s%s%s%s", mnemonic, text, text + mnemonic, arrow, opening, name ? name : "",
                       name && instruction->is_direct ? ">" : "");
}

static struct annotation_row row_of_instruction(const struct annotated_instruction *instruction,
                                                bool is_listed)
{
    AUTO_FREE char *text = spell_instruction(instruction);
    const char *indent = !is_listed ? "" : instruction->is_jump_target ? "› " : "  ";
    return (struct annotation_row){.kind = ROW_PLAIN,
                                   .weight = instruction->weight,
                                   .has_calls = is_listed && instruction->callees.count,
                                   .calls = instruction->calls,
                                   .calls_are_lower_bound = instruction->calls_are_lower_bound,
                                   .where = text_format("%s0x%" PRIx64, indent, instruction->address.value),
                                   .text = text_format("%s%s", is_listed ? "    " : "", text)};
}

static void add_callees(struct printer *printer, const annotated_call_vec *callees)
{
    size_t shown = rows_shown(callees->count, printer->style->unfolded ? 0 : MOST_CALLEES);
    for (size_t i = 0; i < shown; i++) {
        const struct annotated_call *call = &callees->items[i];
        AUTO_FREE char *name = shorten_name(call->callee, WIDEST_NAME);
        add_aside(
            printer,
            (struct annotation_row){
                .has_calls = true, .calls = call->calls, .calls_are_lower_bound = call->is_lower_bound},
            text_format("      → %s%s", name, call->is_roundabout ? ", perhaps by way of tail jumps" : ""));
    }
    if (shown < callees->count)
        add_fold(printer, (struct annotation_row){0}, callees->count - shown, "more callee");
}

static void add_instruction(struct printer *printer, const struct annotated_instruction *instruction)
{
    struct annotation_row row = row_of_instruction(instruction, true);
    row.count = instruction->count;
    VEC_PUSH(&printer->rows, row);
    add_notes(printer, annotation_notes_on_instruction(printer->annotation, instruction));
    printer->has_marks |= instruction->is_jump_target;
    const annotated_call_vec *callees = &instruction->callees;
    bool is_named =
        instruction->target_name && (instruction->is_direct || strstr(instruction->target_name, "@got"));
    if (callees->count > 1 || (callees->count && (!is_named || callees->items[0].is_roundabout)))
        add_callees(printer, callees);
}

static bool is_same_place(const struct annotated_instruction *a, const struct annotated_instruction *b)
{
    return a->line == b->line && a->own_line == b->own_line && a->is_cold == b->is_cold &&
           !a->inlined == !b->inlined;
}

static void mark_inlined(struct annotation_row *row, const char *indent, const char *function)
{
    AUTO_FREE char *name = shorten_name(function, WIDEST_NAME / 2), *text = row->text;
    row->text = text_format("%s[%s] %s", indent, name, text);
}

/* `before` is the instruction in the row above, or NULL. Inlined code comes after the line that calls it. */
static void add_source(struct printer *printer, const struct annotated_instruction *first, size_t count,
                       const struct annotated_instruction *before)
{
    if (first->own_line && first->own_line != first->line && (!before || before->own_line != first->own_line))
        add_line_row(printer, row_of_line(first->own_line, false), first->own_line);
    struct annotation_row row = row_of_line(first->line, false);
    for (size_t i = 0; i < count; i++)
        annotated_weight_add(&row.weight, first[i].weight);
    if (first->inlined)
        mark_inlined(&row, "  ", first->inlined);
    add_line_row(printer, row, first->line);
}

static void add_unplaced_calls(struct printer *printer)
{
    const struct annotation *annotation = printer->annotation;
    if (annotation->unplaced_calls.count)
        add_aside(printer, (struct annotation_row){0}, text_copy("— from instructions that are not known —"));
    add_callees(printer, &annotation->unplaced_calls);
}

static bool is_worth_showing(const struct printer *printer, const struct annotated_instruction *instruction)
{
    bool has_counts = instruction->callees.count || instruction->count.value;
    return is_hot(printer, instruction->weight) || (has_counts && printer->style->percent_limit == 0);
}

static void list_instructions(struct printer *printer)
{
    const struct annotation *annotation = printer->annotation;
    const struct annotated_instruction *all = annotation->instructions.items;
    size_t count = annotation->instructions.count;
    AUTO_FREE bool *shown = alloc_zeroed(count, sizeof *shown);
    for (size_t i = 0; i < count; i++)
        shown[i] = is_worth_showing(printer, &all[i]);
    choose_shown(printer, shown, count);
    for (size_t start = 0, end = 0; start < count; start = end) {
        struct annotation_row sum = {0};
        for (; end < count && shown[end] == shown[start] && all[end].is_cold == all[start].is_cold &&
               (!shown[start] || is_same_place(&all[start], &all[end]));
             end++)
            annotated_weight_add(&sum.weight, all[end].weight);
        if (all[start].is_cold && (!start || !all[start - 1].is_cold))
            add_aside(printer, (struct annotation_row){0}, text_copy("— the cold part —"));
        if (!shown[start])
            add_fold(printer, sum, end - start, "instruction");
        else if (annotation->lines.count)
            add_source(printer, &all[start], end - start, start && shown[start - 1] ? &all[start - 1] : NULL);
        for (size_t i = start; shown[start] && i < end; i++)
            add_instruction(printer, &all[i]);
    }
    add_unplaced_calls(printer);
}

static struct annotation_row row_of_whole_line(const struct annotated_line *line, bool is_indented)
{
    struct annotation_row row = row_of_line(line, is_indented);
    row.kind = ROW_PLAIN;
    row.weight = line->weight;
    row.inlined = samples_of(line->inlined);
    return row;
}

static void add_lineless(annotation_row_vec *rows, const struct annotation *annotation)
{
    struct annotation_row row = row_of_line(NULL, false);
    row.kind = ROW_PLAIN;
    row.weight = annotation_weight_without_line(annotation);
    VEC_PUSH(rows, row);
}

static void list_lines(struct printer *printer)
{
    const struct annotated_line *all = printer->annotation->lines.items;
    size_t count = printer->annotation->lines.count;
    AUTO_FREE bool *shown = alloc_zeroed(count + 1, sizeof *shown);
    for (size_t i = 0; i < count; i++)
        shown[i] = is_hot(printer, all[i].weight) || is_hot(printer, all[i].inlined) ||
                   (all[i].count.is_known && printer->style->percent_limit == 0);
    choose_shown(printer, shown, count);
    for (size_t start = 0, end = 0; start < count; start = end) {
        struct annotation_row sum = {0};
        for (; end < count && !shown[end]; end++) {
            annotated_weight_add(&sum.weight, all[end].weight);
            sum.inlined += samples_of(all[end].inlined);
        }
        if (end > start) {
            add_fold(printer, sum, end - start, "line");
            continue;
        }
        bool is_apart = start && (all[start].file != all[start - 1].file ||
                                  all[start].number != all[start - 1].number + 1);
        if (is_apart && shown[start - 1] && all[start].file->state < SOURCE_CHANGED)
            add_aside(printer, (struct annotation_row){0}, text_copy(""));
        const struct annotated_line *line = &all[end++];
        add_line_row(printer, row_of_whole_line(line, true), line);
        add_notes(printer, annotation_notes_on_line(printer->annotation, line));
    }
    if (samples_of(annotation_weight_without_line(printer->annotation)))
        add_lineless(&printer->rows, printer->annotation);
}

static int compare_rows(const void *first, const void *second)
{
    const struct annotation_row *a = first, *b = second;
    double more = b->weight.self.amount - a->weight.self.amount;
    return more != 0 ? COMPARE(more, 0) : strverscmp(a->where, b->where);
}

/* Where the text is not to be had, as with Rust's library, the name of the inlined function says the most. */
static struct annotation_row row_of_hot_line(const struct annotation *annotation,
                                             const struct annotated_line *line)
{
    struct annotation_row row = row_of_whole_line(line, false);
    if (line->text)
        return row;
    VEC_EACH (instruction, &annotation->instructions)
        if (instruction->line == line && instruction->inlined && instruction->weight.self.count) {
            mark_inlined(&row, "", instruction->inlined);
            break;
        }
    return row;
}

/* The optimiser scatters a line's instructions, so the listing alone does not show which lines are hot. */
static void print_hottest(const struct annotation *annotation, FILE *out)
{
    AUTO_ANNOTATION_ROWS annotation_row_vec rows = {0};
    VEC_EACH (line, &annotation->lines)
        if (line->weight.self.count)
            VEC_PUSH(&rows, row_of_hot_line(annotation, line));
    bool has_lines = rows.count > 0;
    if (has_lines && annotation_weight_without_line(annotation).self.count)
        add_lineless(&rows, annotation);
    VEC_EACH (instruction, &annotation->instructions)
        if (!has_lines && instruction->weight.self.count && annotation->instructions.count > SHORT_LISTING)
            VEC_PUSH(&rows, row_of_instruction(instruction, false));
    if (!rows.count)
        return;
    VEC_SORT(&rows, compare_rows);
    annotation_row_vec first = {.items = rows.items, .count = rows_shown(rows.count, MOST_HOTTEST)};
    VEC_EACH (row, &first)
        row->inlined = row->weight.callees.count = 0;
    annotation_rows_print(&first, annotation->weight.self.amount, has_lines ? "hottest lines" : "hottest", "",
                          out);
    fputc('\n', out);
}

void annotation_print(const struct annotation *annotation, const struct metric *metric,
                      const struct annotation_style *style, FILE *out)
{
    if (style->format != FORMAT_TABLE) {
        annotation_print_data(annotation, metric, style, out);
        return;
    }
    struct printer printer = {.annotation = annotation, .style = style};
    if (!style->by_line)
        print_hottest(annotation, out);
    (style->by_line ? list_lines : list_instructions)(&printer);
    annotation_rows_print(&printer.rows, annotation->weight.self.amount, style->by_line ? "line" : "where",
                          style->by_line                       ? "source"
                          : annotation->origin == CODE_NOWHERE ? ""
                                                               : "code",
                          out);
    annotation_rows_free(&printer.rows);
    const struct key_line key[] = {
        {metric->is_time && annotation->weight.self.count, "",
         "A sample usually lands just after the instruction that was slow."},
        {annotation->function.has_blocks && annotation->lines.count && !style->by_line,
         "count: ", "exact; beside source, how often that line ran, as gcov counts"},
        {printer.has_notes && style->by_line, "↳ ",
         "of the compiled code, whose jump is often taken when the source's condition is false"},
        {printer.has_never, "never: ", "this function did not run the line"},
        {printer.has_marks, "› ", "a jump in this function leads here"},
        {printer.has_folds, "… ", "folded, as it is cold; --all shows everything"},
    };
    sheet_print_key(key, COUNT_OF(key), out);
}
