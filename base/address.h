/* Three kinds of address that the compiler keeps apart. */
#pragma once

#include <stdint.h>

/* Where something is in a running process. */
typedef struct {
    uint64_t value;
} run_addr;

/* Where the ELF file says it is, before the module's load bias is added. */
typedef struct {
    uint64_t value;
} elf_addr;

/* Where its bytes are in the file. */
typedef struct {
    uint64_t value;
} file_offset;

#define RUN_ADDR(number) ((run_addr){number})
#define ELF_ADDR(number) ((elf_addr){number})
#define FILE_OFFSET(number) ((file_offset){number})

#define PAGE_BYTES UINT64_C(4096)

static inline uint64_t page_floor(uint64_t value)
{
    return value & ~(PAGE_BYTES - 1);
}

static inline uint64_t page_ceil(uint64_t value)
{
    return page_floor(value + PAGE_BYTES - 1);
}

static inline run_addr run_plus(run_addr address, uint64_t bytes)
{
    return RUN_ADDR(address.value + bytes);
}

static inline elf_addr elf_plus(elf_addr address, uint64_t bytes)
{
    return ELF_ADDR(address.value + bytes);
}

static inline run_addr elf_to_run(elf_addr address, uint64_t bias)
{
    return RUN_ADDR(address.value + bias);
}

static inline elf_addr run_to_elf(run_addr address, uint64_t bias)
{
    return ELF_ADDR(address.value - bias);
}
