#include "patcher/x86_64/decoder.h"

#include <capstone/capstone.h>
#include <stdlib.h>
#include <string.h>

/* A plan reads a function's first instructions several times. */
#define RECENT_INSTRUCTIONS 64

struct decoder {
    const struct image *image;
    csh capstone;
    cs_insn *scratch;
    struct instruction recent[RECENT_INSTRUCTIONS];
    register_set registers[X86_REG_ENDING];
};

static void learn_registers(struct decoder *decoder)
{
    static const x86_reg first_eight[8][5] = {
        {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
        {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
        {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
        {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH},
        {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL, X86_REG_SPL},
        {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL, X86_REG_BPL},
        {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL, X86_REG_SIL},
        {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL, X86_REG_DIL},
    };
    static const x86_reg eighth[] = {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B};
    for (unsigned number = 0; number < 8; number++) {
        for (size_t i = 0; i < COUNT_OF(first_eight[0]); i++)
            decoder->registers[first_eight[number][i]] = (register_set)(1U << number);
        for (size_t i = 0; i < COUNT_OF(eighth); i++)
            decoder->registers[eighth[i] + number] = (register_set)(1U << (8 + number));
    }
}

struct error *decoder_create(const struct image *image, struct decoder **decoder)
{
    csh capstone = 0;
    cs_err status = cs_open(CS_ARCH_X86, CS_MODE_64, &capstone);
    if (status != CS_ERR_OK)
        return error_new("Capstone cannot decode x86-64: %s", cs_strerror(status));
    cs_option(capstone, CS_OPT_DETAIL, CS_OPT_ON);
    *decoder = NEW(struct decoder);
    (*decoder)->image = image;
    (*decoder)->capstone = capstone;
    (*decoder)->scratch = cs_malloc(capstone);
    learn_registers(*decoder);
    return NULL;
}

void decoder_free(struct decoder *decoder)
{
    if (!decoder)
        return;
    cs_free(decoder->scratch, 1);
    cs_close(&decoder->capstone);
    free(decoder);
}

static elf_addr target_from_shape(const struct instruction *instruction)
{
    const struct x86_shape *shape = &instruction->shape;
    if (!shape->rip_disp_at && !shape->offset_size)
        return instruction_end(instruction);
    return ELF_ADDR(x86_target(instruction->bytes, shape, instruction->address.value));
}

static void read_target(const cs_x86 *detail, struct instruction *instruction)
{
    for (const cs_x86_op *operand = detail->operands; operand != detail->operands + detail->op_count;
         operand++)
        if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP)
            instruction->target = elf_plus(instruction_end(instruction), (uint64_t)operand->mem.disp);
        else if (operand->type == X86_OP_IMM && instruction->shape.offset_size)
            instruction->target = ELF_ADDR((uint64_t)operand->imm);
}

/* By the instruction's id: Capstone 4's table of flag effects has too many holes to say what is dead. */
static bool replaces_flags(unsigned id)
{
    switch (id) {
    case X86_INS_CMP:
    case X86_INS_TEST:
    case X86_INS_ADD:
    case X86_INS_SUB:
    case X86_INS_AND:
    case X86_INS_OR:
    case X86_INS_XOR:
    case X86_INS_NEG:
    case X86_INS_IMUL:
    case X86_INS_CMPXCHG:
    case X86_INS_XADD:
    case X86_INS_UCOMISS:
    case X86_INS_UCOMISD:
    case X86_INS_COMISS:
    case X86_INS_COMISD:
    case X86_INS_POPFQ:
        return true;
    default:
        return false;
    }
}

/* Capstone 4 does not list the flags among what these read. */
static bool reads_flags_unlisted(unsigned id)
{
    switch (id) {
    case X86_INS_PUSHFQ:
    case X86_INS_LAHF:
    case X86_INS_ADC:
    case X86_INS_ADCX:
    case X86_INS_ADOX:
    case X86_INS_SBB:
    case X86_INS_RCL:
    case X86_INS_RCR:
    case X86_INS_CMC:
    case X86_INS_FCMOVB:
    case X86_INS_FCMOVNB:
    case X86_INS_FCMOVE:
    case X86_INS_FCMOVNE:
    case X86_INS_FCMOVBE:
    case X86_INS_FCMOVNBE:
    case X86_INS_FCMOVU:
    case X86_INS_FCMOVNU:
        return true;
    default:
        return false;
    }
}

static bool changes_registers_only(const cs_insn *decoded)
{
    switch (decoded->id) {
    case X86_INS_CMP:
    case X86_INS_TEST:
    case X86_INS_NOP:
        return true;
    case X86_INS_MOV:
    case X86_INS_MOVZX:
    case X86_INS_MOVSX:
    case X86_INS_MOVSXD:
    case X86_INS_LEA:
    case X86_INS_XOR:
        return decoded->detail->x86.operands[0].type == X86_OP_REG;
    default:
        return false;
    }
}

static void read_memory_use(const struct decoder *decoder, struct instruction *instruction)
{
    const cs_x86 *detail = &decoder->scratch->detail->x86;
    if (decoder->scratch->id == X86_INS_LEA || decoder->scratch->id == X86_INS_NOP)
        return;
    for (const cs_x86_op *operand = detail->operands; operand != detail->operands + detail->op_count;
         operand++) {
        instruction->reads_memory |= operand->type == X86_OP_MEM;
        /* A later push would overwrite the red zone. */
        if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RSP && operand->mem.disp < 0)
            instruction->registers_only = false;
    }
}

static void read_registers(const struct decoder *decoder, struct instruction *instruction)
{
    cs_regs read, written;
    uint8_t read_count = 0, written_count = 0;
    if (cs_regs_access(decoder->capstone, decoder->scratch, read, &read_count, written, &written_count))
        return;
    for (size_t i = 0; i < read_count; i++) {
        instruction->reads |= decoder->registers[read[i]];
        if (read[i] == X86_REG_EFLAGS)
            instruction->flags = FLAGS_READ;
    }
    for (size_t i = 0; i < written_count; i++)
        instruction->writes |= decoder->registers[written[i]];
    instruction->registers_only =
        instruction->shape.kind == X86_BRANCH || changes_registers_only(decoder->scratch);
}

/* The forms that prologues are made of, and that the general rules above get wrong or leave out. */
static void read_idioms(const struct decoder *decoder, struct instruction *instruction)
{
    const cs_x86_op *operands = decoder->scratch->detail->x86.operands;
    unsigned id = decoder->scratch->id;
    if (id == X86_INS_INC || id == X86_INS_DEC)
        instruction->flags = FLAGS_REPLACED_BUT_CARRY;
    if (reads_flags_unlisted(id))
        instruction->flags = FLAGS_READ;
    if (!decoder->scratch->detail->x86.op_count || operands[0].type != X86_OP_REG)
        return;
    register_set first = decoder->registers[operands[0].reg];
    if (id == X86_INS_PUSH && first && operands[0].size == 8) {
        instruction->pushes = (int8_t)__builtin_ctz(first);
        instruction->stack_growth = 8;
    } else if (id == X86_INS_SUB && operands[0].reg == X86_REG_RSP && operands[1].type == X86_OP_IMM &&
               operands[1].imm > 0) {
        instruction->stack_growth = (uint32_t)operands[1].imm;
    } else if (id == X86_INS_XOR && operands[1].type == X86_OP_REG && operands[0].reg == operands[1].reg) {
        instruction->reads = 0;
    } else if (id == X86_INS_CMP || id == X86_INS_TEST) {
        instruction->writes = 0;
    }
    if (operands[0].size < 4) /* the rest of the register stays */
        instruction->reads |= first;
    if (instruction->stack_growth) {
        instruction->registers_only = true;
        instruction->writes = 0;
    }
}

bool decoder_measure(const struct decoder *decoder, elf_addr address, struct instruction *instruction)
{
    size_t available = 0;
    const uint8_t *code = image_bytes(decoder->image, address, &available);
    *instruction = (struct instruction){.address = address, .bytes = code, .pushes = -1};
    if (!code || !x86_measure(code, available, &instruction->shape))
        return false;
    instruction->target = target_from_shape(instruction);
    return true;
}

bool decoder_read(struct decoder *decoder, elf_addr address, struct instruction *instruction)
{
    struct instruction *recent = &decoder->recent[address.value % RECENT_INSTRUCTIONS];
    if (recent->bytes && recent->address.value == address.value) {
        *instruction = *recent;
        return true;
    }
    if (!decoder_measure(decoder, address, instruction))
        return false;
    const uint8_t *code = instruction->bytes;
    size_t length = instruction->shape.length;
    uint64_t at = address.value;
    if (cs_disasm_iter(decoder->capstone, &code, &length, &at, decoder->scratch) && length == 0) {
        read_target(&decoder->scratch->detail->x86, instruction);
        instruction->flags = replaces_flags(decoder->scratch->id) ? FLAGS_REPLACED : FLAGS_UNUSED;
        read_registers(decoder, instruction);
        read_memory_use(decoder, instruction);
        read_idioms(decoder, instruction);
    }
    if (instruction->shape.kind == X86_BRANCH)
        instruction->flags = FLAGS_READ;
    *recent = *instruction;
    return true;
}

bool instruction_falls_through(const struct instruction *instruction)
{
    switch (instruction->shape.kind) {
    case X86_JUMP:
    case X86_JUMP_INDIRECT:
    case X86_CALL:
    case X86_CALL_INDIRECT:
    case X86_RETURN:
    case X86_TRAP:
        return false;
    default:
        return true;
    }
}
