/* Questions about a stretch of x86-64 bytes. `code` always holds the whole of `span`. */
#pragma once

#include "image/internal.h"
#include "image/x86_64/length.h"

#define X86_INT3 0xcc
#define X86_LOCK 0xf0
#define LOWEST_ADDRESS 0x10000 /* that Linux lets a program map */
#define FUNCTION_ALIGNMENT UINT64_C(16)

/* Where following the code from an entry leads. */
struct walk {
    uint64_t end;      /* of the last instruction that was reached */
    uint64_t near_end; /* the same, before the first stretch that was not reached and is no fill */
    bool is_code;      /* all of them make sense */
    bool is_empty;     /* all of them are fill */
    bool falls_off;    /* control goes on at the end of the span, and not after a call */
    bool hops_out;     /* a short jump leaves the span, which is common in data */
    bool jumps_blind;  /* through a register or a table, so there may be more code */
};

/* Follows jumps from the start of `span`, within it. */
struct walk code_walk(const struct image *image, struct span span);
/* Decodes straight on from `start`, and says whether sensible instructions lead exactly to `address`. */
bool code_leads_to(const struct image *image, uint64_t start, uint64_t address);
/* Whether decoding straight on from `start` has `address` in the middle of an instruction. */
bool code_straddles(const struct image *image, uint64_t start, uint64_t address);
/* Where the no-ops and int3s at the start of `span` end. */
uint64_t code_skip_fill(const struct image *image, struct span span);

bool code_is_plt(const struct image *image, struct span span);
bool code_is_syscall(const struct image *image, uint64_t address);
bool code_is_sigreturn(const struct image *image, uint64_t address);
/* Calls `visit` for each address that the code computes, or loads from a pointer. */
void code_each_address(struct image *image, struct span span, void (*visit)(void *context, uint64_t address),
                       void *context);

static inline bool x86_is_fill(const uint8_t *code, const struct x86_shape *shape)
{
    return shape->kind == X86_NOP || *code == X86_INT3;
}

static inline bool x86_is_call(const struct x86_shape *shape)
{
    return shape->kind == X86_CALL || shape->kind == X86_CALL_INDIRECT;
}

static inline bool x86_is_lea(const uint8_t *code, const struct x86_shape *shape)
{
    return code[shape->opcode_at] == 0x8d;
}

/* Whether the next instruction never runs after this one. A handler returns to just after an int3 or int n.
 */
static inline bool x86_ends_flow(const uint8_t *code, const struct x86_shape *shape)
{
    if (shape->kind == X86_TRAP)
        return code[shape->opcode_at] == 0x0f || code[shape->opcode_at] == 0xf4;
    return shape->kind == X86_JUMP || shape->kind == X86_JUMP_INDIRECT || shape->kind == X86_RETURN;
}

/* Instructions that programs do not use and that data decodes to: port I/O, far returns, two zero bytes. */
static inline bool x86_is_unlikely(const uint8_t *code, const struct x86_shape *shape)
{
    static const bool UNLIKELY[256] = {
        [0x00] = true,          [0x6c ... 0x6f] = true, [0xca] = true, [0xcb] = true, [0xcf] = true,
        [0xe4 ... 0xe7] = true, [0xec ... 0xef] = true, [0xf1] = true, [0xfa] = true, [0xfb] = true,
    };
    uint8_t opcode = code[shape->opcode_at];
    return __builtin_expect(UNLIKELY[opcode], false) && (opcode != 0 || (shape->length == 2 && code[1] == 0));
}

static inline uint32_t x86_last_four(const uint8_t *code, const struct x86_shape *shape)
{
    uint32_t number;
    memcpy(&number, code + shape->length - sizeof number, sizeof number);
    return number;
}

/* The constant that the instruction moves, pushes or adds, if it is wide enough to be an address; or 0. */
static inline uint64_t x86_constant(const uint8_t *code, const struct x86_shape *shape)
{
    const uint8_t *opcode = code + shape->opcode_at;
    unsigned after_opcode = shape->length - shape->opcode_at - 1U;
    if (after_opcode < 4)
        return 0;
    bool is_move = (*opcode & 0xf8) == 0xb8;
    uint64_t wide;
    if (is_move && after_opcode == sizeof wide) {
        memcpy(&wide, opcode + 1, sizeof wide);
        return wide;
    }
    bool is_add = *opcode == 0x05 || (*opcode == 0x81 && (opcode[1] & 0x38) == 0) ||
                  (*opcode == 0x8d && !shape->rip_disp_at);
    return is_move || is_add || *opcode == 0xc7 || *opcode == 0x68 ? x86_last_four(code, shape) : 0;
}

/* TABLE, if the instruction jumps through or loads TABLE(,%index,SCALE) or TABLE(%index); or 0. */
static inline uint64_t x86_indexed_table(const uint8_t *code, const struct x86_shape *shape)
{
    const uint8_t *opcode = code + shape->opcode_at;
    bool is_short_load = opcode[0] == 0x0f && (opcode[1] == 0xb7 || opcode[1] == 0xbf);
    if (!is_short_load && *opcode != 0x8b && *opcode != 0x63 && shape->kind != X86_JUMP_INDIRECT)
        return 0;
    const uint8_t *modrm = opcode + 1 + is_short_load;
    if (code + shape->length - modrm < 5 || shape->rip_disp_at)
        return 0;
    uint32_t table = x86_last_four(code, shape);
    return table >= LOWEST_ADDRESS && table <= INT32_MAX ? table : 0;
}
