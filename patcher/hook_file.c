/* A loader for shared objects that need nothing. The file is laid out once as it would be at address 0, with
 * a list of the words to which its real address must be added. The dynamic section and its tables are read
 * from that layout, so a file needs no section headers. */
#include "patcher/hook_file.h"

#include "base/bitset.h"
#include "image/demangle.h"
#include "image/x86_64/abi.h"
#include "patcher/x86_64/vectors.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <sys/mman.h>

#ifndef DT_RELR
#define DT_RELRSZ 35
#define DT_RELR 36
#endif

#define BUILD_ADVICE "build it with cc -shared -fPIC -ffreestanding -nostdlib"
#define NAME_SHOWN_MAX 1000
#define WORD sizeof(uint64_t)

struct hook_file {
    uint8_t *memory;
    struct bitset pointers; /* the offsets of the words that hold an offset */
};

struct reader {
    struct hook *hook;
    struct cursor file;
    Elf64_Ehdr header;
    uint64_t dynamic[DT_RELR + 1], gnu_hash; /* by tag; 0 if absent */
    bool has_start_files;                    /* the compiler's crtbeginS.o */
    char *names;                             /* a copy of the string table, with a NUL after it */
};

static struct error *corrupt(const char *part)
{
    return error_new("its %s is damaged or cut short; build it again", part);
}

static struct cursor part_of(struct cursor whole, uint64_t offset, uint64_t size)
{
    cursor_seek(&whole, offset);
    return cursor_split(&whole, size);
}

static struct cursor memory_from(const struct reader *reader, uint64_t offset)
{
    struct cursor memory = cursor_over(reader->hook->file->memory, reader->hook->size);
    cursor_seek(&memory, offset);
    return memory;
}

static struct cursor dynamic_table(const struct reader *reader, int address_tag, int size_tag)
{
    return part_of(memory_from(reader, 0), reader->dynamic[address_tag], reader->dynamic[size_tag]);
}

static struct cursor program_headers(const struct reader *reader)
{
    return part_of(reader->file, reader->header.e_phoff, reader->header.e_phnum * sizeof(Elf64_Phdr));
}

static struct cursor section_headers(const struct reader *reader)
{
    return part_of(reader->file, reader->header.e_shoff, reader->header.e_shnum * sizeof(Elf64_Shdr));
}

/* Layout */

static struct error *read_header(struct reader *reader)
{
    struct cursor file = reader->file;
    const Elf64_Ehdr *header = &reader->header;
    if (!cursor_read(&file, &reader->header, sizeof *header) || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return error_new("it is not an ELF file; " BUILD_ADVICE);
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
        header->e_machine != EM_X86_64)
        return error_new("it is not built for x86-64");
    if (header->e_type != ET_DYN)
        return error_new("it is not a shared object; " BUILD_ADVICE);
    if (header->e_phentsize != sizeof(Elf64_Phdr) || program_headers(reader).failed)
        return corrupt("program header");
    return header->e_shnum && section_headers(reader).failed ? corrupt("section header") : NULL;
}

static struct error *load_segment(struct reader *reader, const Elf64_Phdr *segment)
{
    struct hook *hook = reader->hook;
    struct cursor bytes = part_of(reader->file, segment->p_offset, segment->p_filesz);
    if ((bytes.failed && segment->p_filesz) || segment->p_filesz > segment->p_memsz)
        return corrupt("content");
    if (segment->p_vaddr > HOOK_BYTES_MAX || segment->p_memsz > HOOK_BYTES_MAX - segment->p_vaddr)
        return error_new("its code and data take more than %" PRIu64 " MiB", HOOK_BYTES_MAX >> 20);
    if ((segment->p_flags & PF_W) && (segment->p_flags & PF_X))
        return error_new("it has memory that is both writable and executable; " BUILD_ADVICE);
    uint64_t start = page_floor(segment->p_vaddr), end = page_ceil(segment->p_vaddr + segment->p_memsz);
    if (start < hook->size)
        return error_new("its segments share a page or are out of order; " BUILD_ADVICE);
    uint8_t *memory = hook->file->memory = alloc_resize(hook->file->memory, end, 1);
    memset(memory + hook->size, 0, end - hook->size);
    if (segment->p_filesz)
        cursor_read(&bytes, memory + segment->p_vaddr, segment->p_filesz);
    hook->size = end;
    int protection =
        PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    VEC_PUSH(&hook->segments, (struct hook_segment){start, end - start, protection});
    return NULL;
}

