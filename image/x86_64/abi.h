/* The numbers of the x86-64 ABI that the readers of unwind tables and relocations need. */
#pragma once

#include <elf.h>

#define DWARF_FRAME_POINTER 6
#define DWARF_STACK_POINTER 7
#define DWARF_RETURN_ADDRESS 16
#define DWARF_REGISTERS 17
#define RETURN_ADDRESS_BYTES 8

#define RELOCATION_RELATIVE R_X86_64_RELATIVE
#define RELOCATION_RESOLVED R_X86_64_IRELATIVE
#define RELOCATION_ABSOLUTE R_X86_64_64
#define RELOCATION_GOT R_X86_64_GLOB_DAT
#define RELOCATION_PLT R_X86_64_JUMP_SLOT
