/* An image's unwind tables: for an instruction, where its caller's registers are. */
#pragma once

#include "image/image.h"

#include <elfutils/libdw.h>

struct cfi;

/* How to find one value. The usual cases need no expression. */
struct cfi_rule {
    enum {
        CFI_REGISTER,   /* register `base` plus `offset` */
        CFI_SAVED,      /* in memory, at the CFA plus `offset` */
        CFI_EXPRESSION, /* what `ops` give */
        CFI_SAVED_AT_EXPRESSION,
    } kind;
    uint8_t target; /* the DWARF number of the register that it gives */
    uint8_t base;
    uint16_t op_count;
    union {
        int64_t offset;
        Dwarf_Op *ops;
    };
};

struct cfi_row {
    bool is_outermost; /* there is no caller */
    bool is_signal;    /* the caller was interrupted, so its address is no return address */
    uint8_t count;
    struct cfi_rule cfa;     /* the caller's stack pointer, unless a rule says otherwise */
    struct cfi_rule rules[]; /* a register without one has not changed */
};

/* Never fails, and reads nothing yet. The image must outlive it. */
struct cfi *cfi_open(struct image *image);
void cfi_close(struct cfi *cfi);

/* From .eh_frame or .debug_frame; NULL if neither covers the address. Lives as long as `cfi`. */
const struct cfi_row *cfi_row_at(struct cfi *cfi, elf_addr address);
