/* libdw finds the unit of an address through .debug_aranges, which clang does not write, so the table of
 * units is built here from the units themselves. Nothing is read before it is asked for: opening costs
 * nothing, an address costs its unit's line table, and the first function costs one walk of all entries.
 * Only libdw's core is used; it is libdwfl that asks debuginfod servers. */
#include "image/source.h"

#include "image/demangle.h"
#include "image/source/companions.h"
#include "image/source/declarations.h"
#include "image/source/index.h"
#include "image/source/inlined.h"

#include <dwarf.h>

#define MAX_SCOPE_BYTES 1024

struct unit {
    Dwarf_Die die;     /* has the ranges and the line table */
    Dwarf_Die entries; /* the same, or its other half in a .dwo file */
    bool is_indexed;
};

struct unit_range {
    elf_addr start, end;
    size_t unit;
};

struct source {
    struct image *image;
    Dwarf *dwarf; /* NULL if there is none */
    struct companions companions;
    bool has_units, is_prepared;
    declaration_vec declarations;               /* if they are cached */
    const struct image_function *last_function; /* if they are not */
    struct declaration last_declaration;
    struct filemap cached;
    VEC(struct unit) units;        /* those with code */
    VEC(struct unit_range) ranges; /* by start */
    struct source_index index;
    struct source_inlined inlined;
    struct map paths; /* libdw's string for a relative file name -> ours, with the unit's folder in front */
};

struct source *source_open(struct image *image)
{
    struct source *source = NEW(struct source);
    source->image = image;
    return source;
}

void source_close(struct source *source)
{
    if (!source)
        return;
    MAP_EACH (path, &source->paths)
        free(path->value.pointer);
    map_free(&source->paths);
    source_index_free(&source->index);
    source_inlined_free(&source->inlined);
    VEC_FREE(&source->declarations);
    filemap_close(&source->cached);
    VEC_FREE(&source->ranges);
    VEC_FREE(&source->units);
    companions_close(&source->companions);
    free(source);
}

static int range_compare(const void *left, const void *right)
{
    const struct unit_range *a = left, *b = right;
    /* A lookup takes the last of equal ranges, and the linker kept the first unit's copy of the code. */
    return a->start.value != b->start.value ? COMPARE(a->start.value, b->start.value)
                                            : COMPARE(b->unit, a->unit);
}

static void add_unit(struct source *source, struct unit unit)
{
    elf_addr code_start, code_end;
    image_code_range(source->image, &code_start, &code_end);
    size_t before = source->ranges.count;
    Dwarf_Addr base = 0, start = 0, end = 0;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(&unit.die, at, &base, &start, &end)) > 0;)
        /* Code that the linker dropped is left at address 0, 1 or -1. */
        if (start > 1 && start >= code_start.value && start < end && end <= code_end.value)
            VEC_PUSH(&source->ranges, (struct unit_range){{start}, {end}, source->units.count});
    if (source->ranges.count > before)
        VEC_PUSH(&source->units, unit);
}

static void load_units(struct source *source)
{
    if (source->has_units)
        return;
    source->has_units = true;
    source->dwarf = image_dwarf(source->image);
    if (!source->dwarf || !companions_join_shared(&source->companions, source->dwarf, source->image))
        return;
    struct unit unit = {0};
    uint8_t type = 0;
    for (Dwarf_CU *at = NULL; dwarf_get_units(source->dwarf, at, &at, NULL, &type, &unit.die, NULL) == 0;) {
        if (type != DW_UT_skeleton ||
            !companions_find_split(&source->companions, &unit.die, source->image, &unit.entries))
            unit.entries = unit.die;
        if (type == DW_UT_compile || type == DW_UT_skeleton)
            add_unit(source, unit);
    }
    VEC_SORT(&source->ranges, range_compare);
}

static void index_unit(struct source *source, struct unit *unit)
{
    if (!unit->is_indexed)
        source_index_add_unit(&source->index, &unit->entries);
    unit->is_indexed = true;
}

