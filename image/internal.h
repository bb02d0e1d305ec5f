/* What the files of this room share; the other headers in this folder are its interface. An image is built in
 * steps, each of which reads what the earlier ones left: symbols, frames and relocations say what the file
 * claims; parts divide its code by those claims; the scan settles the doubtful ones; and functions are the
 * parts that control enters from outside. Every plain number that is an address here is an ELF address. */
#pragma once

#include "base/map.h"
#include "image/binary.h"
#include "image/image.h"
#include "image/usdt.h"

#define NO_INDEX UINT32_MAX

enum symbol_kind {
    SYMBOL_FUNCTION,
    SYMBOL_IFUNC,
    SYMBOL_LABEL, /* has no type: code, data or a mere marker */
    SYMBOL_DATA,
};

enum symbol_version {
    VERSION_NONE,
    VERSION_OLD, /* kept for programs that were linked long ago */
    VERSION_CURRENT,
};

/* A name for an address in the code. */
struct symbol {
    uint64_t address;
    const char *name;
    uint32_t size;
    uint32_t unit;      /* tells apart the source files of local symbols; 0 for a global one */
    uint32_t same_hash; /* the next symbol in its chain of `symbols_by_name` */
    uint8_t kind;       /* enum symbol_kind */
    uint8_t version;    /* enum symbol_version */
    bool is_exported;
    bool is_go;        /* Go's function table lists it */
    bool is_secondary; /* only that table does, which shortens names */
};

enum frame_start {
    FRAME_CALLED,    /* as right after a call: the return address on top of the stack, nothing saved */
    FRAME_MIDWAY,    /* some function has already built its frame */
    FRAME_OUTERMOST, /* has no caller: _start, or a new thread */
    FRAME_SIGNAL,
};

/* An FDE. */
struct frame {
    struct span span;
    uint64_t lsda;     /* its table of landing pads, or 0 */
    uint64_t previous; /* where the FDE before it in the file starts, or 0 */
    enum frame_start start;
};

/* A word that the loader fills in. */
struct relocation {
    uint64_t where;
    uint64_t value; /* 0 unless it is an address in this file */
    bool is_resolver;
    uint32_t symbol; /* of a word of the GOT: its index in the dynamic symbols. Otherwise 0 */
};

enum part_kind {
    PART_FUNCTION,
    PART_COLD,
    PART_PLT,
    PART_OTHER, /* code that is not known to belong to any function */
    PART_DATA,
};

/* What only the scan can tell about a part. */
enum part_doubt {
    DOUBT_NONE,
    DOUBT_MAY_BE_COLD, /* an FDE without a name that starts like a function */
    DOUBT_COLD_UNLESS_CALLED,
    DOUBT_MAY_BE_DATA,      /* only a symbol speaks for it, and that is not enough */
    DOUBT_MAY_BE_MISPLACED, /* the same, and the code before it has an instruction across its start */
};

/* A stretch of the code with one owner. Parts are sorted and disjoint, and never empty. */
struct part {
    struct span span;
    const struct symbol *symbol; /* the best of those at its start, or NULL */
    const struct frame *frame;   /* the one that starts with it, or NULL */
    const char *why_untouchable;
    uint32_t parent;   /* of a cold part: a part's index, or NO_INDEX */
    uint32_t function; /* the index of the function that owns it, or NO_INDEX */
    enum part_kind kind;
    enum part_doubt doubt;
};

/* That the IFUNC `symbol` may pick the function at `address`. */
struct ifunc_choice {
    uint64_t address;
    const struct symbol *symbol;
    bool is_passed_over; /* this processor is known to get another */
};

struct image {
    char *path;
    char *caveat;
    struct binary binary;
    struct binary debug; /* the separate debug file, or all zeroes */
    struct Elf *elf, *debug_elf;
    struct filemap unpacked; /* its DWARF, if that was compressed */
    struct Dwarf *dwarf;
    bool has_tried_dwarf;

    struct span code;    /* around all executable segments */
    span_vec areas;      /* where in them instructions may be, ascending */
    VEC(char *) texts;   /* copies of string tables, which a rewrite of the file cannot change */
    char *dynamic_names; /* or NULL, if few were needed */
    size_t dynamic_names_size;
    VEC(struct symbol) symbols; /* by address, and there the best name first */
    struct map symbols_by_name; /* hash -> the index of a chain's first symbol, plus one */
    VEC(const char *) imports;
    VEC(struct frame) frames; /* by address */
    VEC(struct relocation) relocations;
    bool relocations_are_sorted;
    VEC(struct part) parts;
    VEC(struct image_function) functions;
    VEC(struct ifunc_choice) choices; /* by address, and there the best name first */

