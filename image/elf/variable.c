/* An image keeps only the symbols of its code, so the tables are read again for each question. */
#include "image/variable.h"

#include "image/demangle.h"
#include "image/internal.h"

struct search {
    const char *name;
    const struct pattern *pattern; /* or NULL */
    image_variable_vec exact, in_functions;
};

static bool has_suffix(const char *text, const char *joint, const char *name)
{
    size_t length = strlen(text), tail = strlen(joint) + strlen(name);
    return length > tail && strncmp(text + length - tail, joint, strlen(joint)) == 0 &&
           strcmp(text + length - strlen(name), name) == 0;
}

static bool pattern_picks(const struct pattern *pattern, const char *symbol)
{
    AUTO_FREE char *unversioned = text_format("%.*s", (int)strcspn(symbol, "@"), symbol);
    return pattern_matches_name(pattern, unversioned);
}

static image_variable_vec *list_for(struct search *search, const char *symbol)
{
    if (search->pattern && pattern_picks(search->pattern, symbol))
        return &search->exact;
    const char *name = search->name;
    size_t length = strlen(name);
    if (strncmp(symbol, name, length) == 0 && (!symbol[length] || symbol[length] == '@'))
        return &search->exact;
    if ((strncmp(symbol, name, length) == 0 && symbol[length] == '.') || has_suffix(symbol, ".", name))
        return &search->in_functions;
    const char *last_colon = strrchr(name, ':');
    if (!demangle_may_change(symbol) || !strstr(symbol, last_colon ? last_colon + 1 : name))
        return NULL;
    AUTO_FREE char *unversioned = text_format("%.*s", (int)strcspn(symbol, "@"), symbol);
    AUTO_FREE char *plain = demangle(unversioned);
    if (strcmp(plain, name) == 0)
        return &search->exact;
    return has_suffix(plain, ")::", name) ? &search->in_functions : NULL;
}

static void visit_table(struct cursor symbols, struct cursor strings, variable_visitor *visit, void *context)
{
    Elf64_Sym entry;
    while (cursor_read(&symbols, &entry, sizeof entry)) {
        unsigned type = ELF64_ST_TYPE(entry.st_info);
        if ((type != STT_OBJECT && type != STT_TLS) || entry.st_shndx == SHN_UNDEF ||
            entry.st_shndx == SHN_ABS)
            continue;
        struct cursor name = strings;
        cursor_seek(&name, entry.st_name);
        const struct image_variable variable = {.address = ELF_ADDR(entry.st_value),
                                                .size = entry.st_size,
                                                .is_thread_local = type == STT_TLS,
                                                .is_local = ELF64_ST_BIND(entry.st_info) == STB_LOCAL};
        visit(context, &variable, cursor_string(&name));
    }
}

static void visit_binary(const struct binary *binary, variable_visitor *visit, void *context)
{
    VEC_EACH (section, &binary->sections)
        if ((section->sh_type == SHT_SYMTAB || section->sh_type == SHT_DYNSYM) &&
            section->sh_link < binary->sections.count)
            visit_table(binary_section_bytes(binary, section),
                        binary_section_bytes(binary, &binary->sections.items[section->sh_link]), visit,
                        context);
}

void image_each_variable(const struct image *image, variable_visitor *visit, void *context)
{
    visit_binary(&image->binary, visit, context);
    visit_binary(&image->debug, visit, context);
}

static void consider(void *context, const struct image_variable *variable, const char *symbol)
{
    struct search *search = context;
    image_variable_vec *list = list_for(search, symbol);
    if (!list)
        return;
    for (size_t i = 0; !search->pattern && i < list->count; i++)
        if (list->items[i].address.value == variable->address.value)
            return;
    VEC_PUSH(list, *variable);
}

static void search_image(const struct image *image, struct search search, image_variable_vec *found)
{
    image_each_variable(image, consider, &search);
    VEC_EACH (variable, search.exact.count ? &search.exact : &search.in_functions)
        VEC_PUSH(found, *variable);
    VEC_FREE(&search.exact);
    VEC_FREE(&search.in_functions);
}

void image_find_variables(const struct image *image, const char *name, image_variable_vec *found)
{
    search_image(image, (struct search){.name = name}, found);
}

void image_match_variables(const struct image *image, const struct pattern *pattern,
                           image_variable_vec *found)
{
    search_image(image, (struct search){.name = pattern->function, .pattern = pattern}, found);
}
