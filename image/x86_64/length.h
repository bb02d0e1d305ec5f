/* The length and rough shape of an x86-64 instruction. Some thirty times faster than Capstone, and it knows
 * the encodings that Capstone 4 does not. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum x86_kind {
    X86_PLAIN,
    X86_NOP,          /* any no-op that assemblers pad with; not endbr64 */
    X86_JUMP,         /* jmp rel */
    X86_BRANCH,       /* jcc rel */
    X86_SHORT_BRANCH, /* jrcxz and loop, which have no long form */
    X86_XBEGIN,
    X86_CALL,          /* call rel32 */
    X86_JUMP_INDIRECT, /* far ones too */
    X86_CALL_INDIRECT, /* far ones too */
    X86_RETURN,
    X86_SYSCALL,
    X86_TRAP, /* int3, int1, int n, ud0, ud1, ud2, hlt */
};

struct x86_shape {
    enum x86_kind kind;
    uint8_t length;
    uint8_t opcode_at;   /* the first byte after the legacy and REX prefixes */
    uint8_t offset_size; /* of a relative target, which ends the instruction: 0, 1 or 4 */
    uint8_t rip_disp_at; /* where the 4-byte displacement of a RIP-relative operand is, or 0 */
    bool uses_gs;        /* a GS prefix on a memory access, rdgsbase or wrgsbase */
};

/* False if the bytes are no valid instruction, or end before it does. */
bool x86_measure(const uint8_t *code, size_t available, struct x86_shape *shape);

/* Where the relative target or the RIP-relative operand of the instruction at `address` points. */
static inline uint64_t x86_target(const uint8_t *code, const struct x86_shape *shape, uint64_t address)
{
    int32_t offset = (int8_t)code[shape->length - 1]; // NOLINT(bugprone-signed-char-misuse,cert-str34-c)
    if (shape->offset_size != 1)
        memcpy(&offset, code + (shape->offset_size ? shape->length - 4 : shape->rip_disp_at), sizeof offset);
    return address + shape->length + (uint64_t)(int64_t)offset;
}
