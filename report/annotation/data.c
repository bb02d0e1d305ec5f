/* CSV and JSON: a row for each instruction, or for each line. */
#include "report/annotation/print.h"
#include "report/text/text.h"

#include <inttypes.h>

struct data_printer {
    struct sheet sheet;
    const struct annotation *annotation;
    const struct metric *metric;
};

static void put_text(const struct data_printer *printer, const char *key, const char *text)
{
    sheet_text(printer->sheet, DATA_FIELD(key), COLUMN_PLAIN, text);
}

static void put_int(const struct data_printer *printer, const char *key, bool known, int64_t value)
{
    sheet_int(printer->sheet, DATA_FIELD(key), COLUMN_PLAIN, known, value);
}

static void put_count(const struct data_printer *printer, const char *key, struct exact_count count)
{
    put_int(printer, key, count.is_known, count.value);
}

static void put_weight(const struct data_printer *printer, const char *samples_key, const char *name,
                       bool known, struct weight weight)
{
    AUTO_FREE char *key = text_format("%s%s", name, printer->metric->is_time ? "_ns" : "");
    put_int(printer, samples_key, known, weight.count);
    sheet_whole(printer->sheet, DATA_FIELD(key), NULL, known_if(known, weight.amount));
}

/* Under a filter, a place without samples may have had some. */
static bool is_self_known(const struct data_printer *printer, struct weight weight)
{
    return printer->metric->event && (weight.count || !printer->annotation->function.is_filtered);
}

static bool are_callees_known(const struct data_printer *printer, struct weight weight)
{
    const struct metric *metric = printer->metric;
    return metric->event && metric->profile->session.stacks &&
           (weight.count || !profile_event_is_filtered(metric->profile, metric->event));
}

static void put_weights(const struct data_printer *printer, struct annotated_weight weight)
{
    bool known = is_self_known(printer, weight.self);
    put_weight(printer, "samples", "self", known, weight.self);
    sheet_real(printer->sheet, DATA_FIELD("share"), NULL,
               known_if(known, weight.self.amount / printer->annotation->weight.self.amount));
    put_weight(printer, "callee_samples", "callees", are_callees_known(printer, weight.callees),
               weight.callees);
}

static void put_place(const struct data_printer *printer, const struct annotated_line *line)
{
    static const char *const states[] = {[SOURCE_SAME] = "same",
                                         [SOURCE_DOUBTFUL] = "doubtful",
                                         [SOURCE_CHANGED] = "changed",
                                         [SOURCE_MISSING] = "missing"};
    const struct annotated_file *file = line ? line->file : NULL;
    put_text(printer, "file", file ? file->path : NULL);
    put_int(printer, "line", file != NULL, file ? line->number : 0);
    put_text(printer, "source", file ? line->text : NULL);
    put_text(printer, "source_state", file ? states[file->state] : NULL);
}

static void put_function(const struct data_printer *printer)
{
    const struct annotated_function *function = &printer->annotation->function;
    put_text(printer, "function", function->name);
    put_text(printer, "module", function->module);
    put_int(printer, "function_id", true, function->id);
}

static void put_line(const struct data_printer *printer, const struct annotated_line *line)
{
    put_place(printer, line);
    put_weights(printer, line->weight);
    put_weight(printer, "inlined_samples", "inlined", is_self_known(printer, line->inlined.self),
               line->inlined.self);
    put_weight(printer, "inlined_callee_samples", "inlined_callees",
               are_callees_known(printer, line->inlined.callees), line->inlined.callees);
    put_count(printer, "count", line->count);
    put_function(printer);
}

static void put_bytes(const struct data_printer *printer, const struct annotated_instruction *instruction)
{
    char digits[2 * UINT8_MAX + 1];
    for (size_t i = 0; i < instruction->size; i++)
        snprintf(digits + 2 * i, 3, "%02x", instruction->bytes[i]);
    put_text(printer, "bytes", instruction->size ? digits : NULL);
}

static void put_cases(const struct data_printer *printer, const struct annotated_instruction *instruction)
{
    AUTO_FREE char *cases = NULL;
    VEC_EACH (way, &instruction->cases)
        text_append(&cases, "%s%" PRIu64 ":%" PRId64, cases ? " " : "", way->target.value, way->count);
    put_text(printer, "cases", cases);
}

static void put_counts(const struct data_printer *printer, const struct annotated_instruction *instruction)
{
    const struct annotated_loop *loop = &instruction->loop;
    put_count(printer, "count", instruction->count);
    put_count(printer, "line_count", instruction->line ? instruction->line->count : (struct exact_count){0});
    put_count(printer, "taken", instruction->taken);
    put_count(printer, "not_taken", instruction->not_taken);
    put_cases(printer, instruction);
    put_count(printer, "returns", instruction->returns);
    put_int(printer, "loop_entries", loop->is_head, loop->entries);
    put_int(printer, "loop_trips", loop->is_head, loop->trips);
    sheet_real(printer->sheet, DATA_FIELD("mean_trips"), NULL, (double)loop->trips / (double)loop->entries);
}

static void put_instruction(const struct data_printer *printer,
                            const struct annotated_instruction *instruction)
{
    const struct annotated_line *own = instruction->own_line;
    bool has_calls = instruction->callees.count > 0 || instruction->is_counted_call;
    put_int(printer, "address", true, (int64_t)instruction->address.value);
    put_bytes(printer, instruction);
    put_text(printer, "instruction", instruction->text);
    put_int(printer, "target", instruction->has_target, (int64_t)instruction->target.value);
    put_text(printer, "target_name", instruction->target_name);
    put_weights(printer, instruction->weight);
    put_int(printer, "calls", has_calls && !instruction->calls_are_lower_bound, instruction->calls);
    put_int(printer, "calls_at_least", has_calls, instruction->calls);
    put_place(printer, instruction->line);
    put_text(printer, "inlined", instruction->inlined);
    put_text(printer, "own_file", own ? own->file->path : NULL);
    put_int(printer, "own_line", own != NULL, own ? own->number : 0);
    put_int(printer, "is_cold", instruction->size > 0, instruction->is_cold);
    put_counts(printer, instruction);
    put_function(printer);
}

void annotation_print_data(const struct annotation *annotation, const struct metric *metric,
                           const struct annotation_style *style, FILE *out)
{
    struct data_printer printer = {sheet_begin(style->format, out), annotation, metric};
    if (style->by_line) {
        struct annotated_line nowhere = {.weight = annotation_weight_without_line(annotation)};
        put_line(&printer, &nowhere);
        printer.sheet.naming = false;
        VEC_EACH (line, &annotation->lines)
            put_line(&printer, line);
        if (nowhere.weight.self.count || nowhere.weight.callees.count)
            put_line(&printer, &nowhere);
    } else {
        put_instruction(&printer, &(struct annotated_instruction){0});
        printer.sheet.naming = false;
        VEC_EACH (instruction, &annotation->instructions)
            put_instruction(&printer, instruction);
    }
    table_end(printer.sheet.table);
}
