/* Answers from an image that is already built. */
#include "image/internal.h"

const char *image_path(const struct image *image)
{
    return image->path;
}

const char *image_name(const struct image *image)
{
    const char *slash = strrchr(image->path, '/');
    return slash ? slash + 1 : image->path;
}

char *image_folder(const struct image *image)
{
    return text_format("%.*s", (int)(image_name(image) - image->path), image->path);
}

const char *image_build_id(const struct image *image)
{
    return image->binary.build_id;
}

const char *image_caveat(const struct image *image)
{
    return image->caveat;
}

bool image_is_overwritten(const struct image *image)
{
    return binary_seal(&image->binary) != image->binary.seal;
}

struct Elf *image_elf(const struct image *image)
{
    return image->elf;
}

/* lld lets segments share a page of the file, so only the executable ones are asked. */
bool image_bias(const struct image *image, run_addr start, file_offset offset, uint64_t *bias)
{
    const Elf64_Phdr *found = NULL;
    VEC_EACH (load, &image->binary.loads) {
        if (!(load->p_flags & PF_X) || offset.value < page_floor(load->p_offset) ||
            offset.value >= load->p_offset + load->p_filesz)
            continue;
        if (!found || offset.value == page_floor(load->p_offset))
            found = load;
    }
    if (found)
        *bias = start.value - (found->p_vaddr - found->p_offset + offset.value);
    return found != NULL;
}

bool image_file_offset(const struct image *image, elf_addr address, file_offset *offset)
{
    const Elf64_Phdr *load = binary_load_at(&image->binary, address.value);
    if (load)
        *offset = FILE_OFFSET(address.value - load->p_vaddr + load->p_offset);
    return load != NULL;
}

void image_code_range(const struct image *image, elf_addr *start, elf_addr *end)
{
    *start = ELF_ADDR(image->code.start);
    *end = ELF_ADDR(image->code.end);
}

void image_load_range(const struct image *image, elf_addr *start, elf_addr *end)
{
    const Elf64_Phdr *last = &image->binary.loads.items[image->binary.loads.count - 1];
    *start = ELF_ADDR(image->binary.loads.items[0].p_vaddr);
    *end = ELF_ADDR(last->p_vaddr + last->p_memsz);
}

const uint8_t *image_bytes(const struct image *image, elf_addr address, size_t *available)
{
    struct cursor bytes = binary_at(&image->binary, address.value);
    *available = cursor_left(&bytes);
    return bytes.failed ? NULL : bytes.at;
}

const uint8_t *image_code(const struct image *image, struct span span)
{
    return binary_at(&image->binary, span.start).at;
}

const struct span *image_area_at(const struct image *image, uint64_t address)
{
    size_t index = VEC_PARTITION_POINT(&image->areas, area, area->end <= address);
    const struct span *area = index < image->areas.count ? &image->areas.items[index] : NULL;
    return area && area->start <= address ? area : NULL;
}

const struct image_function *image_functions(const struct image *image, size_t *count)
{
    *count = image->functions.count;
    return image->functions.items;
}

const struct image_function *image_function_at(struct image *image, elf_addr address)
{
    const struct part *part = part_at(image, address.value);
    return part && part->function != NO_INDEX ? &image->functions.items[part->function] : NULL;
}

const char *image_gap_name(const struct image *image, elf_addr address)
{
    const struct part *part = part_at(image, address.value);
    return part && part->kind == PART_PLT ? PLT_NAME : "[unknown]";
}

bool image_imports(const struct image *image, const char *symbol)
{
    VEC_EACH (name, &image->imports)
        if (strcmp(*name, symbol) == 0)
            return true;
    return false;
}
