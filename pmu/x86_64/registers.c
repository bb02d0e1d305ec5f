#include "pmu/registers.h"

#include "base/alloc.h"

#include <asm/perf_regs.h>
#include <linux/bpf_perf_event.h>
#include <stddef.h>

/* In the order in which the kernel writes them. */
static const struct {
    uint8_t perf, dwarf;
} numbers[] = {
    {PERF_REG_X86_AX, 0},   {PERF_REG_X86_BX, 3},   {PERF_REG_X86_CX, 2},   {PERF_REG_X86_DX, 1},
    {PERF_REG_X86_SI, 4},   {PERF_REG_X86_DI, 5},   {PERF_REG_X86_BP, 6},   {PERF_REG_X86_SP, 7},
    {PERF_REG_X86_IP, 16},  {PERF_REG_X86_R8, 8},   {PERF_REG_X86_R9, 9},   {PERF_REG_X86_R10, 10},
    {PERF_REG_X86_R11, 11}, {PERF_REG_X86_R12, 12}, {PERF_REG_X86_R13, 13}, {PERF_REG_X86_R14, 14},
    {PERF_REG_X86_R15, 15},
};

uint64_t registers_perf_mask(void)
{
    uint64_t mask = 0;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        mask |= UINT64_C(1) << numbers[i].perf;
    return mask;
}

struct registers registers_from_perf(struct cursor *sample)
{
    struct registers registers = {0};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        registers_set(&registers, numbers[i].dwarf, cursor_u64(sample));
    return registers;
}

struct registers registers_from_ptrace(const struct user_regs_struct *from)
{
    return (struct registers){.known = (1U << DWARF_REGISTERS) - 1,
                              .values = {from->rax, from->rdx, from->rcx, from->rbx, from->rsi, from->rdi,
                                         from->rbp, from->rsp, from->r8, from->r9, from->r10, from->r11,
                                         from->r12, from->r13, from->r14, from->r15, from->rip}};
}

size_t registers_bpf_ip_offset(void)
{
    return offsetof(struct bpf_perf_event_data, regs.rip);
}
