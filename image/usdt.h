/* The static probes that a binary lists in its notes, as <sys/sdt.h> writes them. */
#pragma once

#include "base/vec.h"
#include "image/image.h"

#define USDT_ARGUMENTS_MAX 12
#define OPERAND_NO_REGISTER UINT8_MAX

enum operand_kind {
    OPERAND_UNREADABLE, /* such as a vector register */
    OPERAND_CONSTANT,
    OPERAND_REGISTER,
    OPERAND_MEMORY, /* at `value` + base + index * scale */
    OPERAND_STATIC, /* at the ELF address `value` */
};

/* Where an integer is. Registers go by their number in the encoding. */
struct operand {
    enum operand_kind kind;
    uint8_t size; /* 1, 2, 4 or 8 bytes */
    bool is_signed;
    bool is_high_byte;          /* of the register: ah, ch, dh or bh */
    uint8_t base, index, scale; /* `base` is also the register of an OPERAND_REGISTER */
    int64_t value;              /* fits 32 bits in an OPERAND_MEMORY */
};

struct usdt {
    const char *provider, *name;
    const char *spelling; /* of its arguments, in the note */
    elf_addr at;          /* of its no-op */
    elf_addr semaphore;   /* two bytes that the program tests first, or 0 */
    uint8_t argument_count;
    struct operand arguments[USDT_ARGUMENTS_MAX];
};

typedef VEC(struct usdt) usdt_vec;

/* By address. Read on first use; they live as long as the image. */
const usdt_vec *image_usdts(struct image *image);
