/* Source lines and instructions, of the functions that matter most. */
#include "report/annotation/notes.h"
#include "report/annotation/print.h"
#include "report/html/parts.h"
#include "report/text/shorten.h"

#include <inttypes.h>

/* These keep the page quick to write and to open. */
#define MOST_FUNCTIONS 500
#define MOST_ROWS 80000
#define WIDEST_NAME 80
#define WIDEST_LINE 400
/* A function's total counts for this much, beside its self time. */
#define WORTH_OF_TOTAL 0.05

static void put_shortened(struct json *json, const char *key, const char *name)
{
    AUTO_FREE char *brief = name ? shorten_name(name, WIDEST_NAME) : NULL;
    json_text(json, key, brief);
}

static int64_t line_index(const struct annotation *annotation, const struct annotated_line *line)
{
    return line ? line - annotation->lines.items : -1;
}

static void put_lines(struct json *json, const struct annotation *annotation)
{
    json_begin(json, "files", JSON_TABLE);
    VEC_EACH (file, &annotation->files) {
        json_begin(json, NULL, JSON_ROW);
        json_text(json, "path", file->path);
        json_bool(json, "isChanged", file->state == SOURCE_CHANGED);
        json_end(json);
    }
    json_end(json);
    json_begin(json, "lines", JSON_TABLE);
    VEC_EACH (line, &annotation->lines) {
        AUTO_FREE char *spaced = line->text ? annotation_without_tabs(line->text) : NULL;
        AUTO_FREE char *text = spaced ? shorten_end(spaced, WIDEST_LINE) : NULL;
        json_begin(json, NULL, JSON_ROW);
        json_int(json, "file", line->file - annotation->files.items);
        json_int(json, "number", line->number);
        json_text(json, "text", text);
        json_end(json);
    }
    json_end(json);
}

static void put_address(struct json *json, const char *key, elf_addr address)
{
    char text[sizeof "ffffffffffffffff"];
    snprintf(text, sizeof text, "%" PRIx64, address.value);
    json_text(json, key, text);
}

static void put_instructions(struct json *json, const struct annotation *annotation)
{
    json_begin(json, "instructions", JSON_TABLE);
    VEC_EACH (instruction, &annotation->instructions) {
        json_begin(json, NULL, JSON_ROW);
        put_address(json, "address", instruction->address);
        json_text(json, "text", instruction->text ? instruction->text : "");
        json_int(json, "line", line_index(annotation, instruction->line));
        json_int(json, "ownLine", line_index(annotation, instruction->own_line));
        json_end(json);
    }
    json_end(json);
}

static void put_remarkable(struct json *json, const struct annotation *annotation)
{
    json_begin(json, "remarkable", JSON_TABLE);
    VEC_EACH (instruction, &annotation->instructions) {
        if (!instruction->inlined && !instruction->target_name && !instruction->is_target_inside)
            continue;
        json_begin(json, NULL, JSON_ROW);
        json_int(json, "at", instruction - annotation->instructions.items);
        put_shortened(json, "inlined", instruction->inlined);
        put_shortened(json, "targetName", instruction->target_name);
        if (instruction->is_target_inside)
            put_address(json, "jumpsTo", instruction->target);
        else
            json_text(json, "jumpsTo", NULL);
        json_end(json);
    }
    json_end(json);
}

static void put_weights(struct json *json, const struct annotation *annotation)
{
    json_begin(json, "weights", JSON_TABLE);
    VEC_EACH (instruction, &annotation->instructions) {
        if (!instruction->weight.self.count && !instruction->weight.callees.count)
            continue;
        json_begin(json, NULL, JSON_ROW);
        json_int(json, "at", instruction - annotation->instructions.items);
        json_int(json, "samples", instruction->weight.self.count);
        json_real(json, "amount", instruction->weight.self.amount);
        json_int(json, "calleeSamples", instruction->weight.callees.count);
        json_end(json);
    }
    json_end(json);
}

