/* What one ELF file says about its functions. An image knows nothing of any process, so one serves every
 * process that maps the file. */
#pragma once

#include "base/address.h"
#include "base/error.h"

#include <stdbool.h>

#define PLT_NAME "[plt]"

struct image;

/* A place that control enters from outside. Cold parts, PLTs and data are not functions. */
struct image_function {
    elf_addr address;
    uint32_t size;      /* of the part at `address`; never 0, and never reaches into the next function */
    const char *symbol; /* of its aliases, the one a programmer would call; NULL if it has no name */
    bool has_unwind;    /* an FDE starts here */
    bool is_go;         /* listed in Go's function table */
    bool is_resolver;   /* an IFUNC resolver, not the function that runs; `symbol` is not the IFUNC's */
    /* NULL, or why these bytes must be left alone: they may be data, or the program copies them. */
    const char *why_untouchable;
};

/* Reads the file behind `fd`, which stays the caller's. `path` is what the target calls it, and separate
 * debug files are looked for under `root` ("/proc/PID/root", or NULL) and then under "/". Never uses the
 * network. A 32-bit or foreign file, or one that is not ELF, gives ENOEXEC. */
struct error *image_open(int fd, const char *path, const char *root, struct image **image) MUST_CHECK;
/* The same from a copy of the bytes, for the vdso. */
struct error *image_open_memory(const void *bytes, size_t size, const char *path,
                                struct image **image) MUST_CHECK;
void image_close(struct image *image);
void image_cleanup(struct image **image);
#define AUTO_IMAGE CLEANUP(image_cleanup)

const char *image_path(const struct image *image);
const char *image_name(const struct image *image);     /* the base name */
const char *image_build_id(const struct image *image); /* in hex, or NULL */
/* NULL, or what the user should know: "its debug sections are compressed with zstd, which ...". */
const char *image_caveat(const struct image *image);

/* Whether another file has since been written over it, so that its bytes are no longer those of the image. */
bool image_is_overwritten(const struct image *image);

/* The load bias, given that the executable mapping at `start` begins at `offset` in the file. */
bool image_bias(const struct image *image, run_addr start, file_offset offset, uint64_t *bias);
bool image_file_offset(const struct image *image, elf_addr address, file_offset *offset);
/* Gives back the memory that reading a large file has taken. Its bytes can still be read. */
void image_release_pages(const struct image *image);
/* From the start of the first executable segment to the end of the last. */
void image_code_range(const struct image *image, elf_addr *start, elf_addr *end);
/* From the start of the first loaded segment to the end of the last, bss included. */
void image_load_range(const struct image *image, elf_addr *start, elf_addr *end);
/* The file's bytes at `address` and how many follow in that segment, or NULL. */
const uint8_t *image_bytes(const struct image *image, elf_addr address, size_t *available);

/* Sorted by address. */
const struct image_function *image_functions(const struct image *image, size_t *count);
/* The function whose code holds `address`, its cold parts included; or NULL. */
const struct image_function *image_function_at(struct image *image, elf_addr address);
/* The function that has this symbol or alias, exactly and without a version; or NULL. */
const struct image_function *image_function_named(const struct image *image, const char *symbol);
/* What to call code that belongs to no function: PLT_NAME, or "[unknown]". */
const char *image_gap_name(const struct image *image, elf_addr address);

/* What reports call the function: demangled, or "module+0xADDR". The function that an IFUNC picks goes by
 * the name that users call. The caller frees it. */
char *image_function_name(struct image *image, const struct image_function *function);
/* Every other name that a pattern may use for it, one at a time from 0 until NULL: `symbol`, its aliases,
 * and the IFUNCs that may pick it. */
const char *image_function_alias(struct image *image, const struct image_function *function, size_t index);

/* Until this is called, every function that an IFUNC may pick goes by the IFUNC's name. If tripline has
 * itself loaded this very library, it leaves that name to the one picked here. That is the target's too,
 * unless the two differ in GLIBC_TUNABLES. */
void image_resolve_ifuncs(struct image *image);

/* Whether the dynamic symbol table leaves `symbol` for another module to define. */
bool image_imports(const struct image *image, const char *symbol);

/* Whether it has DWARF with this section, such as "debug_frame". */
bool image_has_dwarf(const struct image *image, const char *section);
/* For the other readers of this room: libelf's handle on the file, and libdw's on its DWARF or NULL. */
struct Elf *image_elf(const struct image *image);
struct Dwarf *image_dwarf(struct image *image);
