/* A packed excerpt is its plain size in four bytes, and then a zlib stream of five lists, each after its
 * length:
 *
 *     files   path, flags; if it was read: checksum, and a list of (line step, checksum)
 *     copies  name, file, line
 *     parts   start, is_cold, size, bytes
 *     rows    address step, file, signed line step, copy
 *     labels  address step, kind, offset, symbol
 *
 * Numbers are LEB128, checksums have four bytes, and texts end in NUL. It holds no id, so it can be copied to
 * another session as it is. */
#include "store/excerpts.h"

#include <zlib.h>

/* For less, making the Huffman tables takes as long as all else, and saves little. */
#define LEAST_COMPRESSED 1024

static void put_bytes(packed_excerpt *out, const void *bytes, size_t size)
{
    VEC_RESERVE(out, out->count + size);
    memcpy(out->items + out->count, bytes, size);
    out->count += size;
}

static void put_text(packed_excerpt *out, const char *text)
{
    put_bytes(out, text, strlen(text) + 1);
}

static void put_number(packed_excerpt *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        VEC_PUSH(out, (uint8_t)(number | 0x80));
    VEC_PUSH(out, (uint8_t)number);
}

static void put_signed(packed_excerpt *out, int64_t number)
{
    for (; number < -0x40 || number >= 0x40; number >>= 7)
        VEC_PUSH(out, (uint8_t)(number | 0x80));
    VEC_PUSH(out, (uint8_t)(number & 0x7f));
}

static void put_file(packed_excerpt *out, const struct excerpt_file *file)
{
    put_text(out, file->path);
    put_number(out, file->was_read + 2U * file->is_newer);
    if (!file->was_read)
        return;
    put_bytes(out, &file->checksum, sizeof file->checksum);
    put_number(out, file->lines.count);
    VEC_EACH (line, &file->lines) {
        put_number(out, line->number - (line == file->lines.items ? 0 : line[-1].number));
        put_bytes(out, &line->checksum, sizeof line->checksum);
    }
}

static void put_sources(packed_excerpt *out, const struct excerpt *excerpt)
{
    put_number(out, excerpt->files.count);
    VEC_EACH (file, &excerpt->files)
        put_file(out, file);
    put_number(out, excerpt->copies.count);
    VEC_EACH (copy, &excerpt->copies) {
        put_text(out, copy->name);
        put_number(out, copy->call.file);
        put_number(out, copy->call.line);
    }
}

static void put_parts(packed_excerpt *out, const struct excerpt *excerpt)
{
    put_number(out, excerpt->parts.count);
    VEC_EACH (part, &excerpt->parts) {
        put_number(out, part->start.value);
        put_number(out, part->is_cold);
        put_number(out, part->size);
        put_bytes(out, part->bytes, part->size);
    }
}

static void put_rows(packed_excerpt *out, const struct excerpt *excerpt)
{
    put_number(out, excerpt->rows.count);
    struct excerpt_row last = {0};
    VEC_EACH (row, &excerpt->rows) {
        put_number(out, row->address.value - last.address.value);
        put_number(out, row->place.file);
        put_signed(out, (int64_t)row->place.line - last.place.line);
        put_number(out, row->copy);
        last = *row;
    }
}

static void put_labels(packed_excerpt *out, const struct excerpt *excerpt)
{
    put_number(out, excerpt->labels.count);
    VEC_EACH (label, &excerpt->labels) {
        put_number(out,
                   label->address.value - (label == excerpt->labels.items ? 0 : label[-1].address.value));
        put_number(out, label->kind);
        put_number(out, label->offset);
        put_text(out, label->symbol);
    }
}

packed_excerpt excerpt_pack(const struct excerpt *excerpt)
{
    AUTO_VEC packed_excerpt plain = {0};
    put_sources(&plain, excerpt);
    put_parts(&plain, excerpt);
    put_rows(&plain, excerpt);
    put_labels(&plain, excerpt);

    packed_excerpt packed = {0};
    uint32_t plain_size = (uint32_t)plain.count;
    uLongf size = compressBound(plain_size);
    put_bytes(&packed, &plain_size, sizeof plain_size);
    VEC_RESERVE(&packed, packed.count + size);
    int level = plain_size < LEAST_COMPRESSED ? Z_NO_COMPRESSION : Z_BEST_SPEED;
    if (compress2(packed.items + packed.count, &size, plain.items, plain_size, level) != Z_OK)
        abort(); /* out of memory */
    packed.count += size;
    return packed;
}
