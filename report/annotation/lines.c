#include "base/sort.h"
#include "report/annotation/annotator.h"

/* Lines without code are listed where there are at most this many between two that have some. */
#define LONGEST_GAP 12

/* Where an instruction came from. */
struct placing {
    struct excerpt_place place, own_place;
    const char *inlined;
};

typedef VEC(struct excerpt_place) place_vec;

static struct placing placing_by_row(struct annotating *work, elf_addr address)
{
    const struct excerpt *excerpt = &work->excerpt;
    size_t after = VEC_PARTITION_POINT(&excerpt->rows, row, row->address.value <= address.value);
    if (!after)
        return (struct placing){0};
    const struct excerpt_row *row = &excerpt->rows.items[after - 1];
    if (!row->copy)
        return (struct placing){.place = row->place, .own_place = row->place};
    const struct excerpt_copy *copy = &excerpt->copies.items[row->copy - 1];
    return (struct placing){row->place, copy->call,
                            holdings_add(&work->annotation->owned, text_copy(copy->name))};
}

/* Without the code, the samples still have their lines. */
static struct placing placing_by_frame(struct annotating *work, const struct stored_frame *frame)
{
    if (!frame)
        return (struct placing){0};
    struct placing placing = {
        .place = excerpt_place_of(&work->excerpt, (struct source_place){frame->file, (uint32_t)frame->line})};
    if (frame->inlined)
        placing.inlined = holdings_add(&work->annotation->owned, text_copy(frame->inlined));
    else
        placing.own_place = placing.place;
    return placing;
}

static struct placing *place_instructions(struct annotating *work)
{
    CLEANUP(map_free) struct map frames = {0};
    VEC_EACH (sampled, &work->sampled)
        if (sampled->self.count || !map_find(&frames, (uint64_t)sampled->frame->address))
            map_put(&frames, (uint64_t)sampled->frame->address)->pointer = (void *)sampled->frame;
    const struct annotation *annotation = work->annotation;
    struct placing *placings = alloc_zeroed(annotation->instructions.count + 1, sizeof *placings);
    for (size_t i = 0; i < annotation->instructions.count; i++) {
        elf_addr address = annotation->instructions.items[i].address;
        placings[i] = annotation->instructions.items[i].size
                          ? placing_by_row(work, address)
                          : placing_by_frame(work, map_pointer(&frames, address.value));
    }
    return placings;
}

static uint64_t place_key(const void *item)
{
    const struct excerpt_place *place = item;
    return (uint64_t)place->file << 32 | place->line;
}

static void add_line(struct annotation *annotation, const struct found_source *source, uint32_t number)
{
    VEC_PUSH(
        &annotation->lines,
        (struct annotated_line){.file = &annotation->files.items[annotation->files.count - 1],
                                .number = number,
                                .text = holdings_add(&annotation->owned, found_source_line(source, number))});
}

/* `places` is in order. */
static void add_file(struct annotating *work, uint32_t file, const place_vec *places)
{
    struct annotation *annotation = work->annotation;
    struct found_source source =
        sources_find(&work->annotator->sources, &work->excerpt.files.items[file - 1]);
    VEC_PUSH(
        &annotation->files,
        (struct annotated_file){.path = holdings_add(&annotation->owned, text_copy(source.recorded->path)),
                                .state = source.state,
                                .remark = holdings_add(&annotation->owned, source.remark)});
    bool has_all_lines = source.state == SOURCE_SAME || source.state == SOURCE_DOUBTFUL;
    uint32_t last = 0;
    for (size_t i = VEC_PARTITION_POINT(places, place, place->file < file);
         i < places->count && places->items[i].file == file; i++) {
        uint32_t number = places->items[i].line;
        if (!last || !has_all_lines || number - last > LONGEST_GAP + 1)
            last = last == number ? last : number - 1;
        while (last < number)
            add_line(annotation, &source, ++last);
    }
}

static struct annotated_line *line_at(const struct annotation *annotation, struct excerpt_place place)
{
    if (!place.file)
        return NULL;
    const struct annotated_file *file = &annotation->files.items[place.file - 1];
    size_t at = VEC_PARTITION_POINT(&annotation->lines, line,
                                    line->file != file ? line->file < file : line->number < place.line);
    struct annotated_line *line = at < annotation->lines.count ? &annotation->lines.items[at] : NULL;
    return line && line->file == file && line->number == place.line ? line : NULL;
}

static void join(struct annotation *annotation, struct annotated_instruction *instruction,
                 struct placing placing)
{
    struct annotated_line *line = line_at(annotation, placing.place);
    struct annotated_line *own_line = line_at(annotation, placing.own_place);
    instruction->line = line;
    instruction->own_line = own_line;
    instruction->inlined = placing.inlined;
    if (line) {
        line->has_code = true;
        annotated_weight_add(&line->weight, instruction->weight);
    }
    if (own_line && own_line != line) {
        own_line->has_code = true;
        annotated_weight_add(&own_line->inlined, instruction->weight);
    }
}

static void place_counts(struct annotating *work)
{
    struct annotation *annotation = work->annotation;
    VEC_EACH (count, &work->line_counts) {
        struct annotated_line *line = line_at(annotation, count->place);
        if (line)
            line->count = (struct exact_count){true, count->value};
    }
    VEC_EACH (loop, &work->loop_places)
        annotation_instruction_for(annotation, (uint64_t)loop->value)->loop.line =
            line_at(annotation, loop->place);
}

void annotating_add_lines(struct annotating *work)
{
    struct annotation *annotation = work->annotation;
    const struct annotated_function *function = &annotation->function;
    AUTO_VEC place_vec places = {0};
    VEC_PUSH(&places, excerpt_place_of(&work->excerpt,
                                       (struct source_place){function->file, (uint32_t)function->line}));
    AUTO_FREE struct placing *placings = place_instructions(work);
    for (size_t i = 0; i < annotation->instructions.count; i++) {
        VEC_PUSH(&places, placings[i].place);
        VEC_PUSH(&places, placings[i].own_place);
    }
    VEC_EACH (count, &work->line_counts)
        VEC_PUSH(&places, count->place);
    VEC_SORT_BY(&places, place_key, NULL);
    VEC_RESERVE(&annotation->files, work->excerpt.files.count); /* lines point into it */
    for (uint32_t file = 1; file <= work->excerpt.files.count; file++)
        add_file(work, file, &places);
    for (size_t i = 0; i < annotation->instructions.count; i++)
        join(annotation, &annotation->instructions.items[i], placings[i]);
    place_counts(work);
}

struct annotated_weight annotation_weight_without_line(const struct annotation *annotation)
{
    struct annotated_weight sum = {0};
    VEC_EACH (instruction, &annotation->instructions)
        if (!instruction->line)
            annotated_weight_add(&sum, instruction->weight);
    return sum;
}

static bool has_samples(struct annotated_weight weight)
{
    return weight.self.count || weight.callees.count;
}

bool annotation_line_never_ran(const struct annotation *annotation, const struct annotated_line *line)
{
    return line->count.is_known && !line->count.value &&
           !has_samples(annotation->function.calls ? line->weight : annotation->weight);
}
