/* The names that the symbol tables give to addresses in the code. */
#include "base/sort.h"
#include "image/internal.h"

#define HASHED_BYTES 24
#define BYTES_PER_NAME 256 /* a generous guess at what a copy takes */

static bool kind_of(const Elf64_Sym *entry, uint8_t *kind)
{
    switch (ELF64_ST_TYPE(entry->st_info)) {
    case STT_FUNC:
        *kind = SYMBOL_FUNCTION;
        return true;
    case STT_GNU_IFUNC:
        *kind = SYMBOL_IFUNC;
        return true;
    case STT_NOTYPE:
        *kind = SYMBOL_LABEL;
        return true;
    case STT_OBJECT:
        *kind = SYMBOL_DATA;
        return true;
    default:
        return false;
    }
}

/* .symtab spells versions as name@OLD and name@@CURRENT. Go's names may hold an @ of their own, in a path. */
static const char *cut_version(struct image *image, const char *name, uint8_t *version)
{
    const char *at = strchr(name, '@');
    if (!at || at == name || memchr(name, '/', (size_t)(at - name)))
        return name;
    *version = at[1] == '@' ? VERSION_CURRENT : VERSION_OLD;
    VEC_PUSH(&image->texts, text_format("%.*s", (int)(at - name), name));
    return image->texts.items[image->texts.count - 1];
}

static void add_symbol(struct image *image, const Elf64_Sym *entry, struct symbol symbol)
{
    /* A marker may sit at the very end of the code. */
    if (entry->st_shndx == SHN_ABS || entry->st_value < image->code.start ||
        entry->st_value > image->code.end || !kind_of(entry, &symbol.kind))
        return;
    symbol.address = entry->st_value;
    symbol.size = entry->st_size <= UINT32_MAX ? (uint32_t)entry->st_size : 0;
    symbol.name = cut_version(image, symbol.name, &symbol.version);
    VEC_PUSH(&image->symbols, symbol);
}

/* The value of a symbol in a debug section, as link-time optimisation leaves them, is no address. */
static bool is_in_unloaded_section(const struct binary *binary, const Elf64_Sym *entry)
{
    return ELF64_ST_TYPE(entry->st_info) == STT_NOTYPE && entry->st_shndx < binary->sections.count &&
           entry->st_shndx != SHN_UNDEF && !(binary->sections.items[entry->st_shndx].sh_flags & SHF_ALLOC);
}

static void read_table(struct image *image, const struct binary *binary, struct symbol_table table)
{
    if (table.symbols.failed || table.strings.failed)
        return;
    size_t names_size = cursor_left(&table.strings);
    char *names = alloc_zeroed(names_size + 1, 1);
    cursor_read(&table.strings, names, names_size);
    filemap_release(&binary->file, table.strings.start, names_size);
    if (table.is_dynamic) {
        image->dynamic_names = names;
        image->dynamic_names_size = names_size;
    } else {
        VEC_PUSH(&image->texts, names);
    }

    uint32_t unit = 1;
    Elf64_Sym entry;
    while (cursor_read(&table.symbols, &entry, sizeof entry)) {
        uint16_t version = cursor_u16(&table.versions);
        unit += ELF64_ST_TYPE(entry.st_info) == STT_FILE;
        if (entry.st_name >= names_size || !names[entry.st_name] || is_in_unloaded_section(binary, &entry))
            continue;
        struct symbol symbol = {
            .name = names + entry.st_name,
            .unit = ELF64_ST_BIND(entry.st_info) == STB_LOCAL ? unit : 0,
            .is_exported = table.is_dynamic,
        };
        if (table.is_dynamic)
            symbol.version = version & VERSION_IS_HIDDEN ? VERSION_OLD : VERSION_CURRENT;
        if (entry.st_shndx != SHN_UNDEF)
            add_symbol(image, &entry, symbol);
        else if (table.is_dynamic)
            VEC_PUSH(&image->imports, symbol.name);
    }
}

