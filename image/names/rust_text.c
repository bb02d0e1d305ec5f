/* The characters of Rust names. */
#include "base/cursor.h"
#include "image/names/rust.h"

enum {
    LAST_CHARACTER = 0x10ffff,
    LONGEST_PUNYCODE = 1024, /* decoding is quadratic */
};

/* The parameters of RFC 3492, section 5. */
enum {
    BASE = 36,
    THRESHOLD_MIN = 1,
    THRESHOLD_MAX = 26,
    SKEW = 38,
    FIRST_DAMP = 700,
    FIRST_BIAS = 72,
    FIRST_CODE = 128,
};

void rust_text_append(rust_text *text, const char *bytes, size_t size)
{
    VEC_RESERVE(text, text->count + size + 1);
    memcpy(text->items + text->count, bytes, size);
    text->count += size;
}

bool rust_text_append_character(rust_text *text, uint64_t code)
{
    bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    if (is_control || (code >= 0xd800 && code < 0xe000) || code > LAST_CHARACTER)
        return false;
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    VEC_PUSH(text, (char)(leads[following] | code >> (6 * following)));
    while (following-- > 0)
        VEC_PUSH(text, (char)(0x80 | ((code >> (6 * following)) & 0x3f)));
    return true;
}

static uint64_t punycode_adapt(uint64_t delta, uint64_t characters, bool is_first)
{
    delta /= is_first ? FIRST_DAMP : 2;
    delta += delta / characters;
    uint64_t bias = 0;
    for (; delta > (BASE - THRESHOLD_MIN) * THRESHOLD_MAX / 2; bias += BASE)
        delta /= BASE - THRESHOLD_MIN;
    return bias + (BASE - THRESHOLD_MIN + 1) * delta / (delta + SKEW);
}

static bool punycode_read_delta(struct cursor *in, uint64_t bias, uint64_t *delta)
{
    *delta = 0;
    for (uint64_t weight = 1, level = BASE; weight <= UINT32_MAX; level += BASE) {
        uint8_t letter = cursor_u8(in);
        if (!(letter >= 'a' && letter <= 'z') && !(letter >= '0' && letter <= '9'))
            return false;
        uint64_t digit = letter >= 'a' ? letter - (uint64_t)'a' : letter - (uint64_t)'0' + 26;
        uint64_t threshold = level <= bias ? THRESHOLD_MIN : level - bias;
        if (threshold > THRESHOLD_MAX)
            threshold = THRESHOLD_MAX;
        *delta += digit * weight;
        if (digit < threshold)
            return true;
        weight *= BASE - threshold;
    }
    return false;
}

bool rust_text_append_punycode(rust_text *text, const char *bytes, size_t size)
{
    if (size > LONGEST_PUNYCODE)
        return false;
    AUTO_VEC VEC(uint64_t) codes = {0};
    struct cursor in = cursor_over(bytes, size);
    const char *delimiter = memrchr(bytes, '_', size);
    if (delimiter) {
        while (codes.count < (size_t)(delimiter - bytes))
            VEC_PUSH(&codes, cursor_u8(&in));
        cursor_skip(&in, 1);
    }
    size_t plain = codes.count;
    for (uint64_t code = FIRST_CODE, bias = FIRST_BIAS, place = 0, delta = 0; cursor_left(&in); place++) {
        if (!punycode_read_delta(&in, bias, &delta))
            return false;
        bias = punycode_adapt(delta, codes.count + 1, codes.count == plain);
        code += (place + delta) / (codes.count + 1);
        place = (place + delta) % (codes.count + 1);
        VEC_INSERT(&codes, place, code);
    }
    VEC_EACH (code, &codes)
        if (!rust_text_append_character(text, *code))
            return false;
    return true;
}

char *rust_text_finish(rust_text *text, const char *suffix)
{
    if (*suffix && !strchr(".$@", *suffix))
        return NULL;
    const char *hash = strstr(suffix, ".llvm.");
    if (hash) {
        rust_text_append(text, suffix, (size_t)(hash - suffix));
        suffix = hash + strlen(".llvm.");
        suffix += strspn(suffix, "0123456789ABCDEF");
    }
    rust_text_append(text, suffix, strlen(suffix) + 1);
    return TAKE(text->items);
}
