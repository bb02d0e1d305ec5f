/* DW_AT_inline would be the cheap way to learn that a function was inlined, but GCC also sets it for clones,
 * and it says nothing of other units, where a C++ inline function has most of its uses. So the walk visits
 * every inlined copy. It stays out of types that cannot hold code, which are most of the entries. */
#include "image/source/index.h"

#include <dwarf.h>

enum {
    MAX_NESTING = 512,
    MAX_ORIGIN_STEPS = 16,
};

struct walk {
    struct source_index *index;
    struct map seen_origins; /* spares working out an identity once per copy */
    bool types_hold_code;
};

static bool follow(Dwarf_Die *die, unsigned name, Dwarf_Die *target)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr(die, name, &attribute), target) != NULL;
}

static const char *inherited_text(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word inherited_number(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) == 0 ? number : 0;
}

/* The same for every copy of a function: its linker name if other units can have it, else its first entry. */
static uint64_t identity(Dwarf_Die die)
{
    for (int i = 0; i < MAX_ORIGIN_STEPS && follow(&die, DW_AT_abstract_origin, &die);)
        i++;
    const char *name = inherited_text(&die, DW_AT_linkage_name);
    if (!name)
        name = inherited_text(&die, DW_AT_MIPS_linkage_name);
    /* Rust marks little as external, and repeats a function in every unit that inlines it. */
    bool is_rust = name && (strncmp(name, "_R", 2) == 0 || strstr(name, "17h"));
    if (!is_rust && !dwarf_hasattr_integrate(&die, DW_AT_external))
        return (uintptr_t)die.addr;
    if (!name)
        name = inherited_text(&die, DW_AT_name);
    return name ? hash_bytes(0, name, strlen(name)) : (uintptr_t)die.addr;
}

/* When GCC splits a function and then thinks better of it, the half shows as a copy that is called from
 * the function's own name. */
static bool is_rejoined_half(Dwarf_Die *copy, Dwarf_Die *origin)
{
    Dwarf_Word column = inherited_number(origin, DW_AT_decl_column);
    return column && inherited_number(copy, DW_AT_call_column) == column &&
           inherited_number(copy, DW_AT_call_line) == inherited_number(origin, DW_AT_decl_line);
}

static void note_copy(struct walk *walk, Dwarf_Die *copy, Dwarf_Die *holder)
{
    Dwarf_Die origin;
    if (!follow(copy, DW_AT_abstract_origin, &origin) ||
        map_find(&walk->seen_origins, (uintptr_t)origin.addr))
        return;
    uint64_t function = identity(origin);
    if (is_rejoined_half(copy, &origin) && function == identity(*holder))
        return;
    map_put(&walk->seen_origins, (uintptr_t)origin.addr);
    map_put(&walk->index->inlined, function);
}

/* False if it has no code. */
static bool note_function(struct source_index *index, Dwarf_Die *function)
{
    if (!dwarf_hasattr(function, DW_AT_low_pc) && !dwarf_hasattr(function, DW_AT_ranges))
        return false;
    VEC_PUSH(&index->functions, *function);
    Dwarf_Addr base = 0, start = 0, end = 0;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(function, at, &base, &start, &end)) > 0;)
        if (!map_find(&index->by_address, start))
            map_put(&index->by_address, start)->number = index->functions.count - 1;
    return true;
}

/* Notes what the entry says, and tells whether its children may matter. */
static bool visit(struct walk *walk, Dwarf_Die *die, Dwarf_Die *holder)
{
    switch (dwarf_tag(die)) {
    case DW_TAG_subprogram:
        /* One without code may still enclose a lambda or a nested function that has some. */
        return note_function(walk->index, die) || !dwarf_hasattr(die, DW_AT_declaration);
    case DW_TAG_inlined_subroutine:
        note_copy(walk, die, holder);
        return true;
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
    case DW_TAG_namespace:
    case DW_TAG_module:
        return true;
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
        return walk->types_hold_code;
    default:
        return false;
    }
}

/* `holder` is the innermost function or inlined copy around `parent`'s children. */
static void walk_children(struct walk *walk, Dwarf_Die *parent, Dwarf_Die *holder, unsigned nesting)
{
    Dwarf_Die die;
    if (nesting > MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        if (visit(walk, &die, holder)) {
            bool holds = dwarf_tag(&die) == DW_TAG_subprogram || dwarf_tag(&die) == DW_TAG_inlined_subroutine;
            walk_children(walk, &die, holds ? &die : holder, nesting + 1);
        }
    } while (dwarf_siblingof(&die, &die) == 0);
}

void source_index_add_unit(struct source_index *index, Dwarf_Die *unit)
{
    int language = dwarf_srclang(unit);
    bool is_c = language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
                language == DW_LANG_C11;
    struct walk walk = {.index = index, .types_hold_code = !is_c};
    walk_children(&walk, unit, unit, 0);
    map_free(&walk.seen_origins);
}

void source_index_free(struct source_index *index)
{
    VEC_FREE(&index->functions);
    map_free(&index->by_address);
    map_free(&index->inlined);
}

Dwarf_Die *source_index_function(const struct source_index *index, elf_addr start)
{
    const union map_value *place = map_find(&index->by_address, start.value);
    return place ? &index->functions.items[place->number] : NULL;
}

bool source_index_is_inlined(const struct source_index *index, const Dwarf_Die *function)
{
    return map_find(&index->inlined, identity(*function)) != NULL;
}