static struct error *read_dynamic(struct reader *reader, uint64_t address)
{
    struct cursor entries = memory_from(reader, address);
    for (Elf64_Dyn entry; cursor_read(&entries, &entry, sizeof entry) && entry.d_tag != DT_NULL;) {
        if ((uint64_t)entry.d_tag < COUNT_OF(reader->dynamic))
            reader->dynamic[entry.d_tag] = entry.d_un.d_val;
        else if (entry.d_tag == DT_GNU_HASH)
            reader->gnu_hash = entry.d_un.d_val;
        else if (entry.d_tag >= DT_LOOS && entry.d_tag < DT_HIOS)
            return error_new("its relocations are packed in a way that is not supported; " BUILD_ADVICE);
    }
    if (reader->dynamic[DT_RELSZ] || reader->dynamic[DT_PLTREL] == DT_REL)
        return error_new("its relocations have no addends; link it without -z rel");
    return entries.failed || !address ? corrupt("dynamic section") : NULL;
}

static struct error *load(struct reader *reader)
{
    struct cursor headers = program_headers(reader);
    uint64_t dynamic = 0;
    for (Elf64_Phdr segment; cursor_read(&headers, &segment, sizeof segment);) {
        if (segment.p_type == PT_TLS)
            return error_new("it has thread-local variables, which need the target's loader; use the "
                             "point's state, or static variables");
        if (segment.p_type == PT_INTERP)
            return error_new("it is a program and not a shared object; " BUILD_ADVICE);
        if (segment.p_type == PT_DYNAMIC)
            dynamic = segment.p_vaddr;
        if (segment.p_type == PT_LOAD && segment.p_memsz)
            TRY(load_segment(reader, &segment));
    }
    return read_dynamic(reader, dynamic);
}

/* Symbols */

/* So that no name has to be searched for its end, however many symbols share a long one. */
static struct error *copy_names(struct reader *reader)
{
    struct cursor table = dynamic_table(reader, DT_STRTAB, DT_STRSZ);
    if (table.failed)
        return corrupt("symbol table");
    reader->names = alloc_zeroed(cursor_left(&table) + 1, 1);
    cursor_read(&table, reader->names, cursor_left(&table));
    return NULL;
}

static struct error *read_symbol(const struct reader *reader, uint64_t index, Elf64_Sym *symbol,
                                 const char **name)
{
    struct cursor symbols = memory_from(reader, reader->dynamic[DT_SYMTAB]);
    cursor_skip(&symbols, index * sizeof *symbol);
    cursor_read(&symbols, symbol, sizeof *symbol);
    if (symbols.failed || symbol->st_name >= reader->dynamic[DT_STRSZ])
        return corrupt("symbol table");
    *name = reader->names + symbol->st_name;
    if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        return error_new("%.*s is an IFUNC, which needs the target's loader; make it a plain function",
                         NAME_SHOWN_MAX, *name);
    return NULL;
}

/* Only a hash table says how many there are. GNU's has chains that end in an odd word. */
static uint64_t count_symbols(const struct reader *reader)
{
    if (!reader->gnu_hash) {
        struct cursor table = memory_from(reader, reader->dynamic[DT_HASH]);
        cursor_u32(&table);
        return reader->dynamic[DT_HASH] ? cursor_u32(&table) : 0;
    }
    struct cursor table = memory_from(reader, reader->gnu_hash);
    uint64_t buckets = cursor_u32(&table), first = cursor_u32(&table), last = 0;
    cursor_skip(&table, cursor_u32(&table) * WORD + sizeof(uint32_t));
    for (; buckets && !table.failed; buckets--) {
        uint32_t start = cursor_u32(&table);
        last = start > last ? start : last;
    }
    if (last < first)
        return first;
    cursor_skip(&table, (last - first) * sizeof(uint32_t));
    while (!(cursor_u32(&table) & 1) && !table.failed)
        last++;
    return last + 1;
}

static uint64_t *routine_named(struct hook *hook, const char *name)
{
    static const char *const NAMES[HOOK_KINDS] = {
        [TRIPLINE_ENTRY] = "tripline_entry",
        [TRIPLINE_EXIT] = "tripline_exit",
        [TRIPLINE_LOOP] = "tripline_loop",
        [TRIPLINE_CALL] = "tripline_call",
    };
    for (size_t kind = 0; kind < HOOK_KINDS; kind++)
        if (strcmp(name, NAMES[kind]) == 0)
            return &hook->routines[kind];
    return strcmp(name, "tripline_init") == 0 ? &hook->init : NULL;
}

static bool is_code(const struct hook *hook, uint64_t offset)
{
    VEC_EACH (segment, &hook->segments)
        if (offset - segment->offset < segment->size)
            return offset && (segment->protection & PROT_EXEC);
    return false;
}

