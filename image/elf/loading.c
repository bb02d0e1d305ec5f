#include "image/loading.h"

#include "image/internal.h"

void image_segments(const struct image *image, bool only_code, range_vec *ranges)
{
    VEC_EACH (load, &image->binary.loads)
        if (!only_code || load->p_flags & PF_X)
            ranges_add(ranges, load->p_vaddr, load->p_vaddr + load->p_memsz);
}

elf_addr image_zeroes_start(const struct image *image)
{
    return ELF_ADDR(segment_span(&image->binary.loads.items[image->binary.loads.count - 1]).end);
}

static const char *dynamic_string(const struct binary *binary, uint64_t offset)
{
    struct cursor strings = binary_at(binary, binary_dynamic(binary, DT_STRTAB));
    cursor_seek(&strings, offset);
    return cursor_string(&strings);
}

const char *image_soname(const struct image *image)
{
    uint64_t offset = binary_dynamic(&image->binary, DT_SONAME);
    return offset ? dynamic_string(&image->binary, offset) : image_name(image);
}

bool image_needs(const struct image *image, const struct image *library)
{
    const char *name = basename(image_soname(library));
    struct cursor entries = binary_dynamic_entries(&image->binary);
    for (Elf64_Dyn entry; cursor_read(&entries, &entry, sizeof entry);)
        if (entry.d_tag == DT_NEEDED &&
            strcmp(basename(dynamic_string(&image->binary, entry.d_un.d_val)), name) == 0)
            return true;
    return false;
}

void image_each_part(const struct image *image,
                     void (*visit)(void *context, const struct image_function *function, struct range part),
                     void *context)
{
    VEC_EACH (part, &image->parts)
        if (part->function != NO_INDEX)
            visit(context, &image->functions.items[part->function],
                  (struct range){part->span.start, part->span.end});
}
