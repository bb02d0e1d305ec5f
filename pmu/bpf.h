/* Small BPF programs, assembled by hand. Calls that give a descriptor give -1 and errno on failure. */
#pragma once

#include "base/vec.h"

#include <linux/bpf.h>
#include <stdint.h>

/* All zeroes is an empty program. */
typedef VEC(struct bpf_insn) bpf_code;

/* Forward jumps that wait for their target. All zeroes is a new one. */
struct bpf_label {
    size_t jumps[8];
    size_t count;
};

/* `operation` is BPF_MOV, BPF_ADD and so on, on 64 bits. */
void bpf_with_number(bpf_code *code, uint8_t operation, uint8_t to, int32_t number);
void bpf_with_register(bpf_code *code, uint8_t operation, uint8_t to, uint8_t from);
void bpf_set_wide(bpf_code *code, uint8_t to, uint64_t number);
/* The address of a byte in memory from bpf_memory_create(). */
void bpf_set_address(bpf_code *code, uint8_t to, int memory, size_t offset);
/* `size` is BPF_W or BPF_DW. The others work on 64 bits. */
void bpf_load(bpf_code *code, uint8_t size, uint8_t to, uint8_t base, int offset);
void bpf_store_zero(bpf_code *code, uint8_t base, int offset);
void bpf_add_atomically(bpf_code *code, uint8_t base, int offset, uint8_t from);
void bpf_call(bpf_code *code, enum bpf_func_id helper);
void bpf_return(bpf_code *code, int32_t result);

/* `condition` is BPF_JEQ, BPF_JGT and so on. */
void bpf_jump_if_zero(bpf_code *code, uint8_t condition, uint8_t left, struct bpf_label *label);
void bpf_jump_if(bpf_code *code, uint8_t condition, uint8_t left, uint8_t right, struct bpf_label *label);
void bpf_place(bpf_code *code, const struct bpf_label *label);

/* Zeroed memory that programs can address, and that mmap() shares with them. */
int bpf_memory_create(size_t size);
int bpf_program_load(enum bpf_prog_type type, const bpf_code *code);
/* Runs a raw tracepoint program at that tracepoint, in every process, until the result is closed. */
int bpf_program_hook(int program, const char *tracepoint);
