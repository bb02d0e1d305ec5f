/* Lengths are our own, because Capstone lacks some instructions and mistakes the length of others. One that
 * it cannot spell then costs one line of the listing, and not all that follow. */
#include "image/disassembly.h"

#include "image/x86_64/length.h"

#include <capstone/capstone.h>
#include <stdlib.h>

struct disassembler {
    csh capstone;
    cs_insn *scratch;
};

static enum instruction_flow flow_of(enum x86_kind kind)
{
    switch (kind) {
    case X86_JUMP:
    case X86_BRANCH:
    case X86_SHORT_BRANCH:
    case X86_XBEGIN:
    case X86_JUMP_INDIRECT:
        return FLOW_JUMP;
    case X86_CALL:
    case X86_CALL_INDIRECT:
        return FLOW_CALL;
    case X86_SYSCALL:
        return FLOW_SYSCALL;
    default:
        return FLOW_ONWARD;
    }
}

struct instruction_outline instruction_outline(const uint8_t *code, size_t available, elf_addr address)
{
    struct x86_shape shape;
    if (!x86_measure(code, available, &shape))
        return (struct instruction_outline){.size = 1};
    bool has_target = shape.offset_size || shape.rip_disp_at;
    return (struct instruction_outline){.size = shape.length,
                                        .flow = flow_of(shape.kind),
                                        .has_target = has_target,
                                        .is_direct = shape.offset_size != 0,
                                        .target = {has_target ? x86_target(code, &shape, address.value) : 0}};
}

struct error *disassembler_open(enum assembly_syntax syntax, struct disassembler **disassembler)
{
    csh capstone = 0;
    cs_err status = cs_open(CS_ARCH_X86, CS_MODE_64, &capstone);
    if (status != CS_ERR_OK)
        return error_new("Capstone cannot decode x86-64: %s", cs_strerror(status));
    /* A Capstone that was built without one syntax keeps to the other. */
    cs_option(capstone, CS_OPT_SYNTAX, syntax == SYNTAX_INTEL ? CS_OPT_SYNTAX_INTEL : CS_OPT_SYNTAX_ATT);
    *disassembler = NEW(struct disassembler);
    **disassembler = (struct disassembler){capstone, cs_malloc(capstone)};
    return NULL;
}

void disassembler_close(struct disassembler *disassembler)
{
    if (!disassembler)
        return;
    cs_free(disassembler->scratch, 1);
    cs_close(&disassembler->capstone);
    free(disassembler);
}

static char *list_bytes(const uint8_t *code, size_t size)
{
    char *text = text_copy(".byte");
    for (size_t i = 0; i < size; i++) {
        AUTO_FREE char *before = text;
        text = text_format("%s%s0x%02x", before, i ? "," : " ", code[i]);
    }
    return text;
}

char *disassembler_spell(struct disassembler *disassembler, const uint8_t *code, size_t size,
                         elf_addr address, bool *is_decoded)
{
    const uint8_t *rest = code;
    size_t left = size;
    cs_insn *spelt = disassembler->scratch;
    *is_decoded = cs_disasm_iter(disassembler->capstone, &rest, &left, &address.value, spelt) && left == 0;
    if (!*is_decoded)
        return list_bytes(code, size);
    return text_format("%s%s%s", spelt->mnemonic, *spelt->op_str ? " " : "", spelt->op_str);
}
