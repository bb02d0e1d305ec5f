/* What to call an address that an instruction refers to. */
#pragma once

#include "base/vec.h"
#include "image/image.h"

enum label_kind {
    LABEL_PLAIN,
    LABEL_COLD, /* a cold part of that function */
    LABEL_PLT,  /* the stub that leads to it */
    LABEL_GOT,  /* the word that points to it */
    LABEL_KINDS,
};

struct label {
    elf_addr address;
    enum label_kind kind;
    char *symbol;    /* still mangled, which is shorter and quicker */
    uint64_t offset; /* of the address from it */
};

struct named_variable {
    uint64_t address, size;
    const char *symbol;
};

/* All zeroes but for the image is a new one. */
struct labeller {
    struct image *image;
    bool has_variables;
    VEC(struct named_variable) variables; /* by address */
};

/* The symbol is NULL if the address has no name. Otherwise the caller frees it. */
struct label labeller_find(struct labeller *labeller, elf_addr address);
void labeller_free(struct labeller *labeller);

/* As in "malloc@plt" or "table+0x8". The caller frees it. */
char *label_spell(const struct label *label);
