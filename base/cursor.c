#include "base/cursor.h"

#include <string.h>

struct cursor cursor_over(const void *bytes, size_t size)
{
    static const uint8_t nothing[1];
    if (!bytes)
        return (struct cursor){nothing, nothing, nothing, .failed = true};
    return (struct cursor){bytes, bytes, (const uint8_t *)bytes + size, .failed = false};
}

void cursor_fail(struct cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
}

const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
    if (cursor->failed || size > cursor_left(cursor)) {
        cursor_fail(cursor);
        return NULL;
    }
    cursor->at += size;
    return cursor->at - size;
}

void cursor_skip(struct cursor *cursor, uint64_t size)
{
    cursor_take(cursor, size);
}

void cursor_seek(struct cursor *cursor, uint64_t offset)
{
    cursor->at = cursor->start;
    cursor_skip(cursor, offset);
}

struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
    return cursor_over(cursor_take(cursor, size), size);
}

bool cursor_read(struct cursor *cursor, void *out, size_t size)
{
    const uint8_t *bytes = cursor_take(cursor, size);
    if (bytes)
        memcpy(out, bytes, size);
    else
        memset(out, 0, size);
    return bytes != NULL;
}

static inline uint64_t read_number(struct cursor *cursor, size_t size)
{
    uint64_t number = 0;
    cursor_read(cursor, &number, size);
    return number;
}

uint8_t cursor_u8(struct cursor *cursor)
{
    return (uint8_t)read_number(cursor, 1);
}

uint16_t cursor_u16(struct cursor *cursor)
{
    return (uint16_t)read_number(cursor, 2);
}

uint32_t cursor_u32(struct cursor *cursor)
{
    return (uint32_t)read_number(cursor, 4);
}

uint64_t cursor_u64(struct cursor *cursor)
{
    return read_number(cursor, 8);
}

static uint64_t read_leb(struct cursor *cursor, bool is_signed)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64;) {
        uint8_t byte = cursor_u8(cursor);
        number |= (uint64_t)(byte & 0x7f) << shift;
        shift += 7;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40) && shift < 64)
            number |= UINT64_MAX << shift;
        return cursor->failed ? 0 : number;
    }
    cursor_fail(cursor);
    return 0;
}

uint64_t cursor_uleb(struct cursor *cursor)
{
    return read_leb(cursor, false);
}

int64_t cursor_sleb(struct cursor *cursor)
{
    return (int64_t)read_leb(cursor, true);
}

const char *cursor_string(struct cursor *cursor)
{
    const char *text = (const char *)cursor->at;
    return cursor_take(cursor, strnlen(text, cursor_left(cursor)) + 1) ? text : "";
}