static struct error *find_routines(struct reader *reader)
{
    bool has_any = false;
    for (uint64_t i = 1, count = count_symbols(reader); i < count; i++) {
        Elf64_Sym symbol;
        const char *name = NULL;
        TRY(read_symbol(reader, i, &symbol, &name));
        uint64_t *routine = routine_named(reader->hook, name);
        if (!routine || symbol.st_shndx == SHN_UNDEF)
            continue;
        if (!is_code(reader->hook, symbol.st_value))
            return error_new("%s is not a function", name);
        *routine = symbol.st_value;
        has_any |= routine != &reader->hook->init;
    }
    return has_any ? NULL
                   : error_new("it exports none of tripline_entry, tripline_exit, tripline_loop and "
                               "tripline_call; include tripline_hook.h and define one");
}

/* Relocations */

static struct error *refuse_import(const char *symbol)
{
    static const struct {
        const char *names, *advice;
    } HINTS[] = {
        {"__stack_chk_*", "build it with -fno-stack-protector"},
        {"@(mem@(cpy|move|set|cmp)|bcmp|strlen)",
         "compilers call it by themselves for large copies and simple loops, so build with -ffreestanding, "
         "or define it in the hook"},
        {"__*_chk", "build it with -U_FORTIFY_SOURCE, and call nothing of the C library"},
        {"@(__gxx_personality_*|_Unwind_*|__cxa_*|_ZTV*cxxabi*)",
         "build it with -fno-exceptions -fno-rtti -fno-threadsafe-statics"},
        {"__*[dt][if][23]", "the compiler calls it for wide arithmetic; add -lgcc to the end of the command"},
        {"*", "define it in the hook, or do without it"},
    };
    AUTO_FREE char *name = text_format("%.*s", NAME_SHOWN_MAX, symbol);
    size_t i = 0;
    while (i + 1 < COUNT_OF(HINTS) && fnmatch(HINTS[i].names, name, FNM_EXTMATCH) != 0)
        i++;
    AUTO_FREE char *readable = demangle(name);
    return error_new("it needs %s, but a hook has no C library, nor anything else from outside: %s", readable,
                     HINTS[i].advice);
}

static struct error *set_word(struct reader *reader, uint64_t offset, uint64_t value, bool is_pointer)
{
    if (offset > reader->hook->size - WORD)
        return corrupt("relocation table");
    memcpy(reader->hook->file->memory + offset, &value, WORD);
    if (is_pointer)
        bitset_add(&reader->hook->file->pointers, offset);
    else
        bitset_remove(&reader->hook->file->pointers, offset);
    return NULL;
}

static struct error *relocate_by_symbol(struct reader *reader, const Elf64_Rela *relocation, uint64_t addend)
{
    Elf64_Sym symbol;
    const char *name = NULL;
    TRY(read_symbol(reader, ELF64_R_SYM(relocation->r_info), &symbol, &name));
    if (symbol.st_shndx != SHN_UNDEF)
        return set_word(reader, relocation->r_offset, symbol.st_value + addend, symbol.st_shndx != SHN_ABS);
    if (*name && ELF64_ST_BIND(symbol.st_info) != STB_WEAK)
        return refuse_import(name);
    reader->has_start_files |= strcmp(name, "__cxa_finalize") == 0;
    return set_word(reader, relocation->r_offset, addend, false);
}

static struct error *relocate(struct reader *reader, const Elf64_Rela *relocation)
{
    switch (ELF64_R_TYPE(relocation->r_info)) {
    case 0:
        return NULL;
    case RELOCATION_RELATIVE:
        return set_word(reader, relocation->r_offset, (uint64_t)relocation->r_addend, true);
    case RELOCATION_ABSOLUTE:
        return relocate_by_symbol(reader, relocation, (uint64_t)relocation->r_addend);
    case RELOCATION_GOT:
    case RELOCATION_PLT:
        return relocate_by_symbol(reader, relocation, 0);
    case RELOCATION_RESOLVED:
        return error_new("it has an IFUNC, which needs the target's loader; make it a plain function");
    default:
        TRY(relocate_by_symbol(reader, relocation, 0)); /* a missing symbol is the better message */
        return error_new("it has a relocation of type %u, which is not supported; " BUILD_ADVICE,
                         (unsigned)ELF64_R_TYPE(relocation->r_info));
    }
}

static struct error *relocate_all(struct reader *reader, struct cursor table)
{
    if (table.failed || cursor_left(&table) % sizeof(Elf64_Rela))
        return corrupt("relocation table");
    for (Elf64_Rela relocation; cursor_read(&table, &relocation, sizeof relocation);)
        TRY(relocate(reader, &relocation));
    return NULL;
}

