/* The arguments of a static probe, as its note spells them. An operand that is understood must be the same
 * when it is written in the plainest way and read again. */
#include "image/internal.h"
#include "tests/fuzz/small_elf.h"

#include <inttypes.h>

#define REGISTER_COUNT 16

static const char *register_name(uint8_t number)
{
    static const char *const names[REGISTER_COUNT] = {"%rax", "%rcx", "%rdx", "%rbx", "%rsp", "%rbp",
                                                      "%rsi", "%rdi", "%r8",  "%r9",  "%r10", "%r11",
                                                      "%r12", "%r13", "%r14", "%r15"};
    REQUIRE(number < REGISTER_COUNT || number == OPERAND_NO_REGISTER);
    return number < REGISTER_COUNT ? names[number] : "";
}

static char *spell_place(const struct operand *operand)
{
    const char *base = register_name(operand->base), *index = register_name(operand->index);
    if (operand->kind == OPERAND_CONSTANT)
        return text_format("$%" PRId64, operand->value);
    if (operand->kind == OPERAND_STATIC)
        return text_format("counter+%" PRIu64 "(%%rip)", (uint64_t)operand->value - SMALL_DATA);
    if (operand->kind == OPERAND_REGISTER)
        return operand->is_high_byte ? text_format("%%%ch", base[2]) : text_copy(base);
    REQUIRE(operand->value == (int32_t)operand->value && (*base || *index));
    return *index ? text_format("%" PRId64 "(%s,%s,%d)", operand->value, base, index, operand->scale)
                  : text_format("%" PRId64 "(%s)", operand->value, base);
}

static void check_operand(const struct image *image, const struct operand *operand)
{
    REQUIRE(operand->size && 8 % operand->size == 0 && operand->scale && 8 % operand->scale == 0);
    AUTO_FREE char *place = spell_place(operand);
    AUTO_FREE char *text = text_format("%s%d@%s", operand->is_signed ? "-" : "", operand->size, place);
    struct operand again = usdt_operand_parse(image, text);
    REQUIRE(again.kind == operand->kind && again.size == operand->size && again.value == operand->value);
    REQUIRE(again.base == operand->base && again.index == operand->index && again.scale == operand->scale);
    REQUIRE(again.is_signed == operand->is_signed && again.is_high_byte == operand->is_high_byte);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct __attribute__((packed)) {
        Elf64_Nhdr header;
        char owner[8];
        uint64_t at, base, semaphore;
        char names[4];
        char spelling[1024];
    } note = {{sizeof note.owner, sizeof note - sizeof note.header - sizeof note.owner, 3},
              "stapsdt",
              SMALL_CODE,
              0,
              SMALL_DATA,
              "p\0n",
              ""};
    if (size)
        memcpy(note.spelling, data, size < sizeof note.spelling ? size : sizeof note.spelling - 1);
    AUTO_IMAGE struct image *image = small_open((struct small_parts){
        .is_movable = size % 2, .f = cursor_over("\x90\xc3", 2), .notes = cursor_over(&note, sizeof note)});
    const usdt_vec *usdts = image_usdts(image);
    REQUIRE(usdts->count == 1 && usdts->items->argument_count <= USDT_ARGUMENTS_MAX);
    for (uint8_t i = 0; i < usdts->items->argument_count; i++)
        if (usdts->items->arguments[i].kind != OPERAND_UNREADABLE)
            check_operand(image, &usdts->items->arguments[i]);
    return 0;
}
