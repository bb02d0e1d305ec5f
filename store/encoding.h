/* What the blobs of a session are made of. base/cursor.h reads the numbers back. */
#pragma once

#include "base/vec.h"

#include <stdint.h>

/* Stacks are stored as strings of frame numbers, each in this many bytes, the highest first. */
#define FRAME_CODE_SIZE 3
#define FRAMES_PER_SESSION (UINT32_C(1) << 8 * FRAME_CODE_SIZE)
#define LONGEST_LEB 10

typedef VEC(uint8_t) byte_vec;

static inline void bytes_put(byte_vec *out, const void *bytes, size_t size)
{
    if (!size)
        return;
    VEC_RESERVE(out, out->count + size);
    memcpy(out->items + out->count, bytes, size);
    out->count += size;
}

static inline void bytes_make_room(byte_vec *out, size_t size)
{
    if (out->capacity - out->count < size)
        VEC_RESERVE(out, out->count + size);
}

static inline void bytes_put_uleb(byte_vec *out, uint64_t number)
{
    bytes_make_room(out, LONGEST_LEB);
    for (; number >= 0x80; number >>= 7)
        out->items[out->count++] = (uint8_t)(number | 0x80);
    out->items[out->count++] = (uint8_t)number;
}

static inline void bytes_put_sleb(byte_vec *out, int64_t number)
{
    bytes_make_room(out, LONGEST_LEB);
    for (; number < -0x40 || number >= 0x40; number >>= 7)
        out->items[out->count++] = (uint8_t)(number | 0x80);
    out->items[out->count++] = (uint8_t)(number & 0x7f);
}

static inline void bytes_put_frame_code(byte_vec *out, uint32_t number)
{
    bytes_make_room(out, FRAME_CODE_SIZE);
    for (int byte = FRAME_CODE_SIZE - 1; byte >= 0; byte--)
        out->items[out->count++] = (uint8_t)(number >> 8 * byte);
}

static inline uint32_t frame_code_number(const uint8_t *code)
{
    return (uint32_t)(code[0] << 16 | code[1] << 8 | code[2]);
}

/* The blob of a row of sample_pack, as migrations/1.sql describes it. All zeroes is an empty one. */
struct sample_pack {
    byte_vec bytes;
    uint64_t last_period;
};

/* The numbers of its rows within the session, and its period. */
struct packed_sample {
    uint64_t event, thread, location, stack, period;
};

static inline void sample_pack_add(struct sample_pack *pack, struct packed_sample sample)
{
    bytes_put_uleb(&pack->bytes, sample.event);
    bytes_put_uleb(&pack->bytes, sample.thread);
    bytes_put_uleb(&pack->bytes, sample.location);
    bytes_put_uleb(&pack->bytes, sample.stack);
    bytes_put_uleb(&pack->bytes, sample.period ^ pack->last_period);
    pack->last_period = sample.period;
}
