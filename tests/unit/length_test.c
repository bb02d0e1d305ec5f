/* Encodings that libc lacks. tests/e2e/test_image_flow.py compares the rest with objdump. */
#include "base/alloc.h"
#include "image/x86_64/length.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

#define BYTES(text) text, sizeof(text) - 1

static const struct {
    const char *bytes;
    size_t length;
    enum x86_kind kind;
    uint8_t rip_disp_at;
    bool uses_gs;
} KNOWN[] = {
    {BYTES("\xf3\x0f\x1e\xfa"), X86_PLAIN, 0, false}, /* endbr64 */
    {BYTES("\xf3\x90"), X86_PLAIN, 0, false},         /* pause */
    {BYTES("\x41\x90"), X86_PLAIN, 0, false},         /* xchg %eax, %r8d */
    {BYTES("\x66\x2e\x0f\x1f\x84\0\0\0\0\0"), X86_NOP, 0, false},
    {BYTES("\x67\x0f\xb9\x40\x16"), X86_TRAP, 0, false}, /* ud1 */
    {BYTES("\xc7\xf8\0\0\0\0"), X86_XBEGIN, 0, false},
    {BYTES("\xe3\0"), X86_SHORT_BRANCH, 0, false},                    /* jrcxz */
    {BYTES("\x66\x66\x48\xe8\0\0\0\0"), X86_CALL, 0, false},          /* of __tls_get_addr */
    {BYTES("\x3e\xff\xe0"), X86_JUMP_INDIRECT, 0, false},             /* notrack */
    {BYTES("\x66\xc7\x05\0\0\0\0\1\0"), X86_PLAIN, 3, false},         /* movw $1, (%rip) */
    {BYTES("\x48\xa1\0\0\0\0\0\0\0\0"), X86_PLAIN, 0, false},         /* movabs */
    {BYTES("\x62\xf1\x7c\x18\x58\xc1"), X86_PLAIN, 0, false},         /* vaddps {rn-sae} */
    {BYTES("\x62\xf5\x7c\x48\x58\x05\0\0\0\0"), X86_PLAIN, 6, false}, /* vaddph */
    {BYTES("\x8f\xe8\x78\xc2\xc1\x07"), X86_PLAIN, 0, false},         /* vprotd */
    {BYTES("\x8f\xea\x78\x10\xc1\1\2\3\4"), X86_PLAIN, 0, false},     /* bextr */
    {BYTES("\x0f\x0f\xc1\x9e"), X86_PLAIN, 0, false},                 /* pfadd */
    {BYTES("\x66\x0f\x78\xc0\1\2"), X86_PLAIN, 0, false},             /* extrq */
    {BYTES("\x65\x48\x8b\x04\x25\x30\0\0\0"), X86_PLAIN, 0, true},
    {BYTES("\xf3\x48\x0f\xae\xd8"), X86_PLAIN, 0, true},  /* wrgsbase */
    {BYTES("\xf3\x48\x0f\xae\xd0"), X86_PLAIN, 0, false}, /* wrfsbase */
};

static void rare_encodings_have_their_shape_and_fail_when_cut(UNUSED_STATE)
{
    for (size_t i = 0; i < COUNT_OF(KNOWN); i++) {
        const uint8_t *code = (const uint8_t *)KNOWN[i].bytes;
        struct x86_shape shape;
        assert_false(x86_measure(code, KNOWN[i].length - 1, &shape));
        assert_true(x86_measure(code, KNOWN[i].length, &shape));
        assert_int_equal(shape.length, KNOWN[i].length);
        assert_int_equal(shape.kind, KNOWN[i].kind);
        assert_int_equal(shape.rip_disp_at, KNOWN[i].rip_disp_at);
        assert_int_equal(shape.uses_gs, KNOWN[i].uses_gs);
    }
}

/* Near the end of its bytes the decoder takes another path. */
static void what_follows_an_instruction_does_not_change_it(UNUSED_STATE)
{
    unsigned seed = 1, valid = 0;
    for (unsigned round = 0; round < 300000; round++) {
        uint8_t code[64] = {0};
        for (size_t i = 0; i < 16; i++)
            code[i] = (uint8_t)(rand_r(&seed) >> 8);
        struct x86_shape roomy, tight;
        if (!x86_measure(code, sizeof code, &roomy))
            continue;
        valid++;
        assert_true(x86_measure(code, roomy.length, &tight));
        assert_true(roomy.kind == tight.kind && roomy.length == tight.length &&
                    roomy.opcode_at == tight.opcode_at);
        assert_true(roomy.offset_size == tight.offset_size && roomy.rip_disp_at == tight.rip_disp_at);
    }
    assert_true(valid > 200000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rare_encodings_have_their_shape_and_fail_when_cut),
        cmocka_unit_test(what_follows_an_instruction_does_not_change_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
