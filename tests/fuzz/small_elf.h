/* Wraps bytes in the least that makes them a program: the functions `f`, `f.cold` and `g` over the code, the
 * variables `counter` and `table`, a thread-local `own`, and notes. */
#pragma once

#include "base/cursor.h"
#include "image/image.h"
#include "tests/fuzz/fuzz.h"

#include <elf.h>

#define SMALL_BASE UINT64_C(0x400000)
#define SMALL_ROOM 4096

struct small_elf {
    Elf64_Ehdr header;
    Elf64_Phdr segments[2];
    Elf64_Shdr sections[5];
    Elf64_Sym symbols[7];
    char names[80];
    _Alignas(SMALL_ROOM) uint8_t code[SMALL_ROOM];
    uint8_t data[SMALL_ROOM], notes[SMALL_ROOM];
};

#define SMALL_CODE (SMALL_BASE + offsetof(struct small_elf, code))
#define SMALL_DATA (SMALL_BASE + offsetof(struct small_elf, data))

struct small_parts {
    bool is_movable;
    struct cursor f, cold, g, data, notes; /* each may be all zeroes */
};

/* Appends as much as fits. */
static inline uint64_t small_put(uint8_t *room, uint64_t *used, struct cursor bytes)
{
    uint64_t size = cursor_left(&bytes) < SMALL_ROOM - *used ? cursor_left(&bytes) : SMALL_ROOM - *used;
    if (size)
        memcpy(room + *used, bytes.at, size);
    *used += size;
    return size;
}

static inline uint32_t small_name(const struct small_elf *elf, const char *name)
{
    return (uint32_t)((const char *)memmem(elf->names, sizeof elf->names, name, strlen(name) + 1) -
                      elf->names);
}

static inline Elf64_Sym small_symbol(const struct small_elf *elf, const char *name, unsigned char type,
                                     uint64_t address, uint64_t size)
{
    return (Elf64_Sym){
        small_name(elf, name), (unsigned char)ELF64_ST_INFO(STB_GLOBAL, type), 0, 1, address, size};
}

/* Returns the size of the code. */
static inline uint64_t small_add_symbols(struct small_elf *elf, const struct small_parts *parts)
{
    const char *const names[] = {"f", "f.cold", "g"};
    const struct cursor code[] = {parts->f, parts->cold, parts->g};
    uint64_t used = 0;
    for (size_t i = 0; i < COUNT_OF(code); i++) {
        uint64_t size = small_put(elf->code, &used, code[i]);
        if (size)
            elf->symbols[1 + i] = small_symbol(elf, names[i], STT_FUNC, SMALL_CODE + used - size, size);
    }
    elf->symbols[4] = small_symbol(elf, "counter", STT_OBJECT, SMALL_DATA, 8);
    elf->symbols[5] = small_symbol(elf, "table", STT_OBJECT, SMALL_DATA + 8, 64);
    elf->symbols[6] = small_symbol(elf, "own", STT_TLS, 0, 8);
    return used;
}

static inline Elf64_Phdr small_segment(uint32_t flags, uint64_t address, uint64_t size)
{
    return (Elf64_Phdr){PT_LOAD, flags, address - SMALL_BASE, address, address, size, size, SMALL_ROOM};
}

static inline struct image *small_open(struct small_parts parts)
{
    struct small_elf elf = {
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   .e_type = parts.is_movable ? ET_DYN : ET_EXEC,
                   .e_machine = EM_X86_64,
                   .e_version = EV_CURRENT,
                   .e_phoff = offsetof(struct small_elf, segments),
                   .e_shoff = offsetof(struct small_elf, sections),
                   .e_phentsize = sizeof(Elf64_Phdr),
                   .e_phnum = COUNT_OF(elf.segments),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = COUNT_OF(elf.sections),
                   .e_shstrndx = 2},
        .names = "\0f\0f.cold\0g\0counter\0table\0own\0.text\0.note.stapsdt"};
    uint64_t code_size = small_add_symbols(&elf, &parts);
    small_put(elf.data, &(uint64_t){0}, parts.data);
    elf.segments[0] = small_segment(PF_R | PF_X, SMALL_CODE, code_size);
    elf.segments[1] = small_segment(PF_R | PF_W, SMALL_DATA, SMALL_ROOM);
    elf.sections[1] =
        (Elf64_Shdr){small_name(&elf, ".text"), SHT_PROGBITS,        SHF_ALLOC | SHF_EXECINSTR, SMALL_CODE,
                     SMALL_CODE - SMALL_BASE,   .sh_size = code_size};
    elf.sections[2] = (Elf64_Shdr){
        .sh_type = SHT_STRTAB, .sh_offset = offsetof(struct small_elf, names), .sh_size = sizeof elf.names};
    elf.sections[3] = (Elf64_Shdr){.sh_type = SHT_SYMTAB,
                                   .sh_offset = offsetof(struct small_elf, symbols),
                                   .sh_size = sizeof elf.symbols,
                                   .sh_link = 2};
    elf.sections[4] = (Elf64_Shdr){small_name(&elf, ".note.stapsdt"), SHT_NOTE,
                                   .sh_offset = offsetof(struct small_elf, notes),
                                   .sh_size = small_put(elf.notes, &(uint64_t){0}, parts.notes)};
    struct image *image = NULL;
    REQUIRE(!image_open_memory(&elf, sizeof elf, "small", &image));
    return image;
}
