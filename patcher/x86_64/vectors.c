/* Beyond the one-byte opcodes, these are lists of what is harmless, so that a new instruction is not. */
#include "patcher/x86_64/vectors.h"

#include "image/x86_64/length.h"

/* `opcode` points behind the 0f. */
static bool is_general_two_byte(const uint8_t *opcode)
{
    switch (opcode[0]) {
    case 0x05:          /* syscall */
    case 0x0b:          /* ud2 */
    case 0x0d:          /* prefetchw */
    case 0x18:          /* prefetch */
    case 0x1e ... 0x1f: /* endbr64, nop */
    case 0x31:          /* rdtsc */
    case 0x33:          /* rdpmc */
    case 0x40 ... 0x4f: /* cmov */
    case 0x80 ... 0xa5: /* jcc, setcc, cpuid, bt, shld */
    case 0xab ... 0xad: /* bts, shrd */
    case 0xaf ... 0xc1: /* imul, cmpxchg, movzx, popcnt, bsf, movsx, xadd */
    case 0xc3:          /* movnti */
    case 0xc8 ... 0xcf: /* bswap */
        return true;
    case 0x01: /* rdtscp */
        return opcode[1] == 0xf9;
    case 0x38: /* movbe, crc32, adcx */
        return opcode[1] == 0xf0 || opcode[1] == 0xf1 || opcode[1] == 0xf6;
    case 0xae: /* the fences */
        return opcode[1] >= 0xe8;
    case 0xc7: /* cmpxchg16b, rdrand, rdseed, rdpid */
        return (opcode[1] & 0x38) == 0x08 || opcode[1] >= 0xf0;
    default:
        return false;
    }
}

/* BMI1 and BMI2 are encoded as AVX is. */
static bool is_bit_manipulation(unsigned map, uint8_t opcode)
{
    return (map == 2 && opcode >= 0xf2 && opcode <= 0xf7) || (map == 3 && opcode == 0xf0);
}

static bool is_general(const uint8_t *opcode)
{
    switch (opcode[0]) {
    case 0x0f:
        return is_general_two_byte(opcode + 1);
    case 0xc4:
        return is_bit_manipulation(opcode[1] & 0x1fU, opcode[3]);
    case 0x8f: /* pop, or XOP */
        return (opcode[1] & 0x1f) < 8;
    case 0x62:          /* EVEX */
    case 0xc5:          /* VEX */
    case 0x9b:          /* fwait */
    case 0xd8 ... 0xdf: /* x87 */
        return false;
    default:
        return true;
    }
}

bool x86_may_use_vectors(const uint8_t *code, size_t size)
{
    struct x86_shape shape;
    for (size_t at = 0; at < size; at += shape.length)
        if (!x86_measure(code + at, size - at, &shape) || !is_general(code + at + shape.opcode_at))
            return true;
    return false;
}
