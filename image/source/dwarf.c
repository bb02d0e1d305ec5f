/* Opens an image's DWARF. Distributions compress it, and libdw would unpack every section, with zlib. That is
 * most of the time of a short recording. So the sections that we read are unpacked here, with libdeflate if
 * it was there to build with, into an ELF file in memory that has nothing else. */
#include "base/cache.h"
#include "image/internal.h"

#include <elfutils/libdw.h>
#include <elfutils/version.h>
#include <inttypes.h>

#define COMPRESSION_ZSTD 2
#define GREATEST_RATIO 1032 /* of the format */
#define CACHED_BYTES_MIN ((size_t)256 << 10)
#define CACHED_BYTES_MAX ((size_t)64 << 20)

#ifdef HAVE_LIBDEFLATE
#include <libdeflate.h>

static bool inflate_all(struct cursor packed, void *bytes, size_t size)
{
    struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
    bool is_whole = state && libdeflate_zlib_decompress(state, packed.at, cursor_left(&packed), bytes, size,
                                                        NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(state);
    return is_whole;
}
#else
#include <zlib.h>

static bool inflate_all(struct cursor packed, void *bytes, size_t size)
{
    uLongf got = size;
    return uncompress(bytes, &got, packed.at, cursor_left(&packed)) == Z_OK && got == size;
}
#endif

struct piece {
    const char *name; /* after the dot, and after the z of the old format */
    struct cursor bytes;
    uint64_t size;
    bool is_packed;
    uint64_t flags;
};

typedef VEC(struct piece) piece_vec;

static const Elf64_Shdr *find_section(const struct binary *binary, const char *name)
{
    AUTO_FREE char *plain = text_format(".%s", name);
    AUTO_FREE char *old = text_format(".z%s", name);
    return binary_section(binary, plain) ? binary_section(binary, plain) : binary_section(binary, old);
}

static const struct binary *holder_of(const struct image *image)
{
    return find_section(&image->debug, "debug_info") ? &image->debug : &image->binary;
}

bool image_has_dwarf(const struct image *image, const char *section)
{
    return find_section(holder_of(image), "debug_info") && find_section(holder_of(image), section);
}

void debug_check(struct image *image)
{
    const Elf64_Shdr *section = find_section(holder_of(image), "debug_info");
    struct cursor header = binary_section_bytes(holder_of(image), section);
    if (!section || !(section->sh_flags & SHF_COMPRESSED) || cursor_u32(&header) != COMPRESSION_ZSTD ||
        _ELFUTILS_PREREQ(0, 189))
        return;
    image_add_caveat(
        image, "its debug sections are compressed with zstd, which this elfutils cannot read, so there are "
               "no source lines; use objcopy --decompress-debug-sections");
}

/* What is not packed with zlib is left to libdw. */
static struct piece piece_of(const struct binary *binary, const Elf64_Shdr *section, const char *name)
{
    struct piece piece = {.name = name, .bytes = binary_section_bytes(binary, section)};
    struct cursor rest = piece.bytes;
    Elf64_Chdr header = {0};
    if (section->sh_flags & SHF_COMPRESSED)
        cursor_read(&rest, &header, sizeof header);
    else if (binary_section_name(binary, section)[1] == 'z' && cursor_u32(&rest) == 0x42494c5a /* "ZLIB" */)
        header = (Elf64_Chdr){.ch_type = ELFCOMPRESS_ZLIB, .ch_size = __builtin_bswap64(cursor_u64(&rest))};
    piece.is_packed =
        header.ch_type == ELFCOMPRESS_ZLIB && header.ch_size / GREATEST_RATIO <= cursor_left(&rest);
    piece.size = piece.is_packed ? header.ch_size : cursor_left(&piece.bytes);
    piece.flags = piece.is_packed ? 0 : section->sh_flags & SHF_COMPRESSED;
    piece.bytes = piece.is_packed ? rest : piece.bytes;
    return piece;
}

/* Returns whether any is packed. */
static bool list_pieces(const struct binary *binary, piece_vec *pieces)
{
    static const char *const names[] = {
        "debug_info", "debug_abbrev", "debug_line",     "debug_line_str", "debug_str",   "debug_str_offsets",
        "debug_addr", "debug_ranges", "debug_rnglists", "debug_types",    "debug_frame", "gnu_debugaltlink"};
    bool has_packed = false;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const Elf64_Shdr *section = find_section(binary, names[i]);
        if (section) {
            VEC_PUSH(pieces, piece_of(binary, section, names[i]));
            has_packed |= pieces->items[pieces->count - 1].is_packed;
        }
    }
    return has_packed;
}