static struct unit *unit_at(struct source *source, elf_addr address)
{
    load_units(source);
    size_t after = VEC_PARTITION_POINT(&source->ranges, range, range->start.value <= address.value);
    if (!after || address.value >= source->ranges.items[after - 1].end.value)
        return NULL;
    return &source->units.items[source->ranges.items[after - 1].unit];
}

static Dwarf_Die *find_function(struct source *source, const struct image_function *function)
{
    struct unit *unit = unit_at(source, function->address);
    if (unit)
        index_unit(source, unit);
    return source_index_function(&source->index, function->address);
}

static const char *full_path(struct source *source, Dwarf_Die *unit, const char *file)
{
    if (!file || *file == '/')
        return file;
    union map_value *path = map_put(&source->paths, (uintptr_t)file);
    if (!path->pointer) {
        Dwarf_Attribute attribute;
        const char *folder = dwarf_formstring(dwarf_attr_integrate(unit, DW_AT_comp_dir, &attribute));
        /* Reproducible builds make the folder itself relative, and libdw may have put it in front. */
        bool is_whole = !folder || !*folder ||
                        (strncmp(file, folder, strlen(folder)) == 0 && file[strlen(folder)] == '/');
        path->pointer = is_whole ? text_copy(file) : text_format("%s/%s", folder, file);
    }
    return path->pointer;
}

struct source_place source_of_address(struct source *source, elf_addr address)
{
    struct unit *holder = unit_at(source, address);
    if (!holder)
        return (struct source_place){0};
    Dwarf_Die *unit = &holder->die;
    Dwarf_Line *row = dwarf_getsrc_die(unit, address.value);
    int line = 0;
    if (!row || dwarf_lineno(row, &line) != 0 || line <= 0)
        return (struct source_place){0};
    return (struct source_place){full_path(source, unit, dwarf_linesrc(row, NULL, NULL)), (uint32_t)line};
}

/* dwarf_decl_file() refuses file 0, which is the main file in clang's DWARF 5. */
static const char *file_of(struct source *source, Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    Dwarf_Half version = 0;
    Dwarf_Die unit; /* the attribute's, which need not be the entry's */
    Dwarf_Files *files = NULL;
    if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
        (number == 0 && version < 5) || dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return NULL;
    return full_path(source, &unit, dwarf_filesrc(files, number, NULL, NULL));
}

static struct declaration declaration_of(struct source *source, const struct image_function *function)
{
    Dwarf_Die *die = find_function(source, function);
    int line = 0;
    const char *file =
        die && dwarf_decl_line(die, &line) == 0 && line > 0 ? file_of(source, die, DW_AT_decl_file) : NULL;
    /* Assembly, and what the compiler made up, have lines and no declaration. */
    return (struct declaration){.place = file ? (struct source_place){file, (uint32_t)line}
                                              : source_of_address(source, function->address),
                                .also_inlined = die && source_index_is_inlined(&source->index, die)};
}

void source_prepare(struct source *source)
{
    if (source->is_prepared || !image_has_dwarf(source->image, "debug_info"))
        return;
    source->is_prepared = true;
    if (declarations_recall(source->image, &source->cached, &source->declarations))
        return;
    load_units(source);
    VEC_EACH (unit, &source->units)
        index_unit(source, unit);
    size_t count = 0;
    const struct image_function *functions = image_functions(source->image, &count);
    if (!declarations_are_kept(source->image))
        return;
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&source->declarations, declaration_of(source, &functions[i]));
    declarations_keep(source->image, &source->declarations);
}

void source_prepare_addresses(struct source *source)
{
    load_units(source);
}

static struct declaration look_up(struct source *source, const struct image_function *function)
{
    source_prepare(source);
    size_t count = 0, index = (size_t)(function - image_functions(source->image, &count));
    if (index < source->declarations.count)
        return source->declarations.items[index];
    if (source->last_function != function)
        source->last_declaration = declaration_of(source, function);
    source->last_function = function;
    return source->last_declaration;
}

