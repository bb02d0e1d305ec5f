/* This runs while a recording does, so it spells no instruction and demangles no name. */
#include "image/excerpt.h"

#include "base/sort.h"
#include "image/disassembly.h"
#include "image/internal.h"
#include "image/source_text.h"

struct excerpter {
    struct image *image;
    struct source *source;
    struct transfers *transfers;
    struct labeller labeller;
    struct map texts; /* a path's hash -> its checksums, or NULL if it cannot be read */
};

struct excerpter *excerpter_open(struct image *image, struct source *source, struct transfers *transfers)
{
    const struct excerpter excerpter = {image, source, transfers, .labeller.image = image};
    return alloc_copy(&excerpter, sizeof excerpter);
}

void excerpter_close(struct excerpter *excerpter)
{
    if (!excerpter)
        return;
    MAP_EACH (entry, &excerpter->texts) {
        if (entry->value.pointer)
            source_text_free(entry->value.pointer);
        free(entry->value.pointer);
    }
    map_free(&excerpter->texts);
    labeller_free(&excerpter->labeller);
    free(excerpter);
}

static uint64_t first_word(const void *item)
{
    return *(const uint64_t *)item;
}

static void add_parts(struct excerpter *excerpter, const struct image_function *function,
                      struct excerpt *excerpt)
{
    AUTO_VEC span_vec spans = {0};
    if (function)
        transfers_spans(excerpter->transfers, function, &spans);
    else
        VEC_EACH (part, &excerpter->image->parts)
            if (part->kind == PART_PLT)
                VEC_PUSH(&spans, part->span);
    VEC_SORT_BY(&spans, first_word, NULL);
    VEC_EACH (span, &spans) {
        struct cursor code = binary_range(&excerpter->image->binary, span->start, span->end - span->start);
        if (cursor_left(&code))
            VEC_PUSH(&excerpt->parts,
                     (struct excerpt_part){.start = ELF_ADDR(span->start),
                                           .size = (uint32_t)cursor_left(&code),
                                           .is_cold = function && span->start != function->address.value,
                                           .bytes = alloc_copy(code.at, cursor_left(&code))});
    }
}

struct excerpt_place excerpt_place_of(struct excerpt *excerpt, struct source_place place)
{
    if (!place.file || !place.line)
        return (struct excerpt_place){0};
    size_t index = 0;
    while (index < excerpt->files.count && strcmp(excerpt->files.items[index].path, place.file) != 0)
        index++;
    if (index == excerpt->files.count)
        VEC_PUSH(&excerpt->files, (struct excerpt_file){.path = text_copy(place.file)});
    return (struct excerpt_place){(uint32_t)index + 1, place.line};
}

/* Adds a row for each instruction, and a nameless label for each address outside the part. */
static void read_part(struct excerpter *excerpter, const struct excerpt_part *part, struct excerpt *excerpt)
{
    for (uint32_t offset = 0; offset < part->size;) {
        elf_addr address = elf_plus(part->start, offset);
        struct instruction_outline outline =
            instruction_outline(part->bytes + offset, part->size - offset, address);
        struct excerpt_place place = excerpt_place_of(excerpt, source_of_address(excerpter->source, address));
        VEC_PUSH(&excerpt->rows, (struct excerpt_row){.address = address, .place = place});
        if (outline.has_target &&
            (outline.flow != FLOW_JUMP || outline.target.value - part->start.value >= part->size))
            VEC_PUSH(&excerpt->labels, (struct label){.address = outline.target});
        offset += outline.size;
    }
}

static void name_labels(struct excerpter *excerpter, struct excerpt *excerpt)
{
    VEC_SORT_BY(&excerpt->labels, first_word, NULL);
    size_t kept = 0;
    VEC_EACH (label, &excerpt->labels) {
        if (kept && excerpt->labels.items[kept - 1].address.value == label->address.value)
            continue;
        struct label named = labeller_find(&excerpter->labeller, label->address);
        if (named.symbol)
            excerpt->labels.items[kept++] = named;
    }
    excerpt->labels.count = kept;
}

static uint32_t number_of_copy(struct excerpt *excerpt, struct map *numbers, const struct source_copy *copy)
{
    struct excerpt_place call = excerpt_place_of(excerpt, copy->outermost_call);
    union map_value *number =
        map_put(numbers, hash_bytes(hash_bytes(0, &call, sizeof call), copy->name, strlen(copy->name)));
    if (!number->number) {
        VEC_PUSH(&excerpt->copies, (struct excerpt_copy){text_copy(copy->name), call});
        number->number = excerpt->copies.count;
    }
    return (uint32_t)number->number;
}

