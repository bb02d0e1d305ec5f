#include "patcher/where/study.h"

#include "image/x86_64/length.h"

#include <limits.h>
#include <unistd.h>

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static struct study *shelf_find(const struct shelf *shelf, int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return NULL;
    VEC_EACH (study, &shelf->studies)
        if (is_same_file(&(*study)->status, &status))
            return *study;
    return NULL;
}

struct study *shelf_add(struct shelf *shelf, int fd, struct image *image)
{
    VEC_EACH (known, &shelf->studies)
        if ((*known)->image == image)
            return *known;
    struct study *study = shelf_find(shelf, fd);
    if (study)
        return study;
    study = NEW(struct study);
    *study = (struct study){.image = image, .transfers = transfers_open(image), .source = source_open(image)};
    study->functions = image_functions(image, &study->function_count);
    study->block_reader = block_reader_open(image, study->transfers);
    fstat(fd, &study->status);
    VEC_PUSH(&shelf->studies, study);
    return study;
}

struct study *shelf_open(struct shelf *shelf, int fd, const char *root)
{
    struct study *study = shelf_find(shelf, fd);
    if (study)
        return study;
    /* A module goes by the name that its links lead to. */
    AUTO_FREE char *link = text_format("/proc/self/fd/%d", fd);
    char path[PATH_MAX] = {0};
    struct image *image = NULL;
    if (readlink(link, path, sizeof path - 1) < 0)
        return NULL;
    AUTO_ERROR struct error *error = image_open(fd, path, root, &image);
    if (error)
        return NULL;
    study = shelf_add(shelf, fd, image);
    study->owns_image = true;
    return study;
}

static void study_free(struct study *study)
{
    MAP_EACH (entry, &study->measures) {
        VEC_FREE(&((struct measures *)entry->value.pointer)->sites_in_loops);
        free(entry->value.pointer);
    }
    map_free(&study->measures);
    scopes_free(&study->scopes);
    dynamic_free(&study->dynamic);
    block_reader_close(study->block_reader);
    source_close(study->source);
    transfers_close(study->transfers);
    if (study->owns_image)
        image_close(study->image);
    free(study);
}

void shelf_free(struct shelf *shelf)
{
    VEC_EACH (study, &shelf->studies)
        study_free(*study);
    VEC_FREE(&shelf->studies);
}

void study_resolve_ifuncs(struct study *study)
{
    if (!study->has_ifuncs)
        image_resolve_ifuncs(study->image);
    study->has_ifuncs = true;
}

const struct dynamic *study_dynamic(struct study *study)
{
    if (!study->has_dynamic)
        study->dynamic = dynamic_read(study->image);
    study->has_dynamic = true;
    return &study->dynamic;
}

static int compare_sites(const void *left, const void *right)
{
    return COMPARE(((const elf_addr *)left)->value, ((const elf_addr *)right)->value);
}

const struct measures *study_measures(struct study *study, const struct image_function *function)
{
    union map_value *slot = map_put(&study->measures, function->address.value);
    if (slot->pointer)
        return slot->pointer;
    AUTO_BLOCKS struct blocks blocks = blocks_read(study->block_reader, function);
    struct measures *measures = slot->pointer = NEW(struct measures);
    *measures = (struct measures){.instructions = blocks.instructions,
                                  .blocks = (uint32_t)blocks.all.count,
                                  .loops = blocks_loops(&blocks),
                                  .complexity = blocks_complexity(&blocks)};
    VEC_EACH (transfer, transfers_of(study->transfers, function)) {
        const struct block *block = transfer->kind == TRANSFER_CALL ? blocks_at(&blocks, transfer->at) : NULL;
        if (block && block->is_in_loop)
            VEC_PUSH(&measures->sites_in_loops, transfer->at);
    }
    VEC_SORT(&measures->sites_in_loops, compare_sites);
    return measures;
}

bool study_site_is_in_loop(struct study *study, const struct image_function *function, elf_addr site)
{
    const struct measures *measures = study_measures(study, function);
    size_t index = VEC_PARTITION_POINT(&measures->sites_in_loops, each, each->value < site.value);
    return index < measures->sites_in_loops.count &&
           measures->sites_in_loops.items[index].value == site.value;
}

struct scope study_scope(struct study *study, const struct image_function *function)
{
    if (!study->has_scopes && function->symbol && strncmp(function->symbol, "_Z", 2) == 0) {
        study->scopes = scopes_read(study->image, study->source);
        study->has_scopes = true;
    }
    return scope_of(&study->scopes, function);
}

/* For inlined code, the line of the call. */
static struct source_place own_place(struct study *study, elf_addr address)
{
    CLEANUP(source_scopes_free) source_scope_vec scopes = {0};
    source_scopes_of_address(study->source, address, &scopes);
    return scopes.items[scopes.count - 1].place;
}

static void extend_lines(struct study *study, struct span span, struct source_place *last)
{
    struct source_place previous = {0};
    struct x86_shape shape;
    size_t available = 0;
    for (elf_addr at = ELF_ADDR(span.start); at.value < span.end; at = elf_plus(at, shape.length)) {
        const uint8_t *code = image_bytes(study->image, at, &available);
        if (!code || !x86_measure(code, available, &shape))
            return;
        struct source_place place = source_of_address(study->source, at);
        if (place.line == previous.line && place.file == previous.file)
            continue;
        previous = place;
        place = own_place(study, at);
        if (place.file && place.line > last->line && strcmp(place.file, last->file) == 0)
            last->line = place.line;
    }
}

uint32_t study_source_lines(struct study *study, const struct image_function *function)
{
    struct source_place first = source_of_function(study->source, function), last = first;
    if (!first.file)
        return 0;
    AUTO_VEC span_vec spans = {0};
    transfers_spans(study->transfers, function, &spans);
    VEC_EACH (span, &spans)
        extend_lines(study, *span, &last);
    return last.line - first.line + 1;
}