static void put_calls(struct json *json, const struct annotation *annotation)
{
    json_begin(json, "calls", JSON_TABLE);
    VEC_EACH (instruction, &annotation->instructions) {
        VEC_EACH (call, &instruction->callees) {
            json_begin(json, NULL, JSON_ROW);
            json_int(json, "at", instruction - annotation->instructions.items);
            json_int(json, "callee", call->callee_id);
            json_int(json, "calls", call->calls);
            json_bool(json, "isLowerBound", call->is_lower_bound);
            json_bool(json, "isRoundabout", call->is_roundabout);
            json_end(json);
        }
    }
    json_end(json);
}

static void put_count(struct json *json, int64_t at, int64_t count, bool never_ran, annotation_notes notes)
{
    json_begin(json, NULL, JSON_ROW);
    json_int(json, "at", at);
    json_int(json, "count", count);
    json_bool(json, "neverRan", never_ran);
    json_begin(json, "notes", JSON_ARRAY);
    VEC_EACH (note, &notes)
        json_text(json, NULL, *note);
    json_end(json);
    json_end(json);
    annotation_notes_free(&notes);
}

static void put_counts(struct json *json, const struct annotation *annotation)
{
    json_begin(json, "lineCounts", JSON_TABLE);
    VEC_EACH (line, &annotation->lines)
        if (line->count.is_known)
            put_count(json, line_index(annotation, line), line->count.value,
                      annotation_line_never_ran(annotation, line),
                      annotation_notes_on_line(annotation, line));
    json_end(json);
    json_begin(json, "counts", JSON_TABLE);
    VEC_EACH (instruction, &annotation->instructions)
        if (instruction->count.is_known)
            put_count(json, instruction - annotation->instructions.items, instruction->count.value, false,
                      annotation_notes_on_instruction(annotation, instruction));
    json_end(json);
}

static void put_annotation(struct page *page, const struct annotation *annotation)
{
    struct json *json = &page->json;
    AUTO_SUMMARY summary remarks = {0};
    annotation_add_remarks(&remarks, annotation, &page->profile.session);
    json_begin(json, NULL, JSON_OBJECT);
    json_int(json, "id", annotation->function.id);
    page_put_summary(json, "remarks", &remarks);
    put_lines(json, annotation);
    put_instructions(json, annotation);
    put_remarkable(json, annotation);
    put_weights(json, annotation);
    put_calls(json, annotation);
    put_counts(json, annotation);
    json_end(json);
}

static int compare_worth(const void *first, const void *second)
{
    const struct profile_function *a = first, *b = second;
    double more = b->time.amount - a->time.amount + WORTH_OF_TOTAL * (b->total.amount - a->total.amount);
    return more != 0                        ? COMPARE(more, 0)
           : a->has_blocks != b->has_blocks ? COMPARE(b->has_blocks, a->has_blocks)
           : a->calls != b->calls           ? COMPARE(b->calls, a->calls)
                                            : COMPARE(a->id, b->id);
}

static struct error *put_annotations(struct page *page)
{
    AUTO_VEC VEC(struct profile_function) ranked = {0};
    VEC_EACH (function, &page->profile.functions)
        if (function->time.samples || function->has_blocks || !function->is_in_system_library)
            VEC_PUSH(&ranked, *function);
    VEC_SORT(&ranked, compare_worth);
    struct annotator_options options = {.folders = page->options->source_folders};
    AUTO_ANNOTATOR struct annotator *annotator = NULL;
    TRY(annotator_open(page->store, &page->time, &options, &annotator));
    for (size_t i = 0, rows = 0; i < ranked.count && i < MOST_FUNCTIONS && rows < MOST_ROWS; i++) {
        AUTO_ANNOTATION struct annotation annotation = {0};
        TRY(annotation_load(annotator, ranked.items[i].id, &annotation));
        put_annotation(page, &annotation);
        rows += annotation.instructions.count + annotation.lines.count;
    }
    return NULL;
}

struct error *page_put_code(struct page *page)
{
    if (page->options->without_code)
        return NULL;
    json_begin(&page->json, "code", JSON_ARRAY);
    TRY(put_annotations(page));
    json_end(&page->json);
    return NULL;
}
