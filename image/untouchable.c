/* Code that must stay as it is. A copy of patched code would jump to nowhere, and a copy of a trap would be
 * one that nobody knows; and code that is hashed or compared would no longer match. */
#include "image/flow/scan.h"
#include "image/x86_64/code.h"

#include <fnmatch.h>

#define COPIED "the program copies this code"
#define HASHED "the program checks this code against a hash (FIPS)"
#define V8_BUILTIN "a V8 builtin, which V8 maps a second time"

/* Code that lies between two symbols. */
static const struct {
    const char *first, *last, *why;
} FENCES[] = {
    {"BORINGSSL_bcm_text_start", "BORINGSSL_bcm_text_end", HASHED},
    {"FIPS_text_start", "FIPS_text_end", HASHED},
    {"_Py_trampoline_func_start", "_Py_trampoline_func_end", COPIED},
    {"JIT_PatchedCodeStart", "JIT_PatchedCodeLast", COPIED}, /* .NET */
};

/* Code that is known by its own name. */
static const struct {
    const char *glob, *why;
} NAMES[] = {
    {"Builtins_*", V8_BUILTIN},        {"trampoline_code_table*", COPIED}, /* libffi */
    {"JIT_WriteBarrier*", COPIED},                                         /* .NET, as are the next three */
    {"StubPrecodeCode*", COPIED},      {"FixupPrecodeCode*", COPIED},
    {"CallCountingStubCode*", COPIED}, {"go[.:]buildid", "Go's build id, which is data"},
};

static void forbid(struct part *part, const char *why)
{
    if (!part->why_untouchable)
        part->why_untouchable = why;
    if (part->doubt == DOUBT_MAY_BE_DATA && part->symbol && part->symbol->kind != SYMBOL_LABEL)
        part->doubt = DOUBT_NONE;
}

static void forbid_span(struct image *image, struct span span, const char *why)
{
    size_t index = VEC_PARTITION_POINT(&image->parts, part, part->span.end <= span.start);
    for (; index < image->parts.count && image->parts.items[index].span.start < span.end; index++)
        forbid(&image->parts.items[index], why);
}

static const struct symbol *find(const struct image *image, const char *name)
{
    return symbols_named(image, name, strlen(name), NULL);
}

static void forbid_fenced(struct image *image)
{
    for (size_t i = 0; i < COUNT_OF(FENCES); i++) {
        const struct symbol *first = find(image, FENCES[i].first), *last = find(image, FENCES[i].last);
        if (first && last)
            forbid_span(image, (struct span){first->address, last->address}, FENCES[i].why);
    }
    /* Stripping removes the fence, but not the exported test. */
    if (find(image, "BORINGSSL_integrity_test") && !find(image, FENCES[0].first))
        forbid_span(image, image->code, HASHED);
}

/* Go 1.24 and later hash their cryptography at start if GODEBUG says so. The section holds a magic string,
 * the hash, its own address, and then the hashed ranges, of which the code is the first. */
static void forbid_go_fips(struct image *image)
{
    enum {
        CODE_RANGE_AT = 16 + 32 + 8
    };
    const Elf64_Shdr *info = binary_section(&image->binary, ".go.fipsinfo");
    if (!info)
        return;
    uint64_t range = info->sh_addr + CODE_RANGE_AT;
    forbid_span(image,
                (struct span){image_pointer_at(image, range), image_pointer_at(image, range + sizeof range)},
                HASHED);
}

/* The names are too common to count for a function that a compiler made, which has an FDE. */
static const char *why_by_name(const struct part *part)
{
    for (size_t i = 0; part->symbol && i < COUNT_OF(NAMES); i++) {
        const char *name = part->symbol->name;
        bool is_compiled = part->frame && strcmp(NAMES[i].why, V8_BUILTIN) == 0;
        if (*name == *NAMES[i].glob && !is_compiled && fnmatch(NAMES[i].glob, name, 0) == 0)
            return NAMES[i].why;
    }
    return NULL;
}

static const char *why_by_bytes(const struct image *image, const struct part *part)
{
    const uint8_t *code = image_code(image, part->span);
    struct x86_shape shape;
    if (*code == X86_INT3)
        return "it starts with a breakpoint of its own";
    if (!x86_measure(code, part->span.end - part->span.start, &shape) || x86_is_unlikely(code, &shape))
        return "it does not start with an instruction, and may be data";
    if (code_is_sigreturn(image, part->span.start))
        return "it returns from signal handlers, and unwinders know it by its bytes";
    return NULL;
}

void untouchable_find(struct image *image)
{
    forbid_fenced(image);
    forbid_go_fips(image);
    VEC_EACH (part, &image->parts) {
        const char *why = why_by_name(part);
        if (why || (part->kind == PART_FUNCTION && (why = why_by_bytes(image, part))))
            forbid(part, why);
    }
    VEC_EACH (relocation, &image->relocations)
        if (span_has(image->code, relocation->where))
            forbid_span(image, (struct span){relocation->where, relocation->where + 1},
                        "the loader rewrites this code (a text relocation)");
}

/* A jump of its own proves nothing, if its bytes are in doubt. */
static bool is_jumped_to(const struct image *image, const struct scan *scan, const struct part *part)
{
    uint64_t to = part->span.start - image->code.start;
    for (size_t i = VEC_PARTITION_POINT(&scan->edges, edge, edge->to < to);
         i < scan->edges.count && scan->edges.items[i].to == to; i++)
        if (scan->edges.items[i].length && &image->parts.items[scan->edges.items[i].part] != part)
            return true;
    return false;
}

/* A direct call or jump from sound code proves that there is an instruction. */
static void settle_data(const struct image *image, const struct scan *scan, struct part *part)
{
    if (bitset_has(&scan->called, part->span.start))
        return;
    const struct symbol *symbol = part->symbol;
    bool is_label = symbol && symbol->kind == SYMBOL_LABEL;
    if (!symbol || (is_label && symbol->unit != 0 && !symbol->is_exported))
        part->kind = PART_OTHER;
    if (is_jumped_to(image, scan, part))
        return;
    forbid(part, is_label
                     ? "its symbol has no type and nothing calls it directly, so it may be data"
                     : "it does not decode as a function and nothing calls it directly, so it may be data");
}

static bool is_referred_to(const struct image *image, const struct scan *scan, const struct part *part)
{
    uint64_t address = part->span.start;
    return bitset_has(&scan->called, address) || is_jumped_to(image, scan, part) ||
           bitset_has(&scan->taken, address) || bitset_has(&scan->pointed, address);
}

void untouchable_find_by_flow(struct image *image, const struct scan *scan)
{
    VEC_EACH (part, &image->parts) {
        if (part->doubt == DOUBT_MAY_BE_DATA)
            settle_data(image, scan, part);
        if (part->doubt == DOUBT_MAY_BE_MISPLACED && !is_referred_to(image, scan, part))
            forbid(part, "its symbol seems to point into an instruction, and nothing refers to it");
        if (part->kind == PART_FUNCTION && bitset_has(&scan->read, part->span.start))
            forbid(part, "the program reads this code as data");
    }
}