/* Each range is painted over those around it. Only then is it known which of them show. */
static void add_copies(struct excerpter *excerpter, const struct image_function *function,
                       struct excerpt *excerpt)
{
    AUTO_VEC source_copy_vec copies = {0};
    source_copies_in(excerpter->source, function, &copies);
    for (uint32_t number = 1; number <= copies.count; number++) {
        const struct source_copy *copy = &copies.items[number - 1];
        for (size_t i = VEC_PARTITION_POINT(&excerpt->rows, row, row->address.value < copy->start.value);
             i < excerpt->rows.count && excerpt->rows.items[i].address.value < copy->end.value; i++)
            excerpt->rows.items[i].copy = number;
    }
    CLEANUP(map_free) struct map numbers = {0};
    VEC_EACH (row, &excerpt->rows)
        if (row->copy && row->copy <= copies.count)
            row->copy = number_of_copy(excerpt, &numbers, &copies.items[row->copy - 1]);
}

static void drop_repeated_rows(struct excerpt *excerpt)
{
    struct excerpt_row last = {0};
    size_t kept = 0;
    VEC_EACH (row, &excerpt->rows)
        if (row->place.file != last.place.file || row->place.line != last.place.line ||
            row->copy != last.copy)
            last = excerpt->rows.items[kept++] = *row;
    excerpt->rows.count = kept;
}

static void note_line(struct excerpt *excerpt, struct excerpt_place place)
{
    if (!place.file)
        return;
    struct excerpt_file *file = &excerpt->files.items[place.file - 1];
    size_t at = VEC_PARTITION_POINT(&file->lines, line, line->number < place.line);
    if (at == file->lines.count || file->lines.items[at].number != place.line)
        VEC_INSERT(&file->lines, at, (struct excerpt_line){.number = place.line});
}

static const struct source_text *text_at(struct excerpter *excerpter, const char *path)
{
    uint64_t key = hash_bytes(0, path, strlen(path));
    if (!map_find(&excerpter->texts, key)) {
        struct source_text text = {0};
        AUTO_ERROR struct error *error = source_text_read(path, excerpter->image->binary.file.author, &text);
        source_text_drop_lines(&text);
        map_put(&excerpter->texts, key)->pointer = error ? NULL : alloc_copy(&text, sizeof text);
    }
    return map_pointer(&excerpter->texts, key);
}

static bool is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

static void take_checksums(struct excerpter *excerpter, struct excerpt_file *file)
{
    const struct source_text *text = text_at(excerpter, file->path);
    file->lines.count =
        text ? VEC_PARTITION_POINT(&file->lines, line, line->number <= text->checksums.count) : 0;
    if (!text)
        return;
    file->was_read = true;
    file->is_newer = is_later(text->modified, excerpter->image->binary.file.modified);
    file->checksum = text->checksum;
    VEC_EACH (line, &file->lines)
        line->checksum = text->checksums.items[line->number - 1];
}

struct excerpt excerpt_make(struct excerpter *excerpter, const struct image_function *function)
{
    struct excerpt excerpt = {0};
    if (function)
        note_line(&excerpt, excerpt_place_of(&excerpt, source_of_function(excerpter->source, function)));
    add_parts(excerpter, function, &excerpt);
    VEC_EACH (part, &excerpt.parts)
        read_part(excerpter, part, &excerpt);
    name_labels(excerpter, &excerpt);
    if (function)
        add_copies(excerpter, function, &excerpt);
    drop_repeated_rows(&excerpt);
    VEC_EACH (row, &excerpt.rows)
        note_line(&excerpt, row->place);
    VEC_EACH (copy, &excerpt.copies)
        note_line(&excerpt, copy->call);
    VEC_EACH (file, &excerpt.files)
        take_checksums(excerpter, file);
    return excerpt;
}

void excerpt_free(struct excerpt *excerpt)
{
    VEC_EACH (part, &excerpt->parts)
        free(part->bytes);
    VEC_EACH (label, &excerpt->labels)
        free(label->symbol);
    VEC_EACH (copy, &excerpt->copies)
        free(copy->name);
    VEC_EACH (file, &excerpt->files) {
        free(file->path);
        VEC_FREE(&file->lines);
    }
    VEC_FREE(&excerpt->parts);
    VEC_FREE(&excerpt->rows);
    VEC_FREE(&excerpt->labels);
    VEC_FREE(&excerpt->copies);
    VEC_FREE(&excerpt->files);
}
