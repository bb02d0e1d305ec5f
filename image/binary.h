/* The container: an ELF file's headers, checked once against its size. The loader needs no section headers,
 * so a file whose sections are gone or damaged still opens. libelf refuses those. */
#pragma once

#include "base/cursor.h"
#include "base/filemap.h"
#include "image/span.h"

#include <elf.h>

struct binary {
    struct filemap file;
    Elf64_Ehdr header;
    VEC(Elf64_Phdr) segments;
    VEC(Elf64_Phdr) loads; /* ascending, disjoint, and cut to what the file holds */
    VEC(Elf64_Shdr) sections;
    struct cursor section_names;
    char *build_id;
    uint64_t seal; /* as it was when the file was parsed */
};

#define AUTO_BINARY CLEANUP(binary_close)

static inline struct span segment_span(const Elf64_Phdr *segment)
{
    return (struct span){segment->p_vaddr, segment->p_vaddr + segment->p_filesz};
}

/* Parses `binary->file`. */
struct error *binary_parse(struct binary *binary) MUST_CHECK;
/* For a file that is to be loaded, which a debug file is not. Forgets the sections that the file or its
 * segments contradict. Returns NULL, or what the user should know. */
const char *binary_check(struct binary *binary);
void binary_close(struct binary *binary);
/* A hash of the file's two ends, which have its headers and its build id. */
uint64_t binary_seal(const struct binary *binary);

const Elf64_Phdr *binary_segment(const struct binary *binary, uint32_t type);
const Elf64_Phdr *binary_load_at(const struct binary *binary, uint64_t address);
/* Only sections that have bytes in this file. */
const Elf64_Shdr *binary_section(const struct binary *binary, const char *name);
const char *binary_section_name(const struct binary *binary, const Elf64_Shdr *section);

/* Each of these gives a failed cursor if there are no such bytes. `binary_at` runs to the segment's end. */
struct cursor binary_section_bytes(const struct binary *binary, const Elf64_Shdr *section);
struct cursor binary_at(const struct binary *binary, uint64_t address);
struct cursor binary_range(const struct binary *binary, uint64_t address, uint64_t size);

/* The entries of the dynamic section, each an Elf64_Dyn, without the DT_NULL that ends them. */
struct cursor binary_dynamic_entries(const struct binary *binary);
/* The value of a tag of the dynamic section, or 0. */
uint64_t binary_dynamic(const struct binary *binary, int64_t tag);

struct note {
    uint32_t type;
    const char *owner;
    struct cursor bytes;
};

/* False at the end. */
bool notes_next(struct cursor *notes, uint64_t alignment, struct note *note);
/* The caller frees it. */
char *build_id_spell(struct cursor id);
/* The build id in hex, if these notes hold one. The caller frees it. */
char *notes_build_id(struct cursor notes, uint64_t alignment);
