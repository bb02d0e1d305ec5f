/* An IFUNC symbol names a resolver, which returns one of several functions. Those are what runs, and what
 * users mean by the name. They are the functions whose addresses the resolver's code mentions. */
#include "image/x86_64/code.h"

#include <dlfcn.h>
#include <link.h>

struct resolver {
    struct image *image;
    const struct symbol *symbols;
    size_t count;
};

static struct image_function *function_starting_at(const struct image *image, uint64_t address)
{
    const struct part *part = part_starting_at(image, address);
    return part && part->kind == PART_FUNCTION ? &image->functions.items[part->function] : NULL;
}

static void add_choice(void *context, uint64_t address)
{
    const struct resolver *resolver = context;
    const struct image_function *function = function_starting_at(resolver->image, address);
    for (size_t i = 0; function && !function->is_resolver && i < resolver->count; i++)
        if (resolver->symbols[i].kind == SYMBOL_IFUNC)
            VEC_PUSH(&resolver->image->choices, (struct ifunc_choice){address, &resolver->symbols[i], false});
}

static int compare_choices(const void *left, const void *right)
{
    const struct ifunc_choice *a = left, *b = right;
    if (a->address != b->address)
        return COMPARE(a->address, b->address);
    int order = symbol_compare_names(a->symbol, b->symbol);
    return order ? order : COMPARE(a->symbol->address, b->symbol->address);
}

static void mark_resolver(struct image *image, uint64_t address)
{
    struct image_function *function = function_starting_at(image, address);
    if (!function)
        return;
    function->is_resolver = true;
    function->symbol = image_function_alias(image, function, 0); /* never the IFUNC's own name */
}

void ifuncs_find(struct image *image)
{
    VEC_EACH (symbol, &image->symbols)
        if (symbol->kind == SYMBOL_IFUNC)
            mark_resolver(image, symbol->address);
    VEC_EACH (relocation, &image->relocations)
        if (relocation->is_resolver)
            mark_resolver(image, relocation->value);
    VEC_EACH (function, &image->functions) {
        if (!function->is_resolver)
            continue;
        struct resolver resolver = {.image = image};
        uint64_t start = function->address.value;
        resolver.symbols = symbols_at(image, start, &resolver.count);
        code_each_address(image, (struct span){start, start + function->size}, add_choice, &resolver);
    }
    VEC_SORT(&image->choices, compare_choices);
    size_t kept = 0;
    VEC_EACH (choice, &image->choices)
        if (kept == 0 || compare_choices(&image->choices.items[kept - 1], choice) != 0)
            image->choices.items[kept++] = *choice;
    image->choices.count = kept;
}

const struct ifunc_choice *ifunc_choices_at(const struct image *image, uint64_t address, size_t *count)
{
    size_t first = VEC_PARTITION_POINT(&image->choices, choice, choice->address < address);
    *count = VEC_PARTITION_POINT(&image->choices, choice, choice->address <= address) - first;
    return *count ? &image->choices.items[first] : NULL;
}

/* A library of tripline's own process. */
struct twin {
    const char *build_id;
    const char *path;
    uint64_t bias;
};

static int find_twin(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    struct twin *twin = context;
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &library->dlpi_phdr[i];
        if (segment->p_type != PT_NOTE)
            continue;
        const void *notes =
            (const void *)(library->dlpi_addr + segment->p_vaddr); // NOLINT(performance-no-int-to-ptr)
        AUTO_FREE char *id = notes_build_id(cursor_over(notes, segment->p_filesz), segment->p_align);
        if (id && strcmp(id, twin->build_id) == 0) {
            twin->path = library->dlpi_name;
            twin->bias = library->dlpi_addr;
            return 1;
        }
    }
    return 0;
}

/* What our own loader picks for the resolver of `symbol`, which it may know by another name; or 0. */
static uint64_t pick_of(const struct image *image, void *library, uint64_t bias, const struct symbol *symbol)
{
    size_t count;
    const struct symbol *aliases = symbols_at(image, symbol->address, &count);
    for (size_t i = 0; i < count; i++) {
        void *picked = aliases[i].version == VERSION_CURRENT ? dlsym(library, aliases[i].name) : NULL;
        if (picked)
            return (uintptr_t)picked - bias;
    }
    return 0;
}

void image_resolve_ifuncs(struct image *image)
{
    struct twin twin = {.build_id = image->binary.build_id};
    if (!image->choices.count || !twin.build_id || !dl_iterate_phdr(find_twin, &twin) || !*twin.path)
        return;
    void *library = dlopen(twin.path, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return;
    VEC_EACH (choice, &image->choices) {
        uint64_t picked = pick_of(image, library, twin.bias, choice->symbol);
        choice->is_passed_over = picked && picked != choice->address;
    }
    dlclose(library);
}
