#include "tracer/stack/unwind_table.h"

#include "image/binary.h"

#include <dwarf.h>

#define SEGMENTS_MAX 64

struct headers {
    Elf64_Phdr segments[SEGMENTS_MAX];
    size_t count;
};

/* The start of .eh_frame_hdr, in the one form that linkers write. */
struct table_header {
    uint8_t version, frames_encoding, count_encoding, entry_encoding;
    int32_t frames;
    uint32_t count;
};

/* The mapping of the file's first page. */
static const struct mapping *find_head(const struct mappings *mappings, const struct mapping *code)
{
    if (!code->file.inode)
        return strcmp(code->path, "[vdso]") == 0 ? code : NULL;
    for (size_t i = (size_t)(code - mappings->all.items) + 1; i-- > 0;) {
        const struct mapping *mapping = &mappings->all.items[i];
        if (file_id_equal(mapping->file, code->file) && !mapping->offset.value)
            return mapping;
    }
    return NULL;
}

static bool read_headers(struct memory memory, run_addr head, struct headers *headers)
{
    Elf64_Ehdr file;
    if (!memory_read(memory, head, &file, sizeof file) || memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 ||
        file.e_ident[EI_CLASS] != ELFCLASS64 || file.e_phnum > SEGMENTS_MAX)
        return false;
    headers->count = file.e_phnum;
    return memory_read(memory, run_plus(head, file.e_phoff), headers->segments,
                       headers->count * sizeof(Elf64_Phdr));
}

static bool find_bias(const struct headers *headers, const struct mapping *code, uint64_t *bias)
{
    for (const Elf64_Phdr *load = headers->segments; load < headers->segments + headers->count; load++)
        if (load->p_type == PT_LOAD && (load->p_flags & PF_X) &&
            code->offset.value >= page_floor(load->p_offset) &&
            code->offset.value < load->p_offset + load->p_filesz) {
            *bias = code->start.value - (code->offset.value - load->p_offset + load->p_vaddr);
            return true;
        }
    return false;
}

static bool read_table(struct memory memory, run_addr start, struct unwind_table *table)
{
    struct table_header header;
    if (!memory_read(memory, start, &header, sizeof header) || header.version != 1 ||
        header.frames_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
        header.count_encoding != DW_EH_PE_udata4 ||
        header.entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return false;
    table->base = start;
    table->entries = run_plus(start, sizeof header);
    table->count = header.count;
    return table->count > 0;
}

static int entry_compare(const void *left, const void *right)
{
    const struct unwind_entry *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

/* Takes each FDE's start to be 32 bits and relative, as it is outside the large code model. A wrong entry
 * gives no wrong frame, because the FDE's own range is checked when it is used. */
static void index_frames(struct cursor frames, struct unwind_table *table)
{
    VEC(struct unwind_entry) entries = {0};
    while (cursor_left(&frames)) {
        uint32_t fde = (uint32_t)cursor_offset(&frames);
        struct cursor record = cursor_split(&frames, cursor_u32(&frames));
        bool is_fde = cursor_u32(&record) != 0;
        uint32_t start = fde + 2 * (uint32_t)sizeof(uint32_t) + cursor_u32(&record);
        if (is_fde && !record.failed)
            VEC_PUSH(&entries, (struct unwind_entry){(int32_t)start, (int32_t)fde});
    }
    VEC_SORT(&entries, entry_compare);
    table->built = entries.items;
    table->count = entries.count;
}

/* Only the section headers say where .eh_frame is, and only the file has those. */
static bool build_table(pid_t tid, const struct mapping *code, uint64_t bias, struct unwind_table *table)
{
    AUTO_CLOSE int fd = -1;
    AUTO_BINARY struct binary binary = {0};
    AUTO_ERROR struct error *error = mapping_open(tid, code, &fd);
    if (!error)
        error = filemap_open(fd, &binary.file);
    if (!error)
        error = binary_parse(&binary);
    const Elf64_Shdr *section = error ? NULL : binary_section(&binary, ".eh_frame");
    if (!section)
        return false;
    table->base = elf_to_run(ELF_ADDR(section->sh_addr), bias);
    index_frames(binary_section_bytes(&binary, section), table);
    return table->count > 0;
}

bool unwind_table_find(struct memory memory, pid_t tid, const struct mappings *mappings,
                       const struct mapping *code, struct unwind_table *table)
{
    *table = (struct unwind_table){.start = code->start, .end = code->end};
    const struct mapping *head = find_head(mappings, code);
    struct headers headers;
    uint64_t bias = 0;
    if (!head || !read_headers(memory, head->start, &headers) || !find_bias(&headers, code, &bias))
        return false;
    for (size_t i = 0; i < headers.count; i++)
        if (headers.segments[i].p_type == PT_GNU_EH_FRAME)
            return read_table(memory, elf_to_run(ELF_ADDR(headers.segments[i].p_vaddr), bias), table);
    return build_table(tid, code, bias, table);
}
