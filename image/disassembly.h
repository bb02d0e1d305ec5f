/* Instructions as text. */
#pragma once

#include "base/address.h"
#include "base/error.h"

#include <stdbool.h>

enum assembly_syntax {
    SYNTAX_ATT,
    SYNTAX_INTEL,
};

enum instruction_flow {
    FLOW_ONWARD,
    FLOW_JUMP, /* conditional or not */
    FLOW_CALL,
    FLOW_SYSCALL,
};

/* What is known of an instruction without spelling it. */
struct instruction_outline {
    uint8_t size; /* 1 for a byte that begins no instruction */
    enum instruction_flow flow;
    bool has_target;
    bool is_direct; /* the target is where it jumps or calls, and not an operand's address */
    elf_addr target;
};

/* `available` is not 0. */
struct instruction_outline instruction_outline(const uint8_t *code, size_t available, elf_addr address);

struct disassembler;

struct error *disassembler_open(enum assembly_syntax syntax, struct disassembler **disassembler) MUST_CHECK;
void disassembler_close(struct disassembler *disassembler);
/* Spells the one instruction of `size` bytes, or else lists them. The caller frees the text. */
char *disassembler_spell(struct disassembler *disassembler, const uint8_t *code, size_t size,
                         elf_addr address, bool *is_decoded);
