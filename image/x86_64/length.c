/* An instruction is prefixes, an opcode, perhaps a ModRM byte with its SIB and displacement, and perhaps an
 * immediate. Only the opcode decides which of these follow, so two small tables and a rule per VEX map give
 * the length of every instruction, including those that were invented after this file. The price is that
 * "valid" means "has a length": an unassigned opcode in a regular map is accepted. */
#include "image/x86_64/length.h"

#include <string.h>

#define MAX_LENGTH 15
#define MAX_READ 32 /* how far the decoder may look before it checks the length */

/* What follows an opcode. */
enum {
    IMMEDIATE = 0x0f, /* its size in bytes */
    MODRM = 0x10,
    NARROWS = 0x20, /* the immediate has two bytes under a 66 prefix */
    SPECIAL = 0x40, /* needs more than this table */
    PREFIX = 0x80,

    NO = 0,
    I1 = 1,
    I2 = 2,
    I3 = 3,
    IZ = 4 | NARROWS,
    MR = MODRM,
    M1 = MODRM | 1,
    MZ = MODRM | IZ,
    PF = PREFIX,
    S0 = SPECIAL,
    S4 = SPECIAL | 4,
    SM = SPECIAL | MODRM,
    XX = SPECIAL | IMMEDIATE, /* invalid */
};

// clang-format off
static const uint8_t ONE_BYTE[256] = {
    MR, MR, MR, MR, I1, IZ, XX, XX, MR, MR, MR, MR, I1, IZ, XX, S0, /* 00 */
    MR, MR, MR, MR, I1, IZ, XX, XX, MR, MR, MR, MR, I1, IZ, XX, XX, /* 10 */
    MR, MR, MR, MR, I1, IZ, PF, XX, MR, MR, MR, MR, I1, IZ, PF, XX, /* 20 */
    MR, MR, MR, MR, I1, IZ, PF, XX, MR, MR, MR, MR, I1, IZ, PF, XX, /* 30 */
    PF, PF, PF, PF, PF, PF, PF, PF, PF, PF, PF, PF, PF, PF, PF, PF, /* 40 */
    NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, NO, /* 50 */
    XX, XX, S0, MR, PF, PF, PF, PF, IZ, MZ, I1, M1, NO, NO, NO, NO, /* 60 */
    I1, I1, I1, I1, I1, I1, I1, I1, I1, I1, I1, I1, I1, I1, I1, I1, /* 70 */
    M1, MZ, XX, M1, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, SM, /* 80 */
    S0, NO, NO, NO, NO, NO, NO, NO, NO, NO, XX, NO, NO, NO, NO, NO, /* 90 */
    S0, S0, S0, S0, NO, NO, NO, NO, I1, IZ, NO, NO, NO, NO, NO, NO, /* a0 */
    I1, I1, I1, I1, I1, I1, I1, I1, S0, S0, S0, S0, S0, S0, S0, S0, /* b0 */
    M1, M1, I2, NO, S0, S0, SM, SM, I3, NO, I2, NO, NO, I1, XX, NO, /* c0 */
    MR, MR, MR, MR, XX, XX, XX, NO, MR, MR, MR, MR, MR, MR, MR, MR, /* d0 */
    I1, I1, I1, I1, I1, I1, I1, I1, S4, S4, XX, I1, NO, NO, NO, NO, /* e0 */
    PF, NO, PF, PF, NO, NO, SM, SM, NO, NO, NO, NO, NO, NO, SM, SM, /* f0 */
};

