/* Machine code as a library of four functions. */
#pragma once

#include "image/image.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/generated.h"

/* No instruction. It parts the functions, and the no-ops and int3s before it are padding. */
#define SEPARATOR "\x06\x06"
#define FUNCTION_BYTES_MAX 1000

static inline struct image *image_of_code(struct library *out, const uint8_t *code, size_t size)
{
    *out = (struct library){.at = TEXT_AT};
    for (size_t i = 0; i < FUNCTIONS; i++) {
        const uint8_t *end = memmem(code, size, SEPARATOR, strlen(SEPARATOR));
        size_t length = end ? (size_t)(end - code) : size, used = end ? length + strlen(SEPARATOR) : size;
        out->starts[i] = out->at;
        if (length)
            emit(out, code, length < FUNCTION_BYTES_MAX ? length : FUNCTION_BYTES_MAX);
        else
            EMIT(out, "\xc3");
        uint32_t last = out->at - 1;
        while (last > out->starts[i] && (out->bytes[last] == 0x90 || out->bytes[last] == 0xcc))
            last--;
        out->ends[i] = last + 1;
        code += used;
        size -= used;
    }
    emit_headers(out);
    struct image *image = NULL;
    REQUIRE(!image_open_memory(out->bytes, LIBRARY_SIZE, "generated", &image));
    return image;
}
