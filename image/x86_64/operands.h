/* The registers that an instruction with a one-byte opcode and a ModRM byte names. */
#pragma once

#include "image/x86_64/length.h"

#define X86_REGISTERS 16
#define X86_NO_REGISTER X86_REGISTERS

enum {
    X86_ADD_TO_RM = 0x01,
    X86_ADD_TO_REG = 0x03,
    X86_MOV_TO_RM = 0x89,
    X86_MOV_TO_REG = 0x8b,
    X86_LEA = 0x8d,
};

struct x86_operands {
    uint8_t reg;
    uint8_t base; /* the other register, or the base of the address, or X86_NO_REGISTER */
    bool is_memory;
};

static inline struct x86_operands x86_operands(const uint8_t *code, const struct x86_shape *shape)
{
    const uint8_t *modrm = code + shape->opcode_at + 1;
    if (modrm >= code + shape->length)
        return (struct x86_operands){X86_NO_REGISTER, X86_NO_REGISTER, false};
    unsigned rex = shape->opcode_at && (modrm[-2] & 0xf0) == 0x40 ? modrm[-2] : 0;
    unsigned mode = *modrm >> 6, base = *modrm & 7U;
    if (mode != 3 && base == 4 && modrm + 1 < code + shape->length)
        base = modrm[1] & 7U;
    return (struct x86_operands){
        .reg = (uint8_t)((*modrm >> 3 & 7U) | (rex & 4) << 1),
        .base = (uint8_t)(mode == 0 && base == 5 ? X86_NO_REGISTER : base | (rex & 1) << 3),
        .is_memory = mode != 3,
    };
}