/* After 0f. 0f 0f is 3DNow, whose opcode comes last, like an immediate; a6 and a7 are VIA's PadLock. */
static const uint8_t TWO_BYTE[256] = {
    MR, MR, MR, MR, XX, S0, NO, NO, NO, NO, XX, S0, XX, MR, NO, M1, /* 00 */
    MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, SM, /* 10 */
    I1, I1, I1, I1, XX, XX, XX, XX, MR, MR, MR, MR, MR, MR, MR, MR, /* 20 */
    NO, NO, NO, NO, NO, NO, XX, NO, S0, XX, S0, XX, XX, XX, XX, XX, /* 30 */
    MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, /* 40 */
    MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, /* 50 */
    MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, /* 60 */
    M1, M1, M1, M1, MR, MR, MR, NO, SM, MR, XX, XX, MR, MR, MR, MR, /* 70 */
    S4, S4, S4, S4, S4, S4, S4, S4, S4, S4, S4, S4, S4, S4, S4, S4, /* 80 */
    MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, /* 90 */
    NO, NO, NO, MR, M1, MR, MR, MR, NO, NO, NO, MR, M1, MR, SM, MR, /* a0 */
    MR, MR, MR, MR, MR, MR, MR, MR, MR, SM, M1, MR, MR, MR, MR, MR, /* b0 */
    MR, MR, M1, MR, M1, M1, M1, MR, NO, NO, NO, NO, NO, NO, NO, NO, /* c0 */
    MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, /* d0 */
    MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, /* e0 */
    MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, MR, SM, /* f0 */
};

static const uint8_t ONE_BYTE_KIND[256] = {
    [0x70 ... 0x7f] = X86_BRANCH, [0xe0 ... 0xe3] = X86_SHORT_BRANCH,
    [0xe8] = X86_CALL, [0xe9] = X86_JUMP, [0xeb] = X86_JUMP,
    [0xc2] = X86_RETURN, [0xc3] = X86_RETURN, [0xca] = X86_RETURN, [0xcb] = X86_RETURN, [0xcf] = X86_RETURN,
    [0xcc] = X86_TRAP, [0xcd] = X86_TRAP, [0xf1] = X86_TRAP, [0xf4] = X86_TRAP,
};
// clang-format on

/* The prefixes that matter here. The low four bits are those of REX. */
enum {
    REX_B = 0x01,
    REX_W = 0x08,
    REX_BITS = 0x0f,
    HAS_66 = 0x10,
    HAS_67 = 0x20,
    HAS_F2 = 0x40,
    HAS_F3 = 0x80,
    HAS_GS = 0x100,
    HAS_LOCK = 0x200,
};

static const uint16_t PREFIX_BIT[256] = {
    [0x65] = HAS_GS, [0x66] = HAS_66, [0x67] = HAS_67, [0xf0] = HAS_LOCK, [0xf2] = HAS_F2, [0xf3] = HAS_F3,
};

struct decoder {
    const uint8_t *at;
    unsigned prefixes;
    enum x86_kind kind;
    bool uses_gs;
};

static unsigned modrm_reg(uint8_t modrm)
{
    return (modrm >> 3) & 7U;
}

static bool has_narrow_operand(unsigned prefixes)
{
    return (prefixes & (HAS_66 | REX_W)) == HAS_66;
}

/* Intel and AMD disagree about the length of a jump with a 16-bit operand, and no compiler emits one. */
static unsigned relative_form(const struct decoder *decoder)
{
    return has_narrow_operand(decoder->prefixes) ? XX : 4;
}

/* VEX, EVEX and XOP: `payload` bytes, then an opcode of the given map. */
static unsigned vector_form(struct decoder *decoder, unsigned map, unsigned payload)
{
    uint8_t opcode = decoder->at[payload];
    decoder->at += payload + 1;
    if (decoder->prefixes & ~(unsigned)(HAS_67 | HAS_GS))
        return XX;
    switch (map) {
    case 1:
        return opcode == 0x77 ? NO : TWO_BYTE[opcode] == M1 ? M1 : MR;
    case 2:
    case 5:
    case 6:
    case 9:
        return MR;
    case 3:
    case 8:
        return M1;
    case 10:
        return MODRM | 4;
    default:
        return XX;
    }
}

static unsigned two_byte_form(struct decoder *decoder)
{
    uint8_t opcode = *decoder->at++;
    unsigned form = TWO_BYTE[opcode];
    if (!(form & SPECIAL) || form == XX)
        return form;
    switch (opcode) {
    case 0x05:
        decoder->kind = X86_SYSCALL;
        return NO;
    case 0x0b:
    case 0xb9:
    case 0xff:
        decoder->kind = X86_TRAP;
        return form & MODRM;
    case 0x1f:
        decoder->kind = modrm_reg(*decoder->at) == 0 ? X86_NOP : X86_PLAIN;
        return MR;
    case 0x38:
    case 0x3a:
        decoder->at++;
        return opcode == 0x38 ? MR : M1;
    case 0x78: /* extrq and insertq, or vmread */
        return decoder->prefixes & (HAS_66 | HAS_F2) ? MODRM | 2 : MR;
    case 0xae: /* rdgsbase and wrgsbase */
        decoder->uses_gs = (decoder->prefixes & HAS_F3) && (*decoder->at & 0xe8) == 0xc8;
        return MR;
    default:
        decoder->kind = X86_BRANCH;
        return relative_form(decoder);
    }
}

