/* Rust's first mangling borrows C++'s nested names: _ZN, parts that each follow their length, and E. The last
 * part is a hash, which tells it from C++, and punctuation is spelled like $LT$. */
#include "image/names/rust.h"

#define HEX_DIGITS "0123456789abcdef"

enum {
    HASH_DIGITS = 16,
};

static bool is_hash(const char *at)
{
    return strncmp(at, "17h", 3) == 0 && strspn(at + 3, HEX_DIGITS) == HASH_DIGITS &&
           at[3 + HASH_DIGITS] == 'E';
}

/* `code` is what stands between two dollar signs. */
static bool append_escape(rust_text *name, const char *code, size_t size)
{
    static const struct {
        const char *code;
        uint8_t character;
    } escapes[] = {{"SP", '@'}, {"BP", '*'}, {"RF", '&'}, {"LT", '<'},
                   {"GT", '>'}, {"LP", '('}, {"RP", ')'}, {"C", ','}};
    for (size_t i = 0; i < COUNT_OF(escapes); i++)
        if (strlen(escapes[i].code) == size && memcmp(escapes[i].code, code, size) == 0)
            return rust_text_append_character(name, escapes[i].character);
    return code[0] == 'u' && strspn(code + 1, HEX_DIGITS) == size - 1 &&
           rust_text_append_character(name, strtoull(code + 1, NULL, 16));
}

static bool append_part(rust_text *name, const char *at, const char *end)
{
    if (end - at >= 2 && at[0] == '_' && at[1] == '$') /* a part may not start with an escape */
        at++;
    while (at < end) {
        if (*at == '$') {
            const char *close = memchr(at + 1, '$', (size_t)(end - at - 1));
            if (!close || !append_escape(name, at + 1, (size_t)(close - at - 1)))
                return false;
            at = close + 1;
        } else if (end - at >= 2 && at[0] == '.' && at[1] == '.') {
            rust_text_append(name, "::", 2);
            at += 2;
        } else {
            VEC_PUSH(name, *at++);
        }
    }
    return true;
}

char *demangle_rust_legacy(const char *symbol)
{
    if (strncmp(symbol, "_ZN", 3) != 0 || !strstr(symbol, "17h"))
        return NULL;
    AUTO_VEC rust_text name = {0};
    const char *at = symbol + 3;
    do {
        if (*at < '1' || *at > '9')
            return NULL;
        char *part = NULL;
        size_t size = strtoull(at, &part, 10);
        if (size > strnlen(part, size))
            return NULL;
        if (name.count)
            rust_text_append(&name, "::", 2);
        at = part + size;
        if (!append_part(&name, part, at))
            return NULL;
    } while (!is_hash(at));
    return rust_text_finish(&name, at + strlen("17h") + HASH_DIGITS + strlen("E"));
}