    struct scan *scan; /* from when it is first needed until `flow` is made of it */
    struct flow *flow;
    struct spellings *spellings; /* for each function, from when a pattern first asks */
    usdt_vec usdts;
    bool has_read_usdts;
};

/* image.c: adds to what image_caveat() says. */
void image_add_caveat(struct image *image, const char *text);

/* lookup.c */
/* With its last slash; "" if the path has none. The caller frees it. */
char *image_folder(const struct image *image);
const struct span *image_area_at(const struct image *image, uint64_t address);
/* The bytes of a span that lies within one segment. */
const uint8_t *image_code(const struct image *image, struct span span);

/* elf/debug_file.c: these two leave their result empty if there is none. */
void debug_file_find(struct image *image, const char *root);
void debug_file_unpack_mini(const struct binary *binary, struct binary *mini);
/* Maps a file that is to say more about the image. As root, it gives EPERM for one that is neither root's nor
 * the image's author's. `root` is trust_open()'s. */
struct error *debug_file_map(const struct image *image, const char *root, const char *path,
                             struct filemap *file) MUST_CHECK;

/* source/dwarf.c */
void debug_check(struct image *image);
/* What the cache calls this kind of thing about the image's DWARF. NULL if that is not worth keeping. */
char *debug_cache_name(const struct image *image, const char *kind, uint64_t *stamp);
void debug_close(struct image *image);

/* elf/symbols.c */
#define VERSION_IS_HIDDEN 0x8000

struct symbol_table {
    struct cursor symbols, strings;
    struct cursor versions;
    bool is_dynamic;
};

struct symbol_table symbols_dynamic_table(const struct binary *binary);
void symbols_read(struct image *image);
/* Sorts, merges and indexes them, once all are there. */
void symbols_finish(struct image *image);
/* The symbols at exactly this address, the best first. */
const struct symbol *symbols_at(const struct image *image, uint64_t address, size_t *count);
/* Each symbol called by the first `length` bytes of `name` in turn, starting with `previous` NULL. */
const struct symbol *symbols_named(const struct image *image, const char *name, size_t length,
                                   const struct symbol *previous);

/* names/aliases.c: negative if a programmer would sooner call `a` than `b`. */
int symbol_compare_names(const struct symbol *a, const struct symbol *b);

/* elf/frames.c */
void frames_read(struct image *image);
/* Calls `visit` for each landing pad of the frame. */
void frame_each_landing_pad(const struct image *image, const struct frame *frame,
                            void (*visit)(void *context, uint64_t address), void *context);

/* elf/relocations.c */
void relocations_read(struct image *image);
/* NULL if the loader does not write there. */
const struct relocation *relocation_at(struct image *image, uint64_t address);
/* The name of its `symbol`, or NULL. */
const char *relocation_symbol(const struct image *image, const struct relocation *relocation);
/* The pointer at `address` once the file is loaded at its ELF addresses, or 0. */
uint64_t image_pointer_at(struct image *image, uint64_t address);

/* x86_64/transfers.c: what a word of the GOT or an entry of a PLT leads to. NULL for any other address. */
const char *symbol_of_slot(struct image *image, uint64_t slot);
const struct image_function *function_of_slot(struct image *image, uint64_t slot);
const char *symbol_of_plt(struct image *image, uint64_t address);

/* x86_64/usdt_operand.c: reads SIZE@OPERAND. */
struct operand usdt_operand_parse(const struct image *image, const char *text);

/* elf/golang.c */
void golang_read(struct image *image);

/* parts.c */
void parts_build(struct image *image);
struct part *part_at(const struct image *image, uint64_t address);
struct part *part_starting_at(const struct image *image, uint64_t address);

static inline bool part_is_go(const struct part *part)
{
    return part->symbol && part->symbol->is_go;
}

/* cold.c */
void cold_find_by_name(struct image *image);
void cold_find_by_flow(struct image *image, const struct scan *scan);

/* untouchable.c */
void untouchable_find(struct image *image);
void untouchable_find_by_flow(struct image *image, const struct scan *scan);

/* ifunc.c */
void ifuncs_find(struct image *image);
const struct ifunc_choice *ifunc_choices_at(const struct image *image, uint64_t address, size_t *count);

/* flow/flow.c */
void flow_free(struct flow *flow);
