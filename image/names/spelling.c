#include "image/names/spelling.h"

#include "image/demangle.h"
#include "image/internal.h"
#include "image/name.h"

/* For fewer patterns than this, working out the forms costs more than it saves. */
#define ASKED_BEFORE_FILLING 16
#define BITS_PER_NAME 6

/* A Bloom filter of one function's names. */
struct spellings {
    uint64_t bits[8];
    uint8_t asked;
};

uint64_t spelling_hash(const char *name)
{
    return hash_bytes(0, name, strlen(name)) | UINT64_C(1) << 63;
}

static void add(struct spellings *spellings, const char *name)
{
    uint64_t hash = spelling_hash(name);
    for (int i = 0; i < BITS_PER_NAME; i++, hash >>= 9)
        spellings->bits[hash >> 6 & 7] |= UINT64_C(1) << (hash & 63);
}

/* Every form that pattern.c compares with. */
static void add_forms(struct spellings *spellings, const char *symbol)
{
    static const unsigned endings[] = {0, NAME_PARAMETERS, NAME_QUALIFIERS, NAME_CLONE};
    static const unsigned arguments[] = {0, NAME_ARGUMENTS, NAME_OWN_ARGUMENTS};
    add(spellings, symbol);
    AUTO_FREE char *name = demangle(symbol);
    AUTO_FREE char *form = text_copy(name);
    size_t kinds = strpbrk(name, "<[") || strstr(name, "(anonymous") ? COUNT_OF(arguments) : 1;
    for (size_t i = 0; strpbrk(name, ".(<[") && i < COUNT_OF(endings) * kinds; i++) {
        unsigned parts = endings[i / kinds] | arguments[i % kinds];
        name_without(name, parts, form);
        add(spellings, form);
        name_without(name, parts | NAME_RETURN_TYPE, form);
        add(spellings, form);
    }
    add(spellings, name);
}

bool spelling_may_be(struct image *image, const struct image_function *function, uint64_t hash)
{
    if (!image->spellings)
        image->spellings = alloc_zeroed(image->functions.count, sizeof *image->spellings);
    struct spellings *spellings = &image->spellings[function - image->functions.items];
    if (spellings->asked < ASKED_BEFORE_FILLING) {
        if (++spellings->asked < ASKED_BEFORE_FILLING)
            return true;
        const char *alias = NULL;
        for (size_t i = 0; (alias = image_function_alias(image, function, i)); i++)
            add_forms(spellings, alias);
    }
    for (int i = 0; i < BITS_PER_NAME; i++, hash >>= 9)
        if (!(spellings->bits[hash >> 6 & 7] >> (hash & 63) & 1))
            return false;
    return true;
}
