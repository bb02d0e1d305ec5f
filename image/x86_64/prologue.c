#include "image/x86_64/prologue.h"

#include "image/x86_64/length.h"

static bool starts_with(const uint8_t *code, const struct x86_shape *shape, const char *bytes)
{
    return shape->length >= strlen(bytes) && memcmp(code, bytes, strlen(bytes)) == 0;
}

/* How far the instruction moves the stack pointer down. */
static int64_t growth(const uint8_t *code, const struct x86_shape *shape)
{
    int32_t wide = 0;
    if ((code[shape->opcode_at] & 0xf8) == 0x50) /* push */
        return 8;
    if (starts_with(code, shape, "\x48\x83\xec")) /* sub rsp, imm8 */
        return (int8_t)code[3];
    if (starts_with(code, shape, "\x48\x83\xc4\x80")) /* add rsp, -128 */
        return 128;
    if (starts_with(code, shape, "\x48\x81\xec")) /* sub rsp, imm32 */
        memcpy(&wide, code + 3, sizeof wide);
    return wide;
}

bool prologue_depth(const struct image *image, const struct image_function *function, uint64_t *depth)
{
    size_t left = 0;
    const uint8_t *code = image_bytes(image, function->address, &left);
    left = left < function->size ? left : function->size;
    bool has_frame = false;
    *depth = 0;
    for (struct x86_shape shape; code && x86_measure(code, left, &shape);
         code += shape.length, left -= shape.length) {
        if (!has_frame) {
            has_frame = starts_with(code, &shape, "\x48\x89\xe5"); /* mov rbp, rsp */
        } else if (starts_with(code, &shape, "\x48\x83\xe4") || starts_with(code, &shape, "\x48\x81\xe4")) {
            return false; /* and rsp, imm */
        } else if (shape.kind != X86_PLAIN && shape.kind != X86_NOP) {
            return true;
        } else {
            *depth += (uint64_t)growth(code, &shape);
        }
    }
    return false;
}
