#include "report/annotation/notes.h"

#include "report/text/units.h"

#include <inttypes.h>

static char *describe_branch(const struct annotated_instruction *jump)
{
    double all = (double)jump->taken.value + (double)jump->not_taken.value;
    return text_format("taken %s (%s), not taken %s", units_count(jump->taken.value).text,
                       units_share((double)jump->taken.value / all).text,
                       units_count(jump->not_taken.value).text);
}

static char *describe_exit(const struct annotated_instruction *instruction)
{
    if (instruction->taken.value || instruction->not_taken.value)
        return describe_branch(instruction);
    if (!instruction->is_counted_call || !instruction->calls || !instruction->returns.is_known)
        return NULL;
    return text_format("called %s, returned %s", units_count(instruction->calls).text,
                       units_count(instruction->returns.value).text);
}

static char *describe_loop(const struct annotated_loop *loop)
{
    if (!loop->entries)
        return NULL;
    return text_format("loop: entered %s, trips %s, mean %s", units_count(loop->entries).text,
                       units_count(loop->trips).text,
                       units_ratio((double)loop->trips / (double)loop->entries).text);
}

/* The instructions are in order of their distance from the entry, with those before it wrapped around. */
static const struct annotated_line *line_at(const struct annotation *annotation, elf_addr address)
{
    uint64_t entry = annotation->function.address.value;
    size_t at = VEC_PARTITION_POINT(&annotation->instructions, each,
                                    each->address.value - entry < address.value - entry);
    bool is_found = at < annotation->instructions.count &&
                    annotation->instructions.items[at].address.value == address.value;
    return is_found ? annotation->instructions.items[at].line : NULL;
}

static char *describe_case(const struct annotation *annotation, const struct annotated_case *way)
{
    const struct annotated_line *line = line_at(annotation, way->target);
    AUTO_FREE char *place = line ? text_format(" (line %" PRIu32 ")", line->number) : text_copy("");
    return text_format("case at 0x%" PRIx64 "%s: %s", way->target.value, place, units_count(way->count).text);
}

static void add_note(annotation_notes *notes, char *text)
{
    if (text)
        VEC_PUSH(notes, text);
}

static void add_exits(annotation_notes *notes, const struct annotation *annotation,
                      const struct annotated_instruction *instruction)
{
    add_note(notes, describe_exit(instruction));
    VEC_EACH (way, &instruction->cases)
        if (instruction->count.value)
            add_note(notes, describe_case(annotation, way));
}

annotation_notes annotation_notes_on_instruction(const struct annotation *annotation,
                                                 const struct annotated_instruction *instruction)
{
    annotation_notes notes = {0};
    add_note(&notes, describe_loop(&instruction->loop));
    add_exits(&notes, annotation, instruction);
    return notes;
}

annotation_notes annotation_notes_on_line(const struct annotation *annotation,
                                          const struct annotated_line *line)
{
    annotation_notes notes = {0};
    if (!line->count.is_known)
        return notes;
    VEC_EACH (instruction, &annotation->instructions)
        if (instruction->loop.line == line)
            add_note(&notes, describe_loop(&instruction->loop));
    VEC_EACH (instruction, &annotation->instructions)
        if (instruction->line == line &&
            !(instruction->is_counted_call && instruction->returns.value == instruction->calls))
            add_exits(&notes, annotation, instruction);
    return notes;
}

void annotation_notes_free(annotation_notes *notes)
{
    VEC_EACH (note, notes)
        free(*note);
    VEC_FREE(notes);
}
