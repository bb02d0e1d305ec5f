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

static void put_text(byte_vec *out, const char *text)
{
    bytes_put(out, text, strlen(text) + 1);
}

static void put_file(byte_vec *out, const struct excerpt_file *file)
{
    put_text(out, file->path);
    bytes_put_uleb(out, file->was_read + 2U * file->is_newer);
    if (!file->was_read)
        return;
    bytes_put(out, &file->checksum, sizeof file->checksum);
    bytes_put_uleb(out, file->lines.count);
    VEC_EACH (line, &file->lines) {
        bytes_put_uleb(out, line->number - (line == file->lines.items ? 0 : line[-1].number));
        bytes_put(out, &line->checksum, sizeof line->checksum);
    }
}

static void put_sources(byte_vec *out, const struct excerpt *excerpt)
{
    bytes_put_uleb(out, excerpt->files.count);
    VEC_EACH (file, &excerpt->files)
        put_file(out, file);
    bytes_put_uleb(out, excerpt->copies.count);
    VEC_EACH (copy, &excerpt->copies) {
        put_text(out, copy->name);
        bytes_put_uleb(out, copy->call.file);
        bytes_put_uleb(out, copy->call.line);
    }
}

static void put_parts(byte_vec *out, const struct excerpt *excerpt)
{
    bytes_put_uleb(out, excerpt->parts.count);
    VEC_EACH (part, &excerpt->parts) {
        bytes_put_uleb(out, part->start.value);
        bytes_put_uleb(out, part->is_cold);
        bytes_put_uleb(out, part->size);
        bytes_put(out, part->bytes, part->size);
    }
}

static void put_rows(byte_vec *out, const struct excerpt *excerpt)
{
    bytes_put_uleb(out, excerpt->rows.count);
    struct excerpt_row last = {0};
    VEC_EACH (row, &excerpt->rows) {
        bytes_put_uleb(out, row->address.value - last.address.value);
        bytes_put_uleb(out, row->place.file);
        bytes_put_sleb(out, (int64_t)row->place.line - last.place.line);
        bytes_put_uleb(out, row->copy);
        last = *row;
    }
}

static void put_labels(byte_vec *out, const struct excerpt *excerpt)
{
    bytes_put_uleb(out, excerpt->labels.count);
    VEC_EACH (label, &excerpt->labels) {
        bytes_put_uleb(out,
                       label->address.value - (label == excerpt->labels.items ? 0 : label[-1].address.value));
        bytes_put_uleb(out, label->kind);
        bytes_put_uleb(out, label->offset);
        put_text(out, label->symbol);
    }
}

byte_vec excerpt_pack(const struct excerpt *excerpt)
{
    AUTO_VEC byte_vec plain = {0};
    put_sources(&plain, excerpt);
    put_parts(&plain, excerpt);
    put_rows(&plain, excerpt);
    put_labels(&plain, excerpt);

    byte_vec packed = {0};
    if (plain.count > LARGEST_EXCERPT)
        return packed;
    uint32_t plain_size = (uint32_t)plain.count;
    uLongf size = compressBound(plain_size);
    bytes_put(&packed, &plain_size, sizeof plain_size);
    VEC_RESERVE(&packed, packed.count + size);
    int level = plain_size < LEAST_COMPRESSED ? Z_NO_COMPRESSION : Z_BEST_SPEED;
    if (compress2(packed.items + packed.count, &size, plain.items, plain_size, level) != Z_OK)
        abort(); /* out of memory */
    packed.count += size;
    return packed;
}
