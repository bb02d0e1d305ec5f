/* Reads foreign bytes without ever leaving them. A read past the end gives zero, empties the cursor and sets
 * `failed`, so a parser reads a whole record and checks once. Numbers are little-endian. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cursor {
    const uint8_t *start, *at, *end;
    bool failed;
};

/* NULL bytes give a cursor that has already failed. */
struct cursor cursor_over(const void *bytes, size_t size);

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline size_t cursor_offset(const struct cursor *cursor)
{
    return (size_t)(cursor->at - cursor->start);
}

void cursor_fail(struct cursor *cursor);
/* Steps over `size` bytes and returns them, or NULL. They may be unaligned. */
const uint8_t *cursor_take(struct cursor *cursor, uint64_t size);
void cursor_skip(struct cursor *cursor, uint64_t size);
/* Moves to an offset from the start. */
void cursor_seek(struct cursor *cursor, uint64_t offset);
/* Steps over `size` bytes and returns a cursor over just them. */
struct cursor cursor_split(struct cursor *cursor, uint64_t size);
/* Copies `size` bytes, or zeroes `out` and returns false. */
bool cursor_read(struct cursor *cursor, void *out, size_t size);

uint8_t cursor_u8(struct cursor *cursor);
uint16_t cursor_u16(struct cursor *cursor);
uint32_t cursor_u32(struct cursor *cursor);
uint64_t cursor_u64(struct cursor *cursor);
uint64_t cursor_uleb(struct cursor *cursor);
int64_t cursor_sleb(struct cursor *cursor);
/* A string that ends with a NUL inside the bytes, or "". */
const char *cursor_string(struct cursor *cursor);