static bool find_table(const struct binary *binary, uint32_t type, struct symbol_table *table)
{
    VEC_EACH (section, &binary->sections) {
        if (section->sh_type != type || section->sh_link >= binary->sections.count)
            continue;
        table->symbols = binary_section_bytes(binary, section);
        table->strings = binary_section_bytes(binary, &binary->sections.items[section->sh_link]);
        return true;
    }
    return false;
}

static bool read_static_table(struct image *image, const struct binary *binary)
{
    struct symbol_table table = {.versions = cursor_over(NULL, 0)};
    if (!find_table(binary, SHT_SYMTAB, &table))
        return false;
    read_table(image, binary, table);
    return true;
}

static struct cursor dynamic_bytes(const struct binary *binary, int64_t tag)
{
    uint64_t address = binary_dynamic(binary, tag);
    return address ? binary_at(binary, address) : cursor_over(NULL, 0);
}

/* Without section headers, only the hash tables tell how many dynamic symbols there are. GNU's ends with the
 * chain of its highest bucket. */
static uint64_t count_dynamic_symbols(const struct binary *binary)
{
    struct cursor hash = dynamic_bytes(binary, DT_HASH);
    cursor_skip(&hash, sizeof(uint32_t));
    if (!hash.failed)
        return cursor_u32(&hash);

    hash = dynamic_bytes(binary, DT_GNU_HASH);
    uint32_t buckets = cursor_u32(&hash), first_hashed = cursor_u32(&hash), filter_words = cursor_u32(&hash);
    cursor_skip(&hash, sizeof(uint32_t) + filter_words * sizeof(uint64_t));
    uint64_t last = 0;
    for (uint32_t bucket = 0; bucket < buckets && !hash.failed; bucket++) {
        uint32_t first = cursor_u32(&hash);
        last = first > last ? first : last;
    }
    if (last < first_hashed)
        return first_hashed;
    cursor_skip(&hash, (last - first_hashed) * sizeof(uint32_t));
    while (!(cursor_u32(&hash) & 1) && !hash.failed)
        last++;
    return hash.failed ? 0 : last + 1;
}

struct symbol_table symbols_dynamic_table(const struct binary *binary)
{
    struct symbol_table table = {.versions = dynamic_bytes(binary, DT_VERSYM), .is_dynamic = true};
    if (!find_table(binary, SHT_DYNSYM, &table)) {
        struct cursor symbols = dynamic_bytes(binary, DT_SYMTAB), strings = dynamic_bytes(binary, DT_STRTAB);
        table.symbols = cursor_split(&symbols, count_dynamic_symbols(binary) * sizeof(Elf64_Sym));
        table.strings = cursor_split(&strings, binary_dynamic(binary, DT_STRSZ));
    }
    return table;
}

void symbols_read(struct image *image)
{
    read_table(image, &image->binary, symbols_dynamic_table(&image->binary));
    read_static_table(image, &image->binary);
    if (read_static_table(image, &image->debug))
        return;
    AUTO_BINARY struct binary mini = {0};
    debug_file_unpack_mini(&image->binary, &mini);
    read_static_table(image, &mini);
}

static uint64_t address_of(const void *symbol)
{
    return ((const struct symbol *)symbol)->address;
}

static int compare_spelling(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    if (a->address != b->address)
        return COMPARE(a->address, b->address);
    int order = strcmp(a->name, b->name);
    return order ? order : COMPARE(a->kind, b->kind);
}

static int compare_names(const void *left, const void *right)
{
    return symbol_compare_names(left, right);
}

static bool is_dynamic_name(const struct image *image, const char *name)
{
    return (uintptr_t)name - (uintptr_t)image->dynamic_names < image->dynamic_names_size;
}

static void copy_if_dynamic(struct image *image, const char **name)
{
    if (!is_dynamic_name(image, *name))
        return;
    VEC_PUSH(&image->texts, text_copy(*name));
    *name = image->texts.items[image->texts.count - 1];
}