/* ff: inc, dec, near and far call, near and far jump, push. The far ones need a memory operand. */
static unsigned indirect_form(struct decoder *decoder, uint8_t modrm)
{
    unsigned reg = modrm_reg(modrm);
    if (reg >= 2 && reg <= 5)
        decoder->kind = reg <= 3 ? X86_CALL_INDIRECT : X86_JUMP_INDIRECT;
    return reg == 7 || (modrm >= 0xc0 && (reg == 3 || reg == 5)) ? XX : MR;
}

/* Opcodes that the reg field of their ModRM byte extends. */
static unsigned group_form(struct decoder *decoder, uint8_t opcode)
{
    uint8_t modrm = *decoder->at;
    unsigned reg = modrm_reg(modrm);
    switch (opcode) {
    case 0x8f:
        if ((modrm & 0x1f) >= 8)
            return vector_form(decoder, modrm & 0x1fU, 2);
        return reg == 0 ? MR : XX;
    case 0xc6:
        return reg == 0 || modrm == 0xf8 ? M1 : XX;
    case 0xc7:
        if (modrm != 0xf8)
            return reg == 0 ? MZ : XX;
        decoder->kind = X86_XBEGIN;
        decoder->at++;
        return relative_form(decoder);
    case 0xf6:
        return reg < 2 ? M1 : MR;
    case 0xf7:
        return reg < 2 ? MZ : MR;
    case 0xfe:
        return reg < 2 ? MR : XX;
    default:
        return indirect_form(decoder, modrm);
    }
}

static unsigned special_form(struct decoder *decoder, uint8_t opcode)
{
    switch (opcode) {
    case 0x0f:
        return two_byte_form(decoder);
    case 0x62:
        return vector_form(decoder, *decoder->at & 0x07U, 3);
    case 0xc4:
        return (*decoder->at & 0x1f) > 3 ? XX : vector_form(decoder, *decoder->at & 0x1fU, 2);
    case 0xc5:
        return vector_form(decoder, 1, 1);
    case 0x90: /* otherwise pause, or xchg with r8 */
        decoder->kind = decoder->prefixes & (HAS_F3 | REX_B) ? X86_PLAIN : X86_NOP;
        return NO;
    case 0xa0 ... 0xa3:
        decoder->uses_gs = decoder->prefixes & HAS_GS;
        return decoder->prefixes & HAS_67 ? 4 : 8;
    case 0xb8 ... 0xbf:
        return decoder->prefixes & REX_W ? 8 : IZ;
    case 0xe8:
    case 0xe9:
        return relative_form(decoder);
    default:
        return ONE_BYTE[opcode] == XX ? XX : group_form(decoder, opcode);
    }
}

/* The size of the ModRM byte with its SIB byte and displacement. */
static unsigned operand_size(uint8_t modrm, uint8_t sib)
{
    // clang-format off
    static const uint8_t SIZES[4][8] = { /* by mode and register */
        {1, 1, 1, 1, 2, 5, 1, 1}, {2, 2, 2, 2, 3, 2, 2, 2}, {5, 5, 5, 5, 6, 5, 5, 5}, {1, 1, 1, 1, 1, 1, 1, 1},
    };
    // clang-format on
    bool has_no_base = ((modrm & 0xc7) == 0x04) & ((sib & 7) == 5);
    return SIZES[modrm >> 6][modrm & 7] + 4U * has_no_base;
}

static bool is_string_read(uint8_t opcode)
{
    return (opcode >= 0xa4 && opcode <= 0xa7) || opcode == 0xac || opcode == 0xad || opcode == 0xd7;
}

