/* Reads what excerpt_pack.c describes. The file may be anyone's, so every number is checked. */
#include "store/excerpts.h"

#include "base/cursor.h"
#include "base/embed.h"
#include "store/database.h"

#include <zlib.h>

EMBED(excerpts_sql, "store/excerpts.sql");

static uint32_t take_at_most(struct cursor *in, uint64_t most)
{
    uint64_t number = cursor_uleb(in);
    if (number > most || number > UINT32_MAX)
        cursor_fail(in);
    return in->failed ? 0 : (uint32_t)number;
}

static void take_file(struct cursor *in, struct excerpt *excerpt)
{
    struct excerpt_file file = {.path = text_copy(cursor_string(in))};
    uint64_t flags = cursor_uleb(in);
    file.was_read = flags & 1;
    file.is_newer = flags & 2;
    file.checksum = file.was_read ? cursor_u32(in) : 0;
    uint32_t number = 0;
    for (uint64_t left = file.was_read ? cursor_uleb(in) : 0; left && !in->failed; left--) {
        number += take_at_most(in, UINT32_MAX - number);
        VEC_PUSH(&file.lines, (struct excerpt_line){number, cursor_u32(in)});
    }
    VEC_PUSH(&excerpt->files, file);
}

static void take_copy(struct cursor *in, struct excerpt *excerpt)
{
    struct excerpt_copy copy = {.name = text_copy(cursor_string(in))};
    copy.call.file = take_at_most(in, excerpt->files.count);
    copy.call.line = take_at_most(in, UINT32_MAX);
    VEC_PUSH(&excerpt->copies, copy);
}

static void take_part(struct cursor *in, struct excerpt *excerpt)
{
    struct excerpt_part part = {.start = ELF_ADDR(cursor_uleb(in))};
    part.is_cold = take_at_most(in, 1);
    part.size = take_at_most(in, UINT64_MAX - part.start.value);
    const struct excerpt_part *last =
        excerpt->parts.count ? &excerpt->parts.items[excerpt->parts.count - 1] : NULL;
    if (last && part.start.value < last->start.value + last->size)
        cursor_fail(in);
    const uint8_t *bytes = cursor_take(in, part.size);
    if (!bytes || !part.size)
        return;
    part.bytes = alloc_copy(bytes, part.size);
    VEC_PUSH(&excerpt->parts, part);
}

static void take_row(struct cursor *in, struct excerpt *excerpt)
{
    struct excerpt_row row =
        excerpt->rows.count ? excerpt->rows.items[excerpt->rows.count - 1] : (struct excerpt_row){0};
    row.address.value += cursor_uleb(in);
    row.place.file = take_at_most(in, excerpt->files.count);
    row.place.line += (uint32_t)cursor_sleb(in);
    row.copy = take_at_most(in, excerpt->copies.count);
    VEC_PUSH(&excerpt->rows, row);
}

static void take_label(struct cursor *in, struct excerpt *excerpt)
{
    size_t count = excerpt->labels.count;
    struct label label = {.address = count ? excerpt->labels.items[count - 1].address : ELF_ADDR(0)};
    label.address.value += cursor_uleb(in);
    label.kind = (enum label_kind)take_at_most(in, LABEL_KINDS - 1);
    label.offset = cursor_uleb(in);
    label.symbol = text_copy(cursor_string(in));
    VEC_PUSH(&excerpt->labels, label);
}

static bool unpack(struct cursor packed, struct excerpt *excerpt)
{
    static void (*const lists[])(struct cursor *, struct excerpt *) = {take_file, take_copy, take_part,
                                                                       take_row, take_label};
    uLongf size = cursor_u32(&packed);
    if (packed.failed || size > LARGEST_EXCERPT)
        return false;
    AUTO_FREE uint8_t *plain = alloc_zeroed(size + 1, 1);
    if (uncompress(plain, &size, packed.at, cursor_left(&packed)) != Z_OK)
        return false;
    struct cursor in = cursor_over(plain, size);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (uint64_t left = cursor_uleb(&in); left && !in.failed; left--)
            lists[i](&in, excerpt);
    return !in.failed;
}

struct error *store_read_excerpt(struct store *store, int64_t function_id, struct excerpt *excerpt)
{
    AUTO_STATEMENT sqlite3_stmt *statement = NULL;
    TRY(database_prepare(store, excerpts_sql, "excerpt", &statement));
    sqlite3_bind_int64(statement, 1, function_id);
    int result = sqlite3_step(statement);
    if (result != SQLITE_ROW)
        return result == SQLITE_DONE ? NULL : database_error(store);
    const void *bytes = sqlite3_column_blob(statement, 0);
    if (!unpack(cursor_over(bytes, (size_t)sqlite3_column_bytes(statement, 0)), excerpt))
        return database_damaged(store, "a function's code cannot be read");
    return NULL;
}
