/* A thread's user-mode registers, by their DWARF numbers. */
#pragma once

#include "base/cursor.h"
#include "image/x86_64/abi.h"

#include <sys/user.h>

struct registers {
    uint32_t known; /* a bit for each value */
    uint64_t values[DWARF_REGISTERS];
};

static inline bool registers_have(const struct registers *registers, uint64_t number)
{
    return number < DWARF_REGISTERS && (registers->known >> number & 1);
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= 1U << number;
}

/* For sample_regs_user, and what a sample then holds. */
uint64_t registers_perf_mask(void);
struct registers registers_from_perf(struct cursor *sample);
struct registers registers_from_ptrace(const struct user_regs_struct *from);
/* Where a BPF program finds a sample's instruction address. */
size_t registers_bpf_ip_offset(void);