/* There must be MAX_READ bytes at `code`. */
static bool decode(const uint8_t *code, struct x86_shape *shape)
{
    struct decoder decoder = {.at = code};
    while (ONE_BYTE[*decoder.at] == PREFIX && decoder.at < code + MAX_LENGTH) {
        uint8_t prefix = *decoder.at++; /* REX counts only as the last one */
        decoder.prefixes &= ~(unsigned)REX_BITS;
        decoder.prefixes |= PREFIX_BIT[prefix] | (prefix >> 4 == 4 ? prefix & (unsigned)REX_BITS : 0);
    }
    *shape = (struct x86_shape){.opcode_at = (uint8_t)(decoder.at - code)};

    uint8_t opcode = *decoder.at++;
    unsigned form = ONE_BYTE[opcode];
    decoder.kind = ONE_BYTE_KIND[opcode];
    if (form & SPECIAL)
        form = special_form(&decoder, opcode);
    if (form == XX)
        return false;

    bool touches_memory = false;
    if (form & MODRM) {
        touches_memory = *decoder.at < 0xc0;
        shape->rip_disp_at = (*decoder.at & 0xc7) == 0x05 ? (uint8_t)(decoder.at + 1 - code) : 0;
        decoder.at += operand_size(decoder.at[0], decoder.at[1]);
    }
    if ((decoder.prefixes & HAS_GS) && decoder.kind != X86_NOP && opcode != 0x8d)
        decoder.uses_gs |= touches_memory || is_string_read(opcode);

    unsigned immediate = (form & NARROWS) && has_narrow_operand(decoder.prefixes) ? 2 : form & IMMEDIATE;
    shape->kind = decoder.kind;
    shape->uses_gs = decoder.uses_gs;
    shape->offset_size = decoder.kind >= X86_JUMP && decoder.kind <= X86_CALL ? (uint8_t)immediate : 0;
    shape->length = (uint8_t)(decoder.at + immediate - code);
    return shape->length <= MAX_LENGTH;
}

/* Most instructions have at most a REX prefix and an opcode that the tables settle. Which of those parts are
 * present cannot be predicted, so this decodes them without a branch. */
static inline bool decode_common(const uint8_t *code, struct x86_shape *shape)
{
    uint64_t bytes;
    memcpy(&bytes, code, sizeof bytes);
    unsigned has_rex = (bytes & 0xf0) == 0x40;
    bytes >>= 8 * has_rex;
    unsigned is_escaped = (bytes & 0xff) == 0x0f;
    bytes >>= 8 * is_escaped;
    uint8_t opcode = (uint8_t)bytes, modrm = (uint8_t)(bytes >> 8);
    unsigned form = (is_escaped ? TWO_BYTE : ONE_BYTE)[opcode];
    if (form & (SPECIAL | PREFIX))
        return false;

    unsigned modrm_at = has_rex + is_escaped + 1, if_modrm = -((form / MODRM) & 1);
    unsigned kind = ONE_BYTE_KIND[opcode] & (is_escaped - 1);
    shape->kind = kind;
    shape->length =
        (uint8_t)(modrm_at + (operand_size(modrm, (uint8_t)(bytes >> 16)) & if_modrm) + (form & IMMEDIATE));
    shape->opcode_at = (uint8_t)has_rex;
    shape->offset_size = kind - X86_JUMP <= X86_SHORT_BRANCH - X86_JUMP;
    shape->rip_disp_at = (uint8_t)((modrm_at + 1) & if_modrm & -(unsigned)((modrm & 0xc7) == 0x05));
    shape->uses_gs = false;
    return true;
}

/* Out of line, so that the common case needs no stack frame. */
__attribute__((noinline)) static bool measure_any(const uint8_t *code, size_t available,
                                                  struct x86_shape *shape)
{
    uint8_t padded[MAX_READ];
    if (available < MAX_READ) {
        memset(padded, 0, sizeof padded);
        code = available ? memcpy(padded, code, available) : padded;
    }
    return decode(code, shape) && shape->length <= available;
}

bool x86_measure(const uint8_t *code, size_t available, struct x86_shape *shape)
{
    return (available >= MAX_READ && decode_common(code, shape)) || measure_any(code, available, shape);
}
