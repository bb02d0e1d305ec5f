/* The pointers that the loader writes. In a position-independent file they are all the pointers there are. */
#include "image/internal.h"
#include "image/x86_64/abi.h"

/* Packed relative relocations, which older elf.h files lack. */
#define TAG_RELR_SIZE 35
#define TAG_RELR 36

static uint64_t word_at(const struct binary *binary, uint64_t address)
{
    struct cursor bytes = binary_at(binary, address);
    return cursor_u64(&bytes);
}

static uint64_t value_of(const Elf64_Rela *entry, struct cursor symbols)
{
    Elf64_Sym symbol;
    switch (ELF64_R_TYPE(entry->r_info)) {
    case RELOCATION_RELATIVE:
    case RELOCATION_RESOLVED:
        return (uint64_t)entry->r_addend;
    case RELOCATION_ABSOLUTE:
    case RELOCATION_GOT:
    case RELOCATION_PLT:
        cursor_seek(&symbols, ELF64_R_SYM(entry->r_info) * sizeof symbol);
        cursor_read(&symbols, &symbol, sizeof symbol);
        return symbol.st_shndx == SHN_UNDEF ? 0 : symbol.st_value + (uint64_t)entry->r_addend;
    default:
        return 0;
    }
}

static void read_explicit(struct image *image, struct cursor table)
{
    struct cursor symbols = binary_at(&image->binary, binary_dynamic(&image->binary, DT_SYMTAB));
    Elf64_Rela entry;
    while (cursor_read(&table, &entry, sizeof entry)) {
        uint64_t type = ELF64_R_TYPE(entry.r_info);
        bool is_slot = type == RELOCATION_GOT || type == RELOCATION_PLT;
        VEC_PUSH(&image->relocations,
                 (struct relocation){entry.r_offset, value_of(&entry, symbols), type == RELOCATION_RESOLVED,
                                     is_slot ? (uint32_t)ELF64_R_SYM(entry.r_info) : 0});
    }
}

/* An even entry is the address of one word. An odd one is a bitmap of the 63 words that come next. */
static void read_packed(struct image *image, struct cursor table)
{
    size_t most = image->relocations.count + image->binary.file.size / sizeof(uint64_t);
    uint64_t next = 0;
    while (cursor_left(&table) && image->relocations.count < most) {
        uint64_t entry = cursor_u64(&table);
        bool is_bitmap = entry & 1;
        uint64_t first = is_bitmap ? next : entry;
        for (uint64_t bits = is_bitmap ? entry >> 1 : 1, where = first; bits;
             bits >>= 1, where += sizeof entry)
            if (bits & 1)
                VEC_PUSH(&image->relocations,
                         (struct relocation){where, word_at(&image->binary, where), false, 0});
        next = first + (is_bitmap ? 63 : 1) * sizeof entry;
    }
}

static struct cursor dynamic_table(const struct binary *binary, int64_t address_tag, int64_t size_tag)
{
    return binary_range(binary, binary_dynamic(binary, address_tag), binary_dynamic(binary, size_tag));
}

void relocations_read(struct image *image)
{
    const struct binary *binary = &image->binary;
    read_explicit(image, dynamic_table(binary, DT_RELA, DT_RELASZ));
    read_explicit(image, dynamic_table(binary, DT_JMPREL, DT_PLTRELSZ));
    read_packed(image, dynamic_table(binary, TAG_RELR, TAG_RELR_SIZE));
    if (binary_segment(binary, PT_DYNAMIC))
        return;
    /* A static program applies those of its IFUNCs by itself. */
    static const char *const SECTIONS[] = {".rela.plt", ".rela.iplt", ".rela.dyn"};
    for (size_t i = 0; i < COUNT_OF(SECTIONS); i++)
        read_explicit(image, binary_section_bytes(binary, binary_section(binary, SECTIONS[i])));
}

static int compare_relocations(const void *left, const void *right)
{
    return COMPARE(((const struct relocation *)left)->where, ((const struct relocation *)right)->where);
}

const struct relocation *relocation_at(struct image *image, uint64_t address)
{
    if (!image->relocations_are_sorted)
        VEC_SORT(&image->relocations, compare_relocations);
    image->relocations_are_sorted = true;
    size_t index = VEC_PARTITION_POINT(&image->relocations, relocation, relocation->where < address);
    bool found = index < image->relocations.count && image->relocations.items[index].where == address;
    return found ? &image->relocations.items[index] : NULL;
}

const char *relocation_symbol(const struct image *image, const struct relocation *relocation)
{
    const struct binary *binary = &image->binary;
    struct cursor symbols = binary_at(binary, binary_dynamic(binary, DT_SYMTAB));
    struct cursor names = dynamic_table(binary, DT_STRTAB, DT_STRSZ);
    Elf64_Sym symbol;
    cursor_seek(&symbols, relocation->symbol * sizeof symbol);
    if (!relocation->symbol || !cursor_read(&symbols, &symbol, sizeof symbol))
        return NULL;
    cursor_seek(&names, symbol.st_name);
    const char *name = cursor_string(&names);
    return *name ? name : NULL;
}

uint64_t image_pointer_at(struct image *image, uint64_t address)
{
    /* Most linkers also store the value in place, which saves the sorting. */
    uint64_t stored = word_at(&image->binary, address);
    const struct relocation *relocation = stored ? NULL : relocation_at(image, address);
    return relocation ? relocation->value : stored;
}
