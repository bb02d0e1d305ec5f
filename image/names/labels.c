#include "image/labels.h"

#include "base/sort.h"
#include "image/demangle.h"
#include "image/internal.h"
#include "image/variable.h"

#include <inttypes.h>

static void add_variable(void *context, const struct image_variable *variable, const char *symbol)
{
    struct labeller *labeller = context;
    if (!variable->is_thread_local && variable->size)
        VEC_PUSH(&labeller->variables,
                 (struct named_variable){variable->address.value, variable->size, symbol});
}

static uint64_t address_of(const void *variable)
{
    return ((const struct named_variable *)variable)->address;
}

static struct label label_of(elf_addr address, enum label_kind kind, const char *symbol, uint64_t start)
{
    char *unversioned = symbol ? text_format("%.*s", (int)strcspn(symbol, "@"), symbol) : NULL;
    return (struct label){address, kind, unversioned, address.value - start};
}

static struct label label_of_data(struct labeller *labeller, elf_addr address)
{
    if (!labeller->has_variables) {
        image_each_variable(labeller->image, add_variable, labeller);
        VEC_SORT_BY(&labeller->variables, address_of, NULL);
        labeller->has_variables = true;
    }
    size_t after = VEC_PARTITION_POINT(&labeller->variables, variable, variable->address <= address.value);
    const struct named_variable *last = after ? &labeller->variables.items[after - 1] : NULL;
    if (last && address.value - last->address < last->size)
        return label_of(address, LABEL_PLAIN, last->symbol, last->address);
    const struct image_function *function = function_of_slot(labeller->image, address.value);
    const char *symbol = function ? function->symbol : symbol_of_slot(labeller->image, address.value);
    return label_of(address, LABEL_GOT, symbol, address.value);
}

struct label labeller_find(struct labeller *labeller, elf_addr address)
{
    struct image *image = labeller->image;
    const struct part *part = part_at(image, address.value);
    if (part && part->kind == PART_PLT)
        return label_of(address, LABEL_PLT, symbol_of_plt(image, address.value), address.value);
    const struct image_function *function = image_function_at(image, address);
    if (!part || !function)
        return label_of_data(labeller, address);
    bool is_mangled = function->symbol && demangle_may_change(function->symbol);
    return (struct label){.address = address,
                          .kind = part->kind == PART_COLD ? LABEL_COLD : LABEL_PLAIN,
                          .symbol =
                              is_mangled ? text_copy(function->symbol) : image_function_name(image, function),
                          .offset = address.value - part->span.start};
}

void labeller_free(struct labeller *labeller)
{
    VEC_FREE(&labeller->variables);
}

char *label_spell(const struct label *label)
{
    static const char *const suffixes[LABEL_KINDS] = {
        [LABEL_PLAIN] = "", [LABEL_COLD] = ".cold", [LABEL_PLT] = "@plt", [LABEL_GOT] = "@got"};
    AUTO_FREE char *name = demangle(label->symbol);
    if (label->offset)
        return text_format("%s%s+0x%" PRIx64, name, suffixes[label->kind], label->offset);
    return text_format("%s%s", name, suffixes[label->kind]);
}
