/* Go's function table, the pclntab. Go code has no .eh_frame, but its runtime needs this table, so stripping
 * leaves it. Its header changed in 1.16, 1.18 and 1.20; older tables are not read. */
#include "image/internal.h"

#define MAGIC_1_16 0xfffffffaU
#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U
#define WORD sizeof(uint64_t)

/* Words of the runtime's `moduledata`, whose first word points to the table. */
#define MODULE_NAMES (1 * WORD)
#define MODULE_TEXT (22 * WORD)

/* What follows the first byte of any magic: its other bytes, two zeroes, and the sizes of the smallest
 * instruction and of a pointer. */
static const uint8_t SIGNATURE[] = {0xff, 0xff, 0xff, 0, 0, 1, WORD};

struct table {
    bool has_offsets; /* entries are 32-bit offsets from `text`, not addresses */
    uint64_t count, text;
    uint64_t names, pc_values, functions; /* the addresses of its parts */
};

static uint64_t text_from_module_data(struct image *image, uint64_t header, const struct table *table)
{
    VEC_EACH (load, &image->binary.loads) {
        struct span span = segment_span(load);
        for (uint64_t at = span.start & ~(WORD - 1); (load->p_flags & PF_W) && at < span.end; at += WORD)
            if (image_pointer_at(image, at) == header &&
                image_pointer_at(image, at + MODULE_NAMES) == table->names)
                return image_pointer_at(image, at + MODULE_TEXT);
    }
    return 0;
}

static bool read_header(struct image *image, uint64_t address, struct table *table)
{
    struct cursor header = binary_at(&image->binary, address);
    uint32_t magic = cursor_u32(&header);
    if (magic != MAGIC_1_16 && magic != MAGIC_1_18 && magic != MAGIC_1_20)
        return false;
    cursor_seek(&header, WORD);
    *table = (struct table){.has_offsets = magic != MAGIC_1_16, .count = cursor_u64(&header)};
    cursor_skip(&header,
                table->has_offsets ? 2 * WORD : WORD); /* the number of files; where the text starts */
    table->names = address + cursor_u64(&header);
    cursor_skip(&header, 2 * WORD); /* compilation units and file names */
    table->pc_values = address + cursor_u64(&header);
    table->functions = address + cursor_u64(&header);
    if (header.failed || table->count == 0 || table->count > image->binary.file.size / WORD ||
        table->names < address || table->pc_values < table->names || table->functions < table->pc_values)
        return false;
    if (table->has_offsets) {
        table->text = image_pointer_at(image, address + 3 * WORD);
        if (!table->text)
            table->text = text_from_module_data(image, address, table);
    }
    return !table->has_offsets || span_has(image->code, table->text);
}

static uint64_t read_entry(struct image *image, const struct table *table, uint64_t address)
{
    struct cursor bytes = binary_at(&image->binary, address);
    return table->has_offsets ? table->text + cursor_u32(&bytes) : image_pointer_at(image, address);
}

/* A table of values is pairs of a change and the number of bytes that it holds for. It covers exactly the
 * function, without the padding after it. */
static uint32_t covered_size(struct cursor pairs, uint64_t room)
{
    uint64_t size = 0;
    for (uint64_t left = room; left && (cursor_uleb(&pairs) != 0 || left == room); left--)
        size += (uint32_t)cursor_uleb(&pairs);
    return pairs.failed || size > room ? 0 : (uint32_t)size;
}

/* False if the table contradicts itself. */
static bool read_function(struct image *image, const struct table *table, uint64_t index, struct cursor names)
{
    const struct binary *binary = &image->binary;
    uint64_t width = table->has_offsets ? sizeof(uint32_t) : WORD, row = table->functions + 2 * width * index;
    uint64_t entry = read_entry(image, table, row), next = read_entry(image, table, row + 2 * width);
    struct cursor offset = binary_at(binary, row + width);
    uint64_t record = table->functions + cursor_u32(&offset);
    if (offset.failed || next < entry || next > image->code.end || read_entry(image, table, record) != entry)
        return false;

    struct cursor fields = binary_at(binary, record + width);
    cursor_seek(&names, cursor_u32(&fields));
    cursor_skip(&fields, 2 * sizeof(uint32_t)); /* the size of the arguments; the call of deferreturn */
    uint32_t stack_depths = cursor_u32(&fields);
    struct symbol symbol = {
        .address = entry, .name = cursor_string(&names), .is_go = true, .is_secondary = true};
    /* Markers, and C code that Go's linker took in, have no table of stack depths. */
    if (stack_depths)
        symbol.size = covered_size(binary_at(binary, table->pc_values + stack_depths), next - entry);
    if (symbol.size && *symbol.name && span_has(image->code, entry))
        VEC_PUSH(&image->symbols, symbol);
    return true;
}

static bool read_table(struct image *image, uint64_t address)
{
    struct table table;
    if (!read_header(image, address, &table))
        return false;
    size_t names_size = table.pc_values - table.names, symbols_before = image->symbols.count;
    struct cursor names = binary_range(&image->binary, table.names, names_size);
    if (names.failed)
        return false;
    AUTO_FREE char *copy = alloc_copy(names.at, names_size);
    for (uint64_t index = 0; index < table.count; index++) {
        if (!read_function(image, &table, index, cursor_over(copy, names_size))) {
            image->symbols.count = symbols_before;
            return false;
        }
    }
    VEC_PUSH(&image->texts, TAKE(copy));
    return true;
}

/* A position-independent program may keep the table in the middle of another section. A program can also
 * carry another one as data, but that one's table lies inside its own ELF file and its runtime does not point
 * to it. */
static void search_table(struct image *image)
{
    unsigned tries_left = 16;
    VEC_EACH (load, &image->binary.loads) {
        struct cursor bytes = binary_at(&image->binary, load->p_vaddr);
        const uint8_t *found;
        while (tries_left && (found = memmem(bytes.at, cursor_left(&bytes), SIGNATURE, sizeof SIGNATURE))) {
            cursor_skip(&bytes, (size_t)(found - bytes.at) + 1);
            uint64_t address = load->p_vaddr + cursor_offset(&bytes) - 2;
            struct table table;
            if (address % WORD != 0 || !read_header(image, address, &table))
                continue;
            if (text_from_module_data(image, address, &table) && read_table(image, address))
                return;
            tries_left--;
        }
    }
}

void golang_read(struct image *image)
{
    const struct binary *binary = &image->binary;
    const Elf64_Shdr *section = binary_section(binary, ".gopclntab");
    if (!section)
        section = binary_section(binary, ".data.rel.ro.gopclntab");
    if (section && read_table(image, section->sh_addr))
        return;
    if (!binary->sections.count || binary_section(binary, ".go.buildinfo") ||
        binary_section(binary, ".note.go.buildid"))
        search_table(image);
}
