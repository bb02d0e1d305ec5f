/* Instructions of an image, as Capstone reads them. Where Capstone fails or gets the length wrong, as version
 * 4 does on much of AVX-512, the shape alone is known, which is enough to move the instruction. */
#pragma once

#include "image/image.h"
#include "image/x86_64/length.h"

enum flag_use {
    FLAGS_UNUSED,
    FLAGS_READ,
    FLAGS_REPLACED,
    FLAGS_REPLACED_BUT_CARRY, /* as by our own `inc` */
};

/* General registers, a bit each, by their number in the encoding. */
typedef uint16_t register_set;
#define REGISTER_RSP 4

struct instruction {
    elf_addr address;
    const uint8_t *bytes;
    struct x86_shape shape;
    elf_addr target; /* of a relative jump or call, or of a RIP-relative operand */
    enum flag_use flags;
    register_set reads, writes;
    bool registers_only; /* all that it changes is in `writes`, the flags and `stack_growth` */
    bool reads_memory;   /* or writes it, by an operand */
    int8_t pushes;       /* the register of a `push`, or -1 */
    uint32_t stack_growth;
};

struct decoder;

struct error *decoder_create(const struct image *image, struct decoder **decoder) MUST_CHECK;
void decoder_free(struct decoder *decoder);
/* Only its shape and its target, which is ten times as fast. */
bool decoder_measure(const struct decoder *decoder, elf_addr address, struct instruction *instruction);
bool decoder_read(struct decoder *decoder, elf_addr address, struct instruction *instruction);

static inline elf_addr instruction_end(const struct instruction *instruction)
{
    return elf_plus(instruction->address, instruction->shape.length);
}

static inline bool instruction_is_call(const struct instruction *instruction)
{
    return instruction->shape.kind == X86_CALL || instruction->shape.kind == X86_CALL_INDIRECT;
}

/* Of a conditional jump, short or long: the low four bits of its opcode. */
static inline uint8_t instruction_condition(const struct instruction *branch)
{
    const uint8_t *opcode = branch->bytes + branch->shape.opcode_at;
    return opcode[opcode[0] == 0x0f] & 0x0f;
}

/* An address-size prefix cuts a RIP-relative address to 32 bits. Such an instruction is never moved. */
static inline bool instruction_is_eip_relative(const struct instruction *instruction)
{
    return instruction->shape.rip_disp_at && memchr(instruction->bytes, 0x67, instruction->shape.opcode_at);
}

/* Whether control can go on to the next instruction without leaving first. */
bool instruction_falls_through(const struct instruction *instruction);
