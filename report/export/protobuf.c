#include "report/export/protobuf.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_BYTES = 2,
};

void message_put_varint(message *to, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        VEC_PUSH(to, (uint8_t)(number | 0x80));
    VEC_PUSH(to, (uint8_t)number);
}

void message_put_number(message *to, unsigned field, uint64_t number)
{
    if (!number)
        return;
    message_put_varint(to, field << 3 | WIRE_VARINT);
    message_put_varint(to, number);
}

void message_put_bytes(message *to, unsigned field, const void *bytes, size_t size)
{
    message_put_varint(to, field << 3 | WIRE_BYTES);
    message_put_varint(to, size);
    if (!size)
        return;
    VEC_RESERVE(to, to->count + size);
    memcpy(to->items + to->count, bytes, size);
    to->count += size;
}

void message_put_message(message *to, unsigned field, const message *inner)
{
    message_put_bytes(to, field, inner->items, inner->count);
}
