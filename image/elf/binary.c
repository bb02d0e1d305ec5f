#include "image/binary.h"

#include "base/address.h"
#include "base/map.h"

#include <errno.h>

#define MAX_ADDRESS (UINT64_MAX - (UINT64_C(1) << 20)) /* leaves room to add a little without wrapping */
#define MAX_BUILD_ID 64

static struct cursor file_range(const struct binary *binary, uint64_t offset, uint64_t size)
{
    struct cursor file = cursor_over(binary->file.bytes, binary->file.size);
    cursor_seek(&file, offset);
    return cursor_split(&file, size);
}

static struct error *read_header(struct binary *binary)
{
    Elf64_Ehdr *header = &binary->header;
    struct cursor file = cursor_over(binary->file.bytes, binary->file.size);
    if (binary->file.size < SELFMAG || memcmp(binary->file.bytes, ELFMAG, SELFMAG) != 0)
        return error_coded(ENOEXEC, "not an ELF program or library");
    if (!cursor_read(&file, header, sizeof *header))
        return error_coded(ENOEXEC, "the ELF header is cut short");
    if (header->e_ident[EI_CLASS] == ELFCLASS32)
        return error_coded(ENOEXEC, "a 32-bit file; tripline handles only x86-64");
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
        header->e_machine != EM_X86_64)
        return error_coded(ENOEXEC, "built for another processor; tripline handles only x86-64");
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
        return error_coded(ENOEXEC, "an object or core file, not a linked program or library");
    return NULL;
}

static void add_load(struct binary *binary, Elf64_Phdr load)
{
    const Elf64_Phdr *last = binary->loads.count ? &binary->loads.items[binary->loads.count - 1] : NULL;
    if (load.p_vaddr > MAX_ADDRESS || load.p_memsz > MAX_ADDRESS - load.p_vaddr ||
        load.p_filesz > load.p_memsz || (last && load.p_vaddr < segment_span(last).end))
        return;
    uint64_t present = load.p_offset < binary->file.size ? binary->file.size - load.p_offset : 0;
    if (load.p_filesz > present)
        load.p_filesz = present;
    VEC_PUSH(&binary->loads, load);
}

static void read_segments(struct binary *binary)
{
    const Elf64_Ehdr *header = &binary->header;
    struct cursor table = file_range(binary, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
    Elf64_Phdr segment;
    while (header->e_phentsize == sizeof segment && cursor_read(&table, &segment, sizeof segment)) {
        VEC_PUSH(&binary->segments, segment);
        if (segment.p_type == PT_LOAD)
            add_load(binary, segment);
    }
}

static void read_sections(struct binary *binary)
{
    const Elf64_Ehdr *header = &binary->header;
    Elf64_Shdr first, section;
    struct cursor table = file_range(binary, header->e_shoff, sizeof first);
    if (!header->e_shoff || header->e_shentsize != sizeof first || !cursor_read(&table, &first, sizeof first))
        return;
    /* Numbers too large for the ELF header are kept in section 0. */
    uint32_t count = header->e_shnum ? header->e_shnum : (uint32_t)first.sh_size;
    uint32_t names = header->e_shstrndx == SHN_XINDEX ? first.sh_link : header->e_shstrndx;
    table = file_range(binary, header->e_shoff, count * sizeof section);
    while (cursor_read(&table, &section, sizeof section))
        VEC_PUSH(&binary->sections, section);
    if (names < binary->sections.count)
        binary->section_names = binary_section_bytes(binary, &binary->sections.items[names]);
}

char *build_id_spell(struct cursor id)
{
    char *text = alloc_zeroed(2 * cursor_left(&id) + 1, 1);
    for (char *digits = text; cursor_left(&id); digits += 2)
        (void)snprintf(digits, 3, "%02x", cursor_u8(&id));
    return text;
}

bool notes_next(struct cursor *notes, uint64_t alignment, struct note *note)
{
    uint64_t mask = alignment == 8 ? 7 : 3;
    Elf64_Nhdr header;
    cursor_skip(notes, -cursor_offset(notes) & mask);
    cursor_read(notes, &header, sizeof header);
    struct cursor owner = cursor_split(notes, header.n_namesz);
    cursor_skip(notes, -cursor_offset(notes) & mask);
    *note = (struct note){header.n_type, cursor_string(&owner), cursor_split(notes, header.n_descsz)};
    return !notes->failed;
}

char *notes_build_id(struct cursor notes, uint64_t alignment)
{
    for (struct note note; notes_next(&notes, alignment, &note);)
        if (note.type == NT_GNU_BUILD_ID && strcmp(note.owner, ELF_NOTE_GNU) == 0 &&
            cursor_left(&note.bytes) >= 2 && cursor_left(&note.bytes) <= MAX_BUILD_ID)
            return build_id_spell(note.bytes);
    return NULL;
}

/* Sections first: a separate debug file keeps program headers whose offsets mean nothing. */
static void read_build_id(struct binary *binary)
{
    VEC_EACH (section, &binary->sections)
        if (section->sh_type == SHT_NOTE && !binary->build_id)
            binary->build_id = notes_build_id(binary_section_bytes(binary, section), section->sh_addralign);
    VEC_EACH (segment, &binary->segments)
        if (segment->p_type == PT_NOTE && !binary->build_id)
            binary->build_id =
                notes_build_id(file_range(binary, segment->p_offset, segment->p_filesz), segment->p_align);
}

uint64_t binary_seal(const struct binary *binary)
{
    const struct filemap *file = &binary->file;
    size_t size = file->size < PAGE_BYTES ? file->size : PAGE_BYTES;
    return hash_bytes(hash_bytes(0, file->bytes, size), file->bytes + file->size - size, size);
}

struct error *binary_parse(struct binary *binary)
{
    binary->section_names = cursor_over(NULL, 0);
    TRY(read_header(binary));
    read_segments(binary);
    read_sections(binary);
    read_build_id(binary);
    binary->seal = binary_seal(binary);
    return NULL;
}

static bool is_cut_short(const struct binary *binary)
{
    VEC_EACH (segment, &binary->segments)
        if (segment->p_type == PT_LOAD && segment->p_filesz &&
            file_range(binary, segment->p_offset, segment->p_filesz).failed)
            return true;
    const Elf64_Ehdr *header = &binary->header;
    return header->e_shoff &&
           file_range(binary, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)).failed;
}

