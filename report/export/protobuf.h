/* Writes Protocol Buffers' wire format: the two kinds of field that pprof has. */
#pragma once

#include "base/vec.h"

#include <stdint.h>

/* All zeroes is an empty one. */
typedef VEC(uint8_t) message;

/* A number without a field, as in a packed list. */
void message_put_varint(message *to, uint64_t number);
/* Leaves out 0, which is every field's default. */
void message_put_number(message *to, unsigned field, uint64_t number);
void message_put_bytes(message *to, unsigned field, const void *bytes, size_t size);
/* Also for a packed list. */
void message_put_message(message *to, unsigned field, const message *inner);
