#include "image/dynamic.h"

#include "image/internal.h"

static const char *string_at(struct cursor strings, uint64_t offset)
{
    cursor_seek(&strings, offset);
    const char *text = cursor_string(&strings);
    return *text ? text : NULL;
}

static void read_tags(const struct binary *binary, struct cursor strings, struct dynamic *dynamic)
{
    struct cursor entries = binary_dynamic_entries(binary);
    for (Elf64_Dyn entry; cursor_read(&entries, &entry, sizeof entry);) {
        const char *text = string_at(strings, entry.d_un.d_val);
        if (entry.d_tag == DT_NEEDED && text)
            VEC_PUSH(&dynamic->needed, text);
        else if (entry.d_tag == DT_SONAME)
            dynamic->soname = text;
        else if (entry.d_tag == DT_RPATH)
            dynamic->rpath = text;
        else if (entry.d_tag == DT_RUNPATH)
            dynamic->runpath = text;
    }
    const Elf64_Phdr *segment = binary_segment(binary, PT_INTERP);
    dynamic->interpreter = segment ? string_at(binary_at(binary, segment->p_vaddr), 0) : NULL;
}

static bool read_at(const struct binary *binary, uint64_t address, void *record, size_t size)
{
    struct cursor bytes = binary_at(binary, address);
    return address && cursor_read(&bytes, record, size);
}

static void name_version(struct map *versions, uint16_t number, const char *name)
{
    map_put(versions, number & (VERSION_IS_HIDDEN - 1U))->number = (uintptr_t)name;
}

/* From the numbers that symbols have to names. Each record says how far the next is, or 0. */
static void read_versions(const struct binary *binary, struct cursor strings, struct map *versions)
{
    Elf64_Verdef defined;
    Elf64_Verdaux name;
    for (uint64_t at = binary_dynamic(binary, DT_VERDEF); read_at(binary, at, &defined, sizeof defined);
         at = defined.vd_next ? at + defined.vd_next : 0)
        if (!(defined.vd_flags & VER_FLG_BASE) && read_at(binary, at + defined.vd_aux, &name, sizeof name))
            name_version(versions, defined.vd_ndx, string_at(strings, name.vda_name));
    Elf64_Verneed library;
    Elf64_Vernaux wanted;
    unsigned left = VERSION_IS_HIDDEN;
    for (uint64_t at = binary_dynamic(binary, DT_VERNEED); read_at(binary, at, &library, sizeof library);
         at = library.vn_next ? at + library.vn_next : 0)
        for (uint64_t aux = at + library.vn_aux; left && read_at(binary, aux, &wanted, sizeof wanted);
             aux = wanted.vna_next ? aux + wanted.vna_next : 0, left--)
            name_version(versions, wanted.vna_other, string_at(strings, wanted.vna_name));
}

static uint64_t hash_name(const char *name)
{
    return hash_bytes(0, name, strlen(name));
}

struct dynamic dynamic_read(const struct image *image)
{
    struct dynamic dynamic = {0};
    struct symbol_table table = symbols_dynamic_table(&image->binary);
    CLEANUP(map_free) struct map versions = {0};
    read_tags(&image->binary, table.strings, &dynamic);
    read_versions(&image->binary, table.strings, &versions);
    for (Elf64_Sym entry; cursor_read(&table.symbols, &entry, sizeof entry);) {
        uint16_t version = cursor_u16(&table.versions);
        const char *name = string_at(table.strings, entry.st_name);
        unsigned type = ELF64_ST_TYPE(entry.st_info);
        if (!name || ELF64_ST_BIND(entry.st_info) == STB_LOCAL || type == STT_OBJECT || type == STT_TLS)
            continue;
        union map_value *chain = map_put(&dynamic.by_name, hash_name(name));
        VEC_PUSH(&dynamic.symbols, (struct dynamic_symbol){
                                       .name = name,
                                       .version = map_pointer(&versions, version & (VERSION_IS_HIDDEN - 1U)),
                                       .address = ELF_ADDR(entry.st_value),
                                       .same_hash = (uint32_t)chain->number,
                                       .is_defined = entry.st_shndx != SHN_UNDEF,
                                       .is_hidden = version & VERSION_IS_HIDDEN});
        chain->number = dynamic.symbols.count;
    }
    return dynamic;
}

void dynamic_free(struct dynamic *dynamic)
{
    VEC_FREE(&dynamic->needed);
    VEC_FREE(&dynamic->symbols);
    map_free(&dynamic->by_name);
}

static const struct dynamic_symbol *next_named(const struct dynamic *dynamic, const char *name,
                                               const struct dynamic_symbol *previous)
{
    const union map_value *chain = previous ? NULL : map_find(&dynamic->by_name, hash_name(name));
    uint64_t link = previous ? previous->same_hash : chain ? chain->number : 0;
    while (link && strcmp(dynamic->symbols.items[link - 1].name, name) != 0)
        link = dynamic->symbols.items[link - 1].same_hash;
    return link ? &dynamic->symbols.items[link - 1] : NULL;
}

const struct dynamic_symbol *dynamic_reference(const struct dynamic *dynamic, const char *name)
{
    const struct dynamic_symbol *best = NULL;
    for (const struct dynamic_symbol *symbol = NULL; (symbol = next_named(dynamic, name, symbol));)
        if (!best || best->is_hidden)
            best = symbol;
    return best;
}

const struct dynamic_symbol *dynamic_definition(const struct dynamic *dynamic, const char *name,
                                                const char *version)
{
    for (const struct dynamic_symbol *symbol = NULL; (symbol = next_named(dynamic, name, symbol));)
        if (symbol->is_defined &&
            (version && symbol->version ? strcmp(version, symbol->version) == 0 : !symbol->is_hidden))
            return symbol;
    return NULL;
}

void dynamic_functions_behind(struct image *image, elf_addr address, function_vec *functions)
{
    const struct image_function *function = image_function_at(image, address);
    if (function && !function->is_resolver)
        VEC_PUSH(functions, function);
    if (!function || !function->is_resolver)
        return;
    VEC_EACH (choice, &image->choices)
        if (choice->symbol->address == address.value && !choice->is_passed_over)
            VEC_PUSH(functions, image_function_at(image, ELF_ADDR(choice->address)));
}

elf_addr dynamic_own_ifunc(const struct image *image, const char *name)
{
    for (const struct symbol *symbol = NULL; (symbol = symbols_named(image, name, strlen(name), symbol));)
        if (symbol->kind == SYMBOL_IFUNC)
            return ELF_ADDR(symbol->address);
    return ELF_ADDR(0);
}
