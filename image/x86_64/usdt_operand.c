/* An argument of a static probe is its size, negative if it is signed, an @, and the operand as the compiler
 * would have handed it to the assembler: -4@%eax, 8@16(%rbx,%rax,8), 4@$7, -4@8+table(%rip). */
#include "image/internal.h"
#include "image/variable.h"

#include <ctype.h>
#include <errno.h>

#define SYMBOL_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.$"

enum {
    REGISTER_COUNT = 16,
    STACK_POINTER = 4,
};

/* By width: 8, 4, 2 and 1 bytes. */
static const char *const register_names[REGISTER_COUNT][4] = {
    {"rax", "eax", "ax", "al"},      {"rcx", "ecx", "cx", "cl"},      {"rdx", "edx", "dx", "dl"},
    {"rbx", "ebx", "bx", "bl"},      {"rsp", "esp", "sp", "spl"},     {"rbp", "ebp", "bp", "bpl"},
    {"rsi", "esi", "si", "sil"},     {"rdi", "edi", "di", "dil"},     {"r8", "r8d", "r8w", "r8b"},
    {"r9", "r9d", "r9w", "r9b"},     {"r10", "r10d", "r10w", "r10b"}, {"r11", "r11d", "r11w", "r11b"},
    {"r12", "r12d", "r12w", "r12b"}, {"r13", "r13d", "r13w", "r13b"}, {"r14", "r14d", "r14w", "r14b"},
    {"r15", "r15d", "r15w", "r15b"},
};

/* Numbers, and at most one symbol, added up. */
struct sum {
    uint64_t value;
    bool has_symbol;
};

struct symbol_search {
    const char *name;
    size_t length;
    uint64_t address;
    bool is_found, is_unusable;
};

static bool take(const char **at, const char *token)
{
    *at += strspn(*at, " \t");
    size_t length = strlen(token);
    if (strncmp(*at, token, length) != 0 ||
        (isalnum((unsigned char)token[length - 1]) && isalnum((unsigned char)(*at)[length])))
        return false;
    *at += length;
    return true;
}

/* Returns its width in bytes, or 0. */
static uint8_t take_register(const char **at, uint8_t *number)
{
    if (!take(at, "%"))
        return 0;
    for (int i = 0; i < REGISTER_COUNT; i++)
        for (unsigned narrowing = 0; narrowing < 4; narrowing++)
            if (take(at, register_names[i][narrowing])) {
                *number = (uint8_t)i;
                return (uint8_t)(8U >> narrowing);
            }
    return 0;
}

static void consider_variable(void *context, const struct image_variable *variable, const char *symbol)
{
    struct symbol_search *search = context;
    if (strcspn(symbol, "@") != search->length || strncmp(symbol, search->name, search->length) != 0)
        return;
    /* Nothing says which of two statics of one name is meant. */
    if (variable->is_thread_local || (search->is_found && search->address != variable->address.value))
        search->is_unusable = true;
    search->is_found = true;
    search->address = variable->address.value;
}

static bool take_symbol(const struct image *image, const char **at, struct sum *sum)
{
    struct symbol_search search = {.name = *at, .length = strspn(*at, SYMBOL_CHARACTERS)};
    if (!search.length || sum->has_symbol)
        return false;
    image_each_variable(image, consider_variable, &search);
    *at += search.length;
    *sum = (struct sum){sum->value + search.address, true};
    return search.is_found && !search.is_unusable;
}

static bool take_sum(const struct image *image, const char **at, struct sum *sum)
{
    do {
        bool is_negative = take(at, "-");
        if (isdigit((unsigned char)**at)) {
            char *end = NULL;
            errno = 0;
            uint64_t number = strtoull(*at, &end, 0);
            if (errno)
                return false;
            sum->value += is_negative ? -number : number;
            *at = end;
        } else if (is_negative || !take_symbol(image, at, sum)) {
            return false;
        }
    } while (**at == '-' || take(at, "+"));
    return true;
}

static enum operand_kind read_register(const char **at, struct operand *operand)
{
    static const char *const high_bytes[] = {"%ah", "%ch", "%dh", "%bh"};
    uint8_t width = 0;
    for (uint8_t i = 0; i < COUNT_OF(high_bytes) && !width; i++)
        if (take(at, high_bytes[i])) {
            operand->is_high_byte = true;
            operand->base = i;
            width = 1;
        }
    width = width ? width : take_register(at, &operand->base);
    if (width && width < operand->size)
        operand->size = width;
    return width ? OPERAND_REGISTER : OPERAND_UNREADABLE;
}

static bool take_index(const char **at, struct operand *operand)
{
    if (take_register(at, &operand->index) != 8 || operand->index == STACK_POINTER)
        return false;
    if (!take(at, ","))
        return true;
    *at += strspn(*at, " \t");
    if (!**at || !strchr("1248", **at))
        return false;
    operand->scale = (uint8_t)(*(*at)++ - '0');
    return true;
}

static enum operand_kind read_memory(const struct image *image, const char **at, struct operand *operand)
{
    struct sum sum = {0};
    if (**at != '(' && !take_sum(image, at, &sum))
        return OPERAND_UNREADABLE;
    operand->value = (int64_t)sum.value;
    if (!take(at, "("))
        return sum.has_symbol ? OPERAND_STATIC : OPERAND_UNREADABLE;
    if (take(at, "%rip"))
        return take(at, ")") && sum.has_symbol ? OPERAND_STATIC : OPERAND_UNREADABLE;
    if (**at != ',' && take_register(at, &operand->base) != 8)
        return OPERAND_UNREADABLE;
    if ((take(at, ",") && !take_index(at, operand)) || !take(at, ")"))
        return OPERAND_UNREADABLE;
    bool is_moved = sum.has_symbol && image->binary.header.e_type != ET_EXEC;
    return is_moved || operand->value != (int32_t)operand->value ? OPERAND_UNREADABLE : OPERAND_MEMORY;
}

static enum operand_kind read_constant(const struct image *image, const char **at, struct operand *operand)
{
    struct sum sum = {0};
    if (!take_sum(image, at, &sum) || (sum.has_symbol && image->binary.header.e_type != ET_EXEC))
        return OPERAND_UNREADABLE;
    unsigned unused = 64U - 8U * operand->size;
    uint64_t raised = sum.value << unused;
    operand->value = operand->is_signed ? (int64_t)raised >> unused : (int64_t)(raised >> unused);
    return OPERAND_CONSTANT;
}

/* The oldest notes have no sizes. That of a floating-point number has an f after it. */
static bool take_size(const char **at, struct operand *operand)
{
    const char *digit = *at + (**at == '-');
    if (!strchr(*at, '@'))
        return true;
    if (!strchr("1248", *digit) || digit[1] != '@')
        return false;
    operand->is_signed = digit != *at;
    operand->size = (uint8_t)(*digit - '0');
    *at = digit + 2;
    return true;
}

struct operand usdt_operand_parse(const struct image *image, const char *text)
{
    struct operand operand = {
        .size = 8, .base = OPERAND_NO_REGISTER, .index = OPERAND_NO_REGISTER, .scale = 1};
    if (!take_size(&text, &operand))
        return operand;
    enum operand_kind kind = take(&text, "$") ? read_constant(image, &text, &operand)
                             : *text == '%'   ? read_register(&text, &operand)
                                              : read_memory(image, &text, &operand);
    operand.kind = *text ? OPERAND_UNREADABLE : kind;
    return operand;
}
