/* Machine code: each instruction against Capstone, and all of it as functions with switch tables. The input
 * is a byte of flags, then `f`, `f.cold` and `g`, each after a byte for its size, and then the data. */
#include "tests/fuzz/code_checks.h"
#include "tests/fuzz/small_elf.h"

#include <capstone/capstone.h>

/* Capstone 4 gives some of these wrong lengths, and compilers write none of the first kind. */
static bool capstone_may_err(const uint8_t *code, const struct x86_shape *shape)
{
    bool has_odd_prefixes = false;
    for (unsigned i = 0; i + 1 < shape->opcode_at; i++)
        has_odd_prefixes |= i > 0 || (code[i + 1] & 0xf0) != 0x40 || (code[i] & 0xf0) == 0x40;
    const uint8_t *opcode = code + shape->opcode_at;
    bool is_undefined = opcode[0] == 0x0f && (opcode[1] == 0xb9 || opcode[1] == 0xff);
    bool is_prefixed_return = *opcode == 0xc2 && shape->opcode_at > 1;
    return has_odd_prefixes || is_undefined || is_prefixed_return || *opcode == 0x62;
}

static void compare(csh capstone, cs_insn *theirs, const uint8_t *code, size_t size)
{
    struct x86_shape ours, tight;
    if (!x86_measure(code, size, &ours))
        return;
    REQUIRE(ours.length <= size && !x86_measure(code, ours.length - 1U, &tight));
    REQUIRE(x86_measure(code, ours.length, &tight) && tight.length == ours.length && tight.kind == ours.kind);
    REQUIRE(tight.rip_disp_at == ours.rip_disp_at && tight.offset_size == ours.offset_size);
    const uint8_t *rest = code;
    if (capstone_may_err(code, &ours) ||
        !cs_disasm_iter(capstone, &rest, &size, &(uint64_t){SMALL_CODE}, theirs))
        return;
    REQUIRE(theirs->size == ours.length);
    const cs_x86 *x86 = &theirs->detail->x86;
    bool is_relative = false;
    for (uint8_t i = 0; i < x86->op_count; i++)
        is_relative |= x86->operands[i].type == X86_OP_MEM &&
                       (x86->operands[i].mem.base == X86_REG_RIP || x86->operands[i].mem.base == X86_REG_EIP);
    REQUIRE(is_relative == (ours.rip_disp_at != 0));
    REQUIRE(cs_insn_group(capstone, theirs, CS_GRP_CALL) == x86_is_call(&ours));
    if (ours.offset_size && !ours.opcode_at)
        REQUIRE((uint64_t)x86->operands[0].imm == x86_target(code, &ours, SMALL_CODE));
}

static void compare_all(struct cursor code)
{
    static csh capstone;
    static cs_insn *theirs;
    if (!theirs) {
        REQUIRE(cs_open(CS_ARCH_X86, CS_MODE_64, &capstone) == CS_ERR_OK);
        cs_option(capstone, CS_OPT_DETAIL, CS_OPT_ON);
        theirs = cs_malloc(capstone);
    }
    for (; cursor_left(&code); cursor_skip(&code, 1))
        compare(capstone, theirs, code.at, cursor_left(&code));
}

static struct cursor take_function(struct cursor *input)
{
    size_t size = cursor_u8(input);
    return cursor_split(input, size < cursor_left(input) ? size : cursor_left(input));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    struct small_parts parts = {.is_movable = cursor_u8(&input) & 1};
    parts.f = take_function(&input);
    parts.cold = take_function(&input);
    parts.g = take_function(&input);
    parts.data = input;
    compare_all(parts.f);
    AUTO_IMAGE struct image *image = small_open(parts);
    struct transfers *transfers = transfers_open(image);
    check_flow(image);
    check_graphs(image, transfers);
    transfers_close(transfers);
    return 0;
}
