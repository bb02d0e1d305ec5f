#include "tracer/naming/symbols.h"

/* kallsyms gives no sizes, and what follows the last function of a kernel module is not that function. */
#define MAX_KERNEL_FUNCTION_BYTES (UINT64_C(256) * 1024)
#define MAX_LINE_BYTES 4096

const struct symbol *symbols_find(const struct symbols *symbols, run_addr address)
{
    size_t index = VEC_PARTITION_POINT(&symbols->all, symbol, symbol->end.value <= address.value);
    if (index == symbols->all.count || symbols->all.items[index].start.value > address.value)
        return NULL;
    return &symbols->all.items[index];
}

void symbols_free(struct symbols *symbols)
{
    VEC_EACH (symbol, &symbols->all)
        free(symbol->name);
    VEC_FREE(&symbols->all);
}

/* Of aliases, the one with the fewest leading underscores comes last, and so gets the addresses. */
static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    if (a->start.value != b->start.value)
        return COMPARE(a->start.value, b->start.value);
    int order = COMPARE(strspn(b->name, "_"), strspn(a->name, "_"));
    return order ? order : strcmp(a->name, b->name);
}

/* Quicker than strtoull(), for a hundred thousand lines. */
static uint64_t take_address(char **text)
{
    uint64_t address = 0;
    for (char digit; (digit = **text) > ' '; (*text)++)
        address = address << 4 | (uint64_t)((digit & 15) + (digit > '9' ? 9 : 0));
    return address;
}

/* The padding and the type check in front of each function have symbols of their own. */
static bool is_preamble(const char *name)
{
    return strncmp(name, "__pfx_", 6) == 0 || strncmp(name, "__cfi_", 6) == 0;
}

/* The kernel's own come in order already. */
static void sort_symbols(struct symbols *symbols)
{
    struct symbol *all = symbols->all.items;
    for (size_t i = 1; i < symbols->all.count; i++) {
        if (all[i].start.value < all[i - 1].start.value) {
            VEC_SORT(&symbols->all, compare_symbols);
            return;
        }
        for (size_t at = i; at && compare_symbols(&all[at - 1], &all[at]) > 0; at--) {
            struct symbol alias = all[at];
            all[at] = all[at - 1];
            all[at - 1] = alias;
        }
    }
}

void symbols_read_kernel(struct symbols *symbols, FILE *file)
{
    for (char line[MAX_LINE_BYTES]; fgets_unlocked(line, sizeof line, file);) {
        char *at = line;
        uint64_t start = take_address(&at);
        if (!start || at[0] != ' ' || !at[1] || !strchr("tTwW", at[1]) || at[2] != ' ' || is_preamble(at + 3))
            continue;
        at[3 + strcspn(at + 3, "\t\n")] = '\0';
        VEC_PUSH(&symbols->all, (struct symbol){.start = RUN_ADDR(start), .name = text_copy(at + 3)});
    }
    sort_symbols(symbols);
    for (size_t i = 0; i < symbols->all.count; i++) {
        struct symbol *symbol = &symbols->all.items[i];
        uint64_t room =
            (i + 1 < symbols->all.count ? symbol[1].start.value : UINT64_MAX) - symbol->start.value;
        symbol->end =
            run_plus(symbol->start, room < MAX_KERNEL_FUNCTION_BYTES ? room : MAX_KERNEL_FUNCTION_BYTES);
    }
}