/* The pieces follow. Section 1 is the names. */
struct front_matter {
    Elf64_Ehdr header;
    Elf64_Shdr sections[16];
    char names[512];
};

static uint64_t aligned(uint64_t size)
{
    return (size + 7) & ~UINT64_C(7);
}

static void write_pieces(const struct binary *binary, const piece_vec *pieces, uint8_t *file)
{
    struct front_matter *front = (struct front_matter *)file;
    front->header = binary->header;
    front->header.e_phoff = front->header.e_phnum = 0;
    front->header.e_shoff = offsetof(struct front_matter, sections);
    front->header.e_shnum = (Elf64_Half)(pieces->count + 2);
    front->header.e_shstrndx = 1;
    front->sections[1] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                      .sh_offset = offsetof(struct front_matter, names),
                                      .sh_size = sizeof front->names};
    Elf64_Shdr next = {.sh_name = 1, .sh_type = SHT_PROGBITS, .sh_offset = sizeof *front, .sh_addralign = 1};
    for (size_t i = 0; i < pieces->count; i++) {
        const struct piece *piece = &pieces->items[i];
        if (!piece->is_packed && piece->size)
            memcpy(file + next.sh_offset, piece->bytes.at, piece->size);
        bool is_whole = !piece->is_packed || inflate_all(piece->bytes, file + next.sh_offset, piece->size);
        filemap_release(&binary->file, piece->bytes.at, cursor_left(&piece->bytes));
        next.sh_size = is_whole ? piece->size : 0;
        next.sh_flags = piece->flags;
        front->sections[i + 2] = next;
        next.sh_name += (Elf64_Word)sprintf(front->names + next.sh_name, ".%s", piece->name) + 1;
        next.sh_offset += aligned(piece->size);
    }
}

/* Only compressed debug files of their own: those come with the system, and stay the same for months. */
char *debug_cache_name(const struct image *image, const char *kind, uint64_t *stamp)
{
    const struct binary *debug = &image->debug;
    const Elf64_Shdr *section = binary_section(debug, ".debug_info");
    if (!section || !(section->sh_flags & SHF_COMPRESSED) || !debug->file.stamp ||
        debug->file.size < CACHED_BYTES_MIN || debug->file.size > CACHED_BYTES_MAX)
        return NULL;
    *stamp = hash_bytes(debug->file.stamp, &image->binary.file.stamp, sizeof *stamp);
    return text_format("%016" PRIx64 ".%s", hash_bytes(0, image_name(image), strlen(image_name(image))),
                       kind);
}

static struct cursor unpack(struct image *image)
{
    const struct binary *holder = holder_of(image);
    AUTO_VEC piece_vec pieces = {0};
    if (!list_pieces(holder, &pieces))
        return cursor_over(holder->file.bytes, holder->file.size);
    uint64_t size = sizeof(struct front_matter), stamp = 0;
    AUTO_FREE char *name = debug_cache_name(image, "dwarf", &stamp);
    struct cursor cached = name ? cache_read(name, stamp, &image->unpacked) : cursor_over(NULL, 0);
    if (!cached.failed)
        return cached;
    VEC_EACH (piece, &pieces)
        size += aligned(piece->size);
    AUTO_ERROR struct error *error = filemap_blank(size, &image->unpacked);
    if (!error)
        write_pieces(holder, &pieces, image->unpacked.bytes);
    if (!error && name)
        cache_write(name, stamp, image->unpacked.bytes, size);
    return cursor_over(image->unpacked.bytes, image->unpacked.size);
}

struct Dwarf *image_dwarf(struct image *image)
{
    if (image->has_tried_dwarf || !image_has_dwarf(image, "debug_info"))
        return image->dwarf;
    image->has_tried_dwarf = true;
    struct cursor file = unpack(image);
    image->debug_elf = file.failed ? NULL : elf_memory((char *)file.at, cursor_left(&file));
    return image->dwarf = image->debug_elf ? dwarf_begin_elf(image->debug_elf, DWARF_C_READ, NULL) : NULL;
}

void debug_close(struct image *image)
{
    dwarf_end(image->dwarf);
    elf_end(image->debug_elf);
    filemap_close(&image->unpacked);
}
