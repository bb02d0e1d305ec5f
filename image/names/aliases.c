/* Which of a function's names to show, and which to answer to. */
#include "image/demangle.h"
#include "image/internal.h"

#include <inttypes.h>

/* Aliases that are as short as the name which programmers use today, or shorter. */
static bool is_dated(const char *name)
{
    static const char *const DATED[] = {"_Exit", "bcmp",  "cfree", "drem",
                                        "dremf", "dreml", "index", "rindex"};
    for (size_t i = 0; i < COUNT_OF(DATED); i++)
        if (strcmp(name, DATED[i]) == 0)
            return true;
    return false;
}

static size_t leading_underscores(const char *name)
{
    return strncmp(name, "_Z", 2) == 0 || strncmp(name, "_R", 2) == 0 ? 0 : strspn(name, "_");
}

/* The reasons against a name, the weightiest in the highest bits. A symbol without a size may be a marker, or
 * an empty function that merely shares the address. */
static unsigned demerits(const struct symbol *symbol)
{
    size_t underscores = leading_underscores(symbol->name);
    const bool reasons[] = {
        symbol->kind == SYMBOL_DATA,
        symbol->kind == SYMBOL_LABEL,
        symbol->size == 0,
        symbol->is_secondary,
        symbol->version == VERSION_OLD,
        strncmp(symbol->name, "__GI_", strlen("__GI_")) == 0,
        underscores > 1,
        underscores > 0,
        is_dated(symbol->name),
        !symbol->is_exported,
        symbol->unit != 0,
    };
    unsigned bits = 0;
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        bits = bits << 1 | reasons[i];
    return bits;
}

int symbol_compare_names(const struct symbol *a, const struct symbol *b)
{
    unsigned against_a = demerits(a), against_b = demerits(b);
    if (against_a != against_b)
        return COMPARE(against_a, against_b);
    size_t length_a = strlen(a->name), length_b = strlen(b->name);
    return length_a != length_b ? COMPARE(length_a, length_b) : strcmp(a->name, b->name);
}

static char *name_with_note(const char *symbol, const char *note)
{
    AUTO_FREE char *name = demangle(symbol);
    return text_format("%s [%s]", name, note);
}

static char *name_of_resolver(const struct symbol *symbols, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (symbols[i].kind == SYMBOL_IFUNC)
            return name_with_note(symbols[i].name, "resolver");
    return NULL;
}

static char *name_of_choice(const struct image *image, const struct image_function *function)
{
    size_t count;
    const struct ifunc_choice *choices = ifunc_choices_at(image, function->address.value, &count);
    for (size_t i = 0; i < count; i++)
        if (!choices[i].is_passed_over)
            return demangle(choices[i].symbol->name);
    if (!count)
        return NULL;
    if (function->symbol && strcmp(function->symbol, choices->symbol->name) != 0)
        return demangle(function->symbol);
    AUTO_FREE char *note = text_format("variant 0x%" PRIx64, function->address.value);
    return name_with_note(choices->symbol->name, note);
}

static bool is_superseded(const struct image *image, const struct symbol *old)
{
    if (old->version != VERSION_OLD)
        return false;
    for (const struct symbol *other = NULL;
         (other = symbols_named(image, old->name, strlen(old->name), other));)
        if (other->version == VERSION_CURRENT)
            return true;
    return false;
}

char *image_function_name(struct image *image, const struct image_function *function)
{
    size_t count;
    const struct symbol *symbols = symbols_at(image, function->address.value, &count);
    char *name = function->is_resolver ? name_of_resolver(symbols, count) : name_of_choice(image, function);
    if (name)
        return name;
    if (!function->symbol)
        return text_format("%s+0x%" PRIx64, image_name(image), function->address.value);
    if (count && is_superseded(image, symbols))
        return name_with_note(function->symbol, "compat");
    return demangle(function->symbol);
}

const char *image_function_alias(struct image *image, const struct image_function *function, size_t index)
{
    size_t count;
    const struct symbol *symbols = symbols_at(image, function->address.value, &count);
    if (function->is_resolver) {
        for (size_t i = 0; i < count; i++)
            if (symbols[i].kind != SYMBOL_IFUNC && index-- == 0)
                return symbols[i].name;
        return NULL;
    }
    if (index < count) /* a linker may fold thousands of functions into one */
        return symbols[index].name;
    index -= count;
    const struct ifunc_choice *choices = ifunc_choices_at(image, function->address.value, &count);
    return index < count ? choices[index].symbol->name : NULL;
}

/* Where calls of the symbol end up. */
static uint64_t address_behind(const struct image *image, const struct symbol *symbol)
{
    if (symbol->kind == SYMBOL_IFUNC)
        VEC_EACH (choice, &image->choices)
            if (choice->symbol == symbol && !choice->is_passed_over)
                return choice->address;
    return symbol->address;
}

const struct image_function *image_function_named(const struct image *image, const char *symbol)
{
    const struct symbol *best = NULL;
    const struct image_function *function = NULL;
    for (const struct symbol *found = NULL; (found = symbols_named(image, symbol, strlen(symbol), found));) {
        const struct part *part = part_starting_at(image, address_behind(image, found));
        if (part && part->kind == PART_FUNCTION && (!best || symbol_compare_names(found, best) < 0)) {
            best = found;
            function = &image->functions.items[part->function];
        }
    }
    return function;
}
