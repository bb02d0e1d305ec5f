#include "pmu/bpf.h"

#include <assert.h>
#include <sys/syscall.h>
#include <unistd.h>

#define OBJECT_NAME "tripline"

static void emit(bpf_code *code, unsigned opcode, uint8_t to, uint8_t from, int offset, int32_t number)
{
    VEC_PUSH(code, (struct bpf_insn){.code = (uint8_t)opcode,
                                     .dst_reg = to & 15U,
                                     .src_reg = from & 15U,
                                     .off = (int16_t)offset,
                                     .imm = number});
}

void bpf_with_number(bpf_code *code, uint8_t operation, uint8_t to, int32_t number)
{
    emit(code, BPF_ALU64 | BPF_K | operation, to, 0, 0, number);
}

void bpf_with_register(bpf_code *code, uint8_t operation, uint8_t to, uint8_t from)
{
    emit(code, BPF_ALU64 | BPF_X | operation, to, from, 0, 0);
}

static void emit_wide(bpf_code *code, uint8_t to, uint8_t meaning, uint32_t low, uint32_t high)
{
    emit(code, BPF_LD | BPF_DW, to, meaning, 0, (int32_t)low);
    emit(code, 0, 0, 0, 0, (int32_t)high);
}

void bpf_set_wide(bpf_code *code, uint8_t to, uint64_t number)
{
    emit_wide(code, to, 0, (uint32_t)number, (uint32_t)(number >> 32));
}

void bpf_set_address(bpf_code *code, uint8_t to, int memory, size_t offset)
{
    emit_wide(code, to, BPF_PSEUDO_MAP_VALUE, (uint32_t)memory, (uint32_t)offset);
}

void bpf_load(bpf_code *code, uint8_t size, uint8_t to, uint8_t base, int offset)
{
    emit(code, BPF_LDX | BPF_MEM | size, to, base, offset, 0);
}

void bpf_store_zero(bpf_code *code, uint8_t base, int offset)
{
    emit(code, BPF_ST | BPF_MEM | BPF_DW, base, 0, offset, 0);
}

void bpf_add_atomically(bpf_code *code, uint8_t base, int offset, uint8_t from)
{
    emit(code, BPF_STX | BPF_XADD | BPF_DW, base, from, offset, 0);
}

void bpf_call(bpf_code *code, enum bpf_func_id helper)
{
    emit(code, BPF_JMP | BPF_CALL, 0, 0, 0, (int32_t)helper);
}

void bpf_return(bpf_code *code, int32_t result)
{
    bpf_with_number(code, BPF_MOV, BPF_REG_0, result);
    emit(code, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

static void emit_jump(bpf_code *code, unsigned opcode, uint8_t left, uint8_t right, struct bpf_label *label)
{
    assert(label->count < COUNT_OF(label->jumps));
    label->jumps[label->count++] = code->count;
    emit(code, BPF_JMP | opcode, left, right, 0, 0);
}

void bpf_jump_if_zero(bpf_code *code, uint8_t condition, uint8_t left, struct bpf_label *label)
{
    emit_jump(code, BPF_K | condition, left, 0, label);
}

void bpf_jump_if(bpf_code *code, uint8_t condition, uint8_t left, uint8_t right, struct bpf_label *label)
{
    emit_jump(code, BPF_X | condition, left, right, label);
}

void bpf_place(bpf_code *code, const struct bpf_label *label)
{
    for (size_t i = 0; i < label->count; i++)
        code->items[label->jumps[i]].off = (int16_t)(code->count - label->jumps[i] - 1);
}

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
    return (int)syscall(SYS_bpf, command, attr, sizeof *attr);
}

int bpf_memory_create(size_t size)
{
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.map_type = BPF_MAP_TYPE_ARRAY;
    attr.key_size = sizeof(uint32_t);
    attr.value_size = (uint32_t)size;
    attr.max_entries = 1;
    attr.map_flags = BPF_F_MMAPABLE;
    memcpy(attr.map_name, OBJECT_NAME, sizeof OBJECT_NAME);
    return bpf(BPF_MAP_CREATE, &attr);
}

int bpf_program_load(enum bpf_prog_type type, const bpf_code *code)
{
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.prog_type = type;
    attr.insns = (uintptr_t)code->items;
    attr.insn_cnt = (uint32_t)code->count;
    attr.license = (uintptr_t) "MIT";
    memcpy(attr.prog_name, OBJECT_NAME, sizeof OBJECT_NAME);
    return bpf(BPF_PROG_LOAD, &attr);
}

int bpf_program_hook(int program, const char *tracepoint)
{
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.raw_tracepoint.name = (uintptr_t)tracepoint;
    attr.raw_tracepoint.prog_fd = (uint32_t)program;
    return bpf(BPF_RAW_TRACEPOINT_OPEN, &attr);
}