static bool is_where_it_says(const struct binary *binary, const Elf64_Shdr *section)
{
    if (section->sh_type == SHT_NULL || section->sh_type == SHT_NOBITS || !section->sh_size)
        return true;
    struct cursor bytes = binary_section_bytes(binary, section);
    struct cursor loaded = binary_range(binary, section->sh_addr, section->sh_size);
    return !bytes.failed && (!(section->sh_flags & SHF_ALLOC) || (!loaded.failed && loaded.at == bytes.at));
}

/* A program runs all the same if its sections lie. But unwind tables that are read at the wrong address put
 * every function in the wrong place, and a list of code sections that lacks one hides its jumps. */
const char *binary_check(struct binary *binary)
{
    bool has_lost_code = false, has_lost_any = binary->header.e_shoff && !cursor_left(&binary->section_names);
    VEC_EACH (section, &binary->sections) {
        if (is_where_it_says(binary, section))
            continue;
        has_lost_any = true;
        has_lost_code |= section->sh_flags & SHF_EXECINSTR;
        *section = (Elf64_Shdr){.sh_type = SHT_NOBITS, .sh_flags = section->sh_flags & SHF_ALLOC};
    }
    VEC_EACH (section, &binary->sections)
        section->sh_flags &= has_lost_code ? ~(uint64_t)SHF_EXECINSTR : UINT64_MAX;
    if (is_cut_short(binary))
        return "the file is cut short or its headers are damaged, so functions, names and lines may be "
               "missing";
    return has_lost_any ? "its section table is damaged, so names and lines may be missing" : NULL;
}

void binary_close(struct binary *binary)
{
    filemap_close(&binary->file);
    VEC_FREE(&binary->segments);
    VEC_FREE(&binary->loads);
    VEC_FREE(&binary->sections);
    free(binary->build_id);
    *binary = (struct binary){0};
}

const Elf64_Phdr *binary_segment(const struct binary *binary, uint32_t type)
{
    VEC_EACH (segment, &binary->segments)
        if (segment->p_type == type)
            return segment;
    return NULL;
}

const Elf64_Phdr *binary_load_at(const struct binary *binary, uint64_t address)
{
    size_t after = VEC_PARTITION_POINT(&binary->loads, load, load->p_vaddr <= address);
    const Elf64_Phdr *load = after ? &binary->loads.items[after - 1] : NULL;
    return load && span_has(segment_span(load), address) ? load : NULL;
}

const char *binary_section_name(const struct binary *binary, const Elf64_Shdr *section)
{
    struct cursor names = binary->section_names;
    cursor_seek(&names, section->sh_name);
    return cursor_string(&names);
}

const Elf64_Shdr *binary_section(const struct binary *binary, const char *name)
{
    VEC_EACH (section, &binary->sections)
        if (section->sh_type != SHT_NOBITS && strcmp(binary_section_name(binary, section), name) == 0)
            return section;
    return NULL;
}

struct cursor binary_section_bytes(const struct binary *binary, const Elf64_Shdr *section)
{
    if (!section || section->sh_type == SHT_NOBITS)
        return cursor_over(NULL, 0);
    return file_range(binary, section->sh_offset, section->sh_size);
}

struct cursor binary_at(const struct binary *binary, uint64_t address)
{
    const Elf64_Phdr *load = binary_load_at(binary, address);
    if (!load)
        return cursor_over(NULL, 0);
    uint64_t skipped = address - load->p_vaddr;
    return cursor_over(binary->file.bytes + load->p_offset + skipped, load->p_filesz - skipped);
}

struct cursor binary_range(const struct binary *binary, uint64_t address, uint64_t size)
{
    struct cursor rest = binary_at(binary, address);
    return cursor_split(&rest, size);
}

struct cursor binary_dynamic_entries(const struct binary *binary)
{
    const Elf64_Phdr *segment = binary_segment(binary, PT_DYNAMIC);
    struct cursor all =
        segment ? binary_range(binary, segment->p_vaddr, segment->p_filesz) : cursor_over(NULL, 0);
    size_t size = 0;
    for (Elf64_Dyn entry; cursor_read(&all, &entry, sizeof entry) && entry.d_tag != DT_NULL;)
        size += sizeof entry;
    return cursor_over(all.start, size);
}

uint64_t binary_dynamic(const struct binary *binary, int64_t tag)
{
    struct cursor entries = binary_dynamic_entries(binary);
    for (Elf64_Dyn entry; cursor_read(&entries, &entry, sizeof entry);)
        if (entry.d_tag == tag)
            return entry.d_un.d_val;
    return 0;
}