/* A full symbol table has the same names again. In node they take megabytes. */
static void drop_repeated_names(struct image *image)
{
    size_t needed = image->imports.count;
    VEC_EACH (symbol, &image->symbols)
        needed += is_dynamic_name(image, symbol->name);
    if (needed * BYTES_PER_NAME >= image->dynamic_names_size)
        return;
    VEC_EACH (symbol, &image->symbols)
        copy_if_dynamic(image, &symbol->name);
    VEC_EACH (import, &image->imports)
        copy_if_dynamic(image, import);
    free(TAKE(image->dynamic_names));
    image->dynamic_names_size = 0;
}

static void merge_symbol(const struct image *image, struct symbol *kept, const struct symbol *other)
{
    kept->name = is_dynamic_name(image, kept->name) ? other->name : kept->name;
    kept->size = other->size > kept->size ? other->size : kept->size;
    kept->unit = other->unit < kept->unit ? other->unit : kept->unit;
    kept->version = other->version > kept->version ? other->version : kept->version;
    kept->is_exported |= other->is_exported;
    kept->is_go |= other->is_go;
    kept->is_secondary &= other->is_secondary;
}

static void merge_duplicates(struct image *image)
{
    struct symbol *kept = NULL;
    VEC_EACH (symbol, &image->symbols) {
        if (kept && compare_spelling(kept, symbol) == 0) {
            merge_symbol(image, kept, symbol);
        } else {
            kept = kept ? kept + 1 : image->symbols.items;
            *kept = *symbol;
        }
    }
    image->symbols.count = kept ? (size_t)(kept - image->symbols.items) + 1 : 0;
}

static void rank_aliases(struct symbol *aliases, size_t count)
{
    bool is_go = false;
    for (size_t i = 0; i < count; i++)
        is_go |= aliases[i].is_go;
    for (size_t i = 0; i < count; i++)
        aliases[i].is_go = is_go;
    if (count > 1)
        qsort(aliases, count, sizeof *aliases, compare_names);
}

/* Mangled names are long, and their length and last bytes tell most of them apart. */
static uint64_t hash_name(const char *name, size_t length)
{
    size_t tail = length < HASHED_BYTES ? length : HASHED_BYTES;
    return hash_bytes(length, name + length - tail, tail);
}

void symbols_finish(struct image *image)
{
    VEC_SORT_BY(&image->symbols, address_of, compare_spelling);
    merge_duplicates(image);
    drop_repeated_names(image);
    struct symbol *all = image->symbols.items;
    for (size_t first = 0, next = 0; first < image->symbols.count; first = next) {
        while (next < image->symbols.count && all[next].address == all[first].address)
            next++;
        rank_aliases(all + first, next - first);
    }
    for (size_t i = image->symbols.count; i-- > 0;) {
        union map_value *chain =
            map_put(&image->symbols_by_name, hash_name(all[i].name, strlen(all[i].name)));
        all[i].same_hash = (uint32_t)chain->number;
        chain->number = i + 1;
    }
}

const struct symbol *symbols_at(const struct image *image, uint64_t address, size_t *count)
{
    size_t first = VEC_PARTITION_POINT(&image->symbols, symbol, symbol->address < address);
    *count = VEC_PARTITION_POINT(&image->symbols, symbol, symbol->address <= address) - first;
    return *count ? &image->symbols.items[first] : NULL;
}

const struct symbol *symbols_named(const struct image *image, const char *name, size_t length,
                                   const struct symbol *previous)
{
    uint64_t link = previous ? previous->same_hash : 0;
    if (!previous) {
        const union map_value *chain = map_find(&image->symbols_by_name, hash_name(name, length));
        link = chain ? chain->number : 0;
    }
    while (link) {
        const struct symbol *symbol = &image->symbols.items[link - 1];
        if (strncmp(symbol->name, name, length) == 0 && !symbol->name[length])
            return symbol;
        link = symbol->same_hash;
    }
    return NULL;
}