/* RELR: an even word is an address, and an odd one a bitmap of the 63 words that come next. */
static struct error *relocate_packed(struct reader *reader, struct cursor table)
{
    for (uint64_t next = 0; cursor_left(&table);) {
        uint64_t word = cursor_u64(&table), at = word & 1 ? next : word;
        next = at + (word & 1 ? 63 : 1) * WORD;
        for (uint64_t bits = word & 1 ? word >> 1 : 1; bits; bits >>= 1, at += WORD) {
            struct cursor place = memory_from(reader, at);
            if (bits & 1)
                TRY(set_word(reader, at, cursor_u64(&place), true));
        }
    }
    return table.failed ? corrupt("relocation table") : NULL;
}

/* What it would do when it runs */

static bool starts_section(const struct reader *reader, uint64_t address, const char *name)
{
    Elf64_Shdr strings, section;
    struct cursor headers = section_headers(reader);
    struct cursor of_names = part_of(headers, reader->header.e_shstrndx * sizeof strings, sizeof strings);
    if (!cursor_read(&of_names, &strings, sizeof strings))
        return reader->has_start_files;
    while (cursor_read(&headers, &section, sizeof section)) {
        struct cursor names = part_of(reader->file, strings.sh_offset, strings.sh_size);
        cursor_seek(&names, section.sh_name);
        const uint8_t *text = cursor_take(&names, strlen(name) + 1);
        if (section.sh_addr == address && text && memcmp(text, name, strlen(name) + 1) == 0)
            return true;
    }
    return false;
}

/* The start files bring .init, .fini and one entry of each array, all of which a hook can do without. */
static struct error *refuse_constructors(const struct reader *reader)
{
    const uint64_t *dynamic = reader->dynamic;
    uint64_t harmless = reader->has_start_files ? WORD : 0;
    if (dynamic[DT_INIT_ARRAYSZ] > harmless || dynamic[DT_PREINIT_ARRAYSZ] ||
        (dynamic[DT_INIT] && !starts_section(reader, dynamic[DT_INIT], ".init")))
        return error_new("it has a constructor, which nothing would run; do that work in tripline_init");
    if (dynamic[DT_FINI_ARRAYSZ] > harmless ||
        (dynamic[DT_FINI] && !starts_section(reader, dynamic[DT_FINI], ".fini")))
        return error_new("it has a destructor, which nothing would run; keep results with tripline_add");
    return NULL;
}

/* Some linkers put constants into the executable segment, so sections say better what is code. */
static bool may_use_vectors(const struct reader *reader)
{
    const struct hook *hook = reader->hook;
    struct cursor headers = section_headers(reader);
    uint64_t code_bytes = 0;
    for (Elf64_Shdr section; cursor_read(&headers, &section, sizeof section);) {
        if (!(section.sh_flags & SHF_EXECINSTR))
            continue;
        struct cursor code = part_of(memory_from(reader, 0), section.sh_addr, section.sh_size);
        code_bytes += cursor_left(&code); /* more than there is, if sections overlap */
        if (code.failed || code_bytes > hook->size || x86_may_use_vectors(code.at, cursor_left(&code)))
            return true;
    }
    VEC_EACH (segment, &hook->segments)
        if (!code_bytes && (segment->protection & PROT_EXEC) &&
            x86_may_use_vectors(hook->file->memory + segment->offset, segment->size))
            return true;
    return false;
}

static void reader_free(struct reader *reader)
{
    free(reader->names);
}

struct error *hook_file_read(struct cursor file, struct hook *hook)
{
    hook->file = NEW(struct hook_file);
    CLEANUP(reader_free) struct reader reader = {.hook = hook, .file = file};
    TRY(read_header(&reader));
    TRY(load(&reader));
    TRY(copy_names(&reader));
    TRY(find_routines(&reader));
    hook->file->pointers = bitset_new(0, hook->size);
    TRY(relocate_all(&reader, dynamic_table(&reader, DT_JMPREL, DT_PLTRELSZ)));
    TRY(relocate_all(&reader, dynamic_table(&reader, DT_RELA, DT_RELASZ)));
    TRY(relocate_packed(&reader, dynamic_table(&reader, DT_RELR, DT_RELRSZ)));
    TRY(refuse_constructors(&reader));
    hook->uses_vectors = may_use_vectors(&reader);
    return NULL;
}

void hook_file_free(struct hook_file *file)
{
    if (!file)
        return;
    free(file->memory);
    bitset_free(&file->pointers);
    free(file);
}

uint8_t *hook_memory(const struct hook *hook, run_addr start)
{
    uint8_t *memory = alloc_copy(hook->file->memory, hook->size);
    for (uint64_t at = 0; (at = bitset_next(&hook->file->pointers, at, hook->size)) < hook->size; at++) {
        uint64_t word;
        memcpy(&word, hook->file->memory + at, WORD);
        word += start.value;
        memcpy(memory + at, &word, WORD);
    }
    return memory;
}