struct source_place source_of_function(struct source *source, const struct image_function *function)
{
    return look_up(source, function).place;
}

bool source_also_inlined(struct source *source, const struct image_function *function)
{
    return look_up(source, function).also_inlined;
}

// NOLINTNEXTLINE(misc-no-recursion): the name grows with the depth, and is bounded
static void visit_scopes(Dwarf_Die *parent, const char *prefix,
                         void (*visit)(void *context, const char *name, bool is_class), void *context)
{
    Dwarf_Die die;
    for (int end = dwarf_child(parent, &die); !end && strlen(prefix) < MAX_SCOPE_BYTES;
         end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        bool is_class = tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
        const char *own = is_class || tag == DW_TAG_namespace ? dwarf_diename(&die) : NULL;
        if (!own && tag != DW_TAG_namespace)
            continue;
        AUTO_FREE char *name =
            text_format("%s%s%s", prefix, *prefix ? "::" : "", own ? own : "(anonymous namespace)");
        visit(context, name, is_class);
        if (!is_class)
            visit_scopes(&die, name, visit, context);
    }
}

void source_each_scope(struct source *source, void (*visit)(void *context, const char *name, bool is_class),
                       void *context)
{
    load_units(source);
    VEC_EACH (unit, &source->units) {
        /* C has no scopes, and Rust calls its types namespaces too. */
        int language = dwarf_srclang(&unit->entries);
        if (language != DW_LANG_C89 && language != DW_LANG_C99 && language != DW_LANG_C11 &&
            language != DW_LANG_Rust)
            visit_scopes(&unit->entries, "", visit, context);
    }
}

static char *name_of_copy(Dwarf_Die *copy)
{
    Dwarf_Attribute attribute;
    const char *symbol = dwarf_formstring(dwarf_attr_integrate(copy, DW_AT_linkage_name, &attribute));
    const char *name = dwarf_diename(copy);
    /* In C it is a name for the linker alone, such as glibc's "__GI___libc_free". */
    if (symbol && (!name || demangle_may_change(symbol)))
        return demangle(symbol);
    return text_copy(name ? name : "[unknown]");
}

static struct source_place call_of_copy(struct source *source, Dwarf_Die *copy)
{
    Dwarf_Attribute attribute;
    Dwarf_Word line = 0;
    if (dwarf_formudata(dwarf_attr(copy, DW_AT_call_line, &attribute), &line) != 0 || !line)
        return (struct source_place){0};
    return (struct source_place){file_of(source, copy, DW_AT_call_file), (uint32_t)line};
}

void source_scopes_of_address(struct source *source, elf_addr address, source_scope_vec *scopes)
{
    struct source_place place = source_of_address(source, address);
    const struct image_function *function = image_function_at(source->image, address);
    Dwarf_Die *die = function ? find_function(source, function) : NULL;
    AUTO_VEC die_vec copies = {0};
    if (die)
        source_inlined_find(&source->inlined, die, address, &copies);
    for (size_t i = copies.count; i--;) {
        VEC_PUSH(scopes, (struct source_scope){name_of_copy(&copies.items[i]), place});
        place = call_of_copy(source, &copies.items[i]);
    }
    VEC_PUSH(scopes, (struct source_scope){.place = place});
}

void source_copies_in(struct source *source, const struct image_function *function, source_copy_vec *copies)
{
    Dwarf_Die *die = find_function(source, function);
    if (!die)
        return;
    const copy_range_vec *ranges = source_inlined_ranges(&source->inlined, die);
    struct source_place call = {0};
    VEC_EACH (range, ranges) {
        const char *name = dwarf_diename(&range->die);
        if (range->depth == 0)
            call = call_of_copy(source, &range->die);
        VEC_PUSH(copies, (struct source_copy){range->start, range->end, name ? name : "[unknown]", call});
    }
}

void source_scopes_free(source_scope_vec *scopes)
{
    VEC_EACH (scope, scopes)
        free(scope->inlined);
    VEC_FREE(scopes);
}
