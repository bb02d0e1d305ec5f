#include "image/flow/scan.h"

#include <errno.h>
#include <libelf.h>

/* Offsets into the code are kept in 32 bits, and no jump reaches further. */
#define MAX_CODE_BYTES (UINT64_C(1) << 31)
/* So little code is scanned in about a millisecond, so it is worth doing just to see what reads it. */
#define SMALL_CODE_BYTES (UINT64_C(256) << 10)
#define RELEASED_BYTES_MIN ((size_t)4 << 20)

static void find_code_sections(struct image *image)
{
    AUTO_VEC span_vec found = {0};
    VEC_EACH (section, &image->binary.sections) {
        const Elf64_Phdr *load = binary_load_at(&image->binary, section->sh_addr);
        if (!(section->sh_flags & SHF_EXECINSTR) || !section->sh_size || !load || !(load->p_flags & PF_X))
            continue;
        uint64_t room = segment_span(load).end - section->sh_addr;
        VEC_PUSH(&found,
                 (struct span){section->sh_addr,
                               section->sh_addr + (section->sh_size < room ? section->sh_size : room)});
    }
    VEC_SORT(&found, span_compare);
    VEC_EACH (span, &found)
        if (!image->areas.count || image->areas.items[image->areas.count - 1].end <= span->start)
            VEC_PUSH(&image->areas, *span);
}

/* An executable segment may also hold constants. Sections tell them apart, where there are any. */
static struct error *find_code(struct image *image)
{
    if (!image->binary.loads.count)
        return error_coded(ENOEXEC, "its program headers are missing or damaged");
    find_code_sections(image);
    bool has_sections = image->areas.count != 0;
    VEC_EACH (load, &image->binary.loads) {
        if (!(load->p_flags & PF_X) || !load->p_filesz)
            continue;
        image->code.start = image->code.end ? image->code.start : load->p_vaddr;
        image->code.end = segment_span(load).end;
        if (!has_sections)
            VEC_PUSH(&image->areas, segment_span(load));
    }
    if (image->code.end - image->code.start > MAX_CODE_BYTES)
        return error_coded(ENOEXEC, "its code spans more than 2 GiB, which is more than tripline handles");
    return NULL;
}

static bool needs_scan(const struct image *image)
{
    VEC_EACH (part, &image->parts)
        if (part->doubt != DOUBT_NONE)
            return true;
    return image->code.end - image->code.start <= SMALL_CODE_BYTES;
}

/* A cold part can be reached through another, and a corrupt file can make a circle of them. */
static uint32_t owner_of(const struct image *image, const struct part *part)
{
    for (unsigned steps = 0; steps < 8 && part->kind == PART_COLD && part->parent != NO_INDEX; steps++)
        part = &image->parts.items[part->parent];
    return part->kind == PART_FUNCTION ? part->function : NO_INDEX;
}

static void list_functions(struct image *image)
{
    VEC_EACH (part, &image->parts) {
        if (part->kind != PART_FUNCTION)
            continue;
        part->function = (uint32_t)image->functions.count;
        VEC_PUSH(&image->functions, (struct image_function){
                                        .address = ELF_ADDR(part->span.start),
                                        .size = (uint32_t)(part->span.end - part->span.start),
                                        .symbol = part->symbol ? part->symbol->name : NULL,
                                        .has_unwind = part->frame != NULL,
                                        .is_go = part_is_go(part),
                                        .why_untouchable = part->why_untouchable,
                                    });
    }
    VEC_EACH (part, &image->parts)
        part->function = owner_of(image, part);
}

void image_release_pages(const struct image *image)
{
    VEC_EACH (load, &image->binary.loads) {
        struct cursor bytes = binary_at(&image->binary, load->p_vaddr);
        if (cursor_left(&bytes) > RELEASED_BYTES_MIN)
            filemap_release(&image->binary.file, bytes.at, cursor_left(&bytes));
    }
}

void image_add_caveat(struct image *image, const char *text)
{
    if (image->caveat && strstr(image->caveat, text))
        return;
    AUTO_FREE char *before = image->caveat;
    image->caveat = before ? text_format("%s; and %s", before, text) : text_copy(text);
}

static struct error *analyse(struct image *image, const char *root)
{
    TRY(binary_parse(&image->binary));
    const char *damage = binary_check(&image->binary);
    if (damage)
        image_add_caveat(image, damage);
    TRY(find_code(image));
    debug_file_find(image, root);
    relocations_read(image);
    symbols_read(image);
    golang_read(image);
    symbols_finish(image);
    frames_read(image);

    parts_build(image);
    cold_find_by_name(image);
    untouchable_find(image);
    if (needs_scan(image)) {
        cold_find_by_flow(image, image_scan(image));
        untouchable_find_by_flow(image, image_scan(image));
    }
    list_functions(image);
    if (damage && !image->functions.count)
        return error_coded(ENOEXEC, "it is cut short or damaged, and no function can be found in it");
    ifuncs_find(image);
    elf_version(EV_CURRENT);
    image->elf = elf_memory((char *)image->binary.file.bytes, image->binary.file.size);
    debug_check(image);
    image_release_pages(image);
    return NULL;
}

/* Takes `file` over. */
static struct error *open_mapped(struct filemap file, const char *path, const char *root,
                                 struct image **image)
{
    AUTO_IMAGE struct image *opened = NEW(struct image);
    opened->binary.file = file;
    opened->path = text_copy(path);
    TRY(error_wrap(analyse(opened, root), "%s", path));
    *image = TAKE(opened);
    return NULL;
}

struct error *image_open(int fd, const char *path, const char *root, struct image **image)
{
    struct filemap file;
    TRY(error_wrap(filemap_open(fd, &file), "%s", path));
    return open_mapped(file, path, root, image);
}

struct error *image_open_memory(const void *bytes, size_t size, const char *path, struct image **image)
{
    struct filemap file;
    TRY(error_wrap(filemap_copy(bytes, size, &file), "%s", path));
    return open_mapped(file, path, NULL, image);
}

void image_close(struct image *image)
{
    if (!image)
        return;
    debug_close(image);
    flow_free(image->flow);
    scan_free(image->scan);
    elf_end(image->elf);
    binary_close(&image->debug);
    binary_close(&image->binary);
    VEC_EACH (text, &image->texts)
        free(*text);
    VEC_FREE(&image->texts);
    free(image->dynamic_names);
    VEC_FREE(&image->areas);
    VEC_FREE(&image->symbols);
    map_free(&image->symbols_by_name);
    VEC_FREE(&image->imports);
    VEC_FREE(&image->frames);
    VEC_FREE(&image->relocations);
    VEC_FREE(&image->parts);
    VEC_FREE(&image->functions);
    VEC_FREE(&image->choices);
    VEC_FREE(&image->usdts);
    free(image->spellings);
    free(image->caveat);
    free(image->path);
    free(image);
}

void image_cleanup(struct image **image)
{
    image_close(*image);
}
