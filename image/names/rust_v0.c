/* Rust's v0 mangling ("Symbol Mangling" in the rustc book): a prefix grammar of paths, types and constants,
 * printed as it is read.
 *
 * A back reference repeats an earlier piece, so a short symbol can stand for an endless or enormous name.
 * Depth, steps and output are therefore all bounded. Any fault fails the cursor, after which every read
 * gives 0 and every loop ends; only the top checks. */
#include "base/cursor.h"
#include "image/names/rust.h"

#include <inttypes.h>

enum {
    MAX_DEPTH = 256,
    MAX_STEPS = 1 << 16,
    MAX_NAME_BYTES = 1 << 16,
    MAX_REREAD_BYTES = 1 << 20,
};

struct reader {
    struct cursor in; /* starts after "_R", as back references count */
    rust_text name;
    unsigned depth, steps;
    size_t reread;      /* bytes, for back references */
    unsigned muted;     /* inside a part that is read and not shown */
    uint64_t lifetimes; /* how many the enclosing for<...> have bound */
};

struct identifier {
    const char *bytes;
    size_t size;
    bool is_punycode;
};

typedef void rule(struct reader *reader);
static rule read_type_path, read_value_path, read_type, read_constant;

static uint8_t peek(const struct reader *reader)
{
    return cursor_left(&reader->in) ? *reader->in.at : 0;
}

static bool accept(struct reader *reader, uint8_t letter)
{
    return peek(reader) == letter && cursor_u8(&reader->in);
}

static void require(struct reader *reader, bool condition)
{
    if (!condition)
        cursor_fail(&reader->in);
}

static void show_bytes(struct reader *reader, const char *bytes, size_t size)
{
    require(reader, reader->name.count + size <= MAX_NAME_BYTES);
    if (!reader->muted && !reader->in.failed)
        rust_text_append(&reader->name, bytes, size);
}

static void show(struct reader *reader, const char *text)
{
    show_bytes(reader, text, strlen(text));
}

static void show_number(struct reader *reader, uint64_t number)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, number);
    show(reader, text);
}

/* "_" is 0, and digits before it are one more than they say. */
static uint64_t read_base62(struct reader *reader)
{
    static const char digits[62] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    if (accept(reader, '_'))
        return 0;
    uint64_t number = 0;
    while (!reader->in.failed && !accept(reader, '_')) {
        const char *digit = memchr(digits, cursor_u8(&reader->in), sizeof digits);
        require(reader, digit && !__builtin_mul_overflow(number, sizeof digits, &number) &&
                            !__builtin_add_overflow(number, digit - digits, &number));
    }
    return number + 1;
}

static uint64_t read_optional_number(struct reader *reader, uint8_t tag)
{
    return accept(reader, tag) ? read_base62(reader) + 1 : 0;
}

static struct identifier read_identifier(struct reader *reader)
{
    bool is_punycode = accept(reader, 'u');
    require(reader, peek(reader) >= '0' && peek(reader) <= '9');
    size_t size = 0;
    if (!accept(reader, '0'))
        while (peek(reader) >= '0' && peek(reader) <= '9' && size <= MAX_NAME_BYTES)
            size = size * 10 + cursor_u8(&reader->in) - '0';
    accept(reader, '_');
    const char *bytes = (const char *)cursor_take(&reader->in, size);
    return bytes ? (struct identifier){bytes, size, is_punycode} : (struct identifier){"", 0, false};
}

static void show_identifier(struct reader *reader, struct identifier identifier)
{
    if (!identifier.is_punycode)
        show_bytes(reader, identifier.bytes, identifier.size);
    else if (!reader->muted)
        require(reader, rust_text_append_punycode(&reader->name, identifier.bytes, identifier.size));
}

/* Every recursion passes through here, and so does every back reference. */
static void descend(struct reader *reader, rule *read)
{
    require(reader, reader->depth < MAX_DEPTH && reader->steps++ < MAX_STEPS);
    if (reader->in.failed)
        return;
    reader->depth++;
    if (accept(reader, 'B')) {
        size_t here = cursor_offset(&reader->in) - 1;
        uint64_t target = read_base62(reader);
        require(reader, target < here);
        if (!reader->muted && !reader->in.failed) {
            struct cursor resume = reader->in;
            cursor_seek(&reader->in, target);
            descend(reader, read);
            reader->reread += cursor_offset(&reader->in) - target;
            require(reader, reader->reread <= MAX_REREAD_BYTES);
            if (!reader->in.failed)
                reader->in = resume;
        }
    } else {
        read(reader);
    }
    reader->depth--;
}

/* Items up to an E. */
static size_t read_list(struct reader *reader, rule *read, const char *separator)
{
    size_t count = 0;
    for (; !reader->in.failed && !accept(reader, 'E'); count++) {
        show(reader, count ? separator : "");
        descend(reader, read);
    }
    return count;
}

static void read_tuple(struct reader *reader, rule *read)
{
    show(reader, "(");
    show(reader, read_list(reader, read, ", ") == 1 ? ",)" : ")");
}

static void skip_path(struct reader *reader)
{
    reader->muted++;
    descend(reader, read_type_path);
    reader->muted--;
}

/* Lifetimes count outward from the innermost binder; 0 is an erased one. */
static void show_lifetime(struct reader *reader, uint64_t index)
{
    require(reader, index <= reader->lifetimes);
    uint64_t ordinal = reader->lifetimes - index;
    if (index && ordinal < 26) {
        show(reader, (char[]){'\'', (char)('a' + ordinal), '\0'});
        return;
    }
    show(reader, "'_");
    if (index)
        show_number(reader, ordinal);
}

static void read_bound(struct reader *reader, rule *read)
{
    uint64_t outer = reader->lifetimes;
    uint64_t count = read_optional_number(reader, 'G');
    require(reader, count <= MAX_DEPTH);
    for (uint64_t i = 0; i < count && !reader->in.failed; i++) {
        show(reader, i ? ", " : "for<");
        reader->lifetimes++;
        show_lifetime(reader, 1);
    }
    show(reader, count ? "> " : "");
    read(reader);
    reader->lifetimes = outer;
}

static void read_generic_argument(struct reader *reader)
{
    if (accept(reader, 'L'))
        show_lifetime(reader, read_base62(reader));
    else
        descend(reader, accept(reader, 'K') ? read_constant : read_type);
}

static void read_nested_path(struct reader *reader, rule *read_parent)
{
    char space = (char)cursor_u8(&reader->in);
    descend(reader, read_parent);
    uint64_t ordinal = read_optional_number(reader, 's');
    struct identifier identifier = read_identifier(reader);
    if (space >= 'a' && space <= 'z') {
        show(reader, identifier.size ? "::" : "");
        show_identifier(reader, identifier);
        return;
    }
    require(reader, space >= 'A' && space <= 'Z');
    show(reader, "::{");
    show(reader, space == 'C' ? "closure" : space == 'S' ? "shim" : (char[]){space, '\0'});
    show(reader, identifier.size ? ":" : "");
    show_identifier(reader, identifier);
    show(reader, "#");
    show_number(reader, ordinal);
    show(reader, "}");
}

/* <Type> for M, <Type as Trait> for X and Y. M and X first say where the impl block is. */
static void read_impl_path(struct reader *reader, uint8_t tag)
{
    if (tag != 'Y') {
        read_optional_number(reader, 's');
        skip_path(reader);
    }
    show(reader, "<");
    descend(reader, read_type);
    if (tag != 'M') {
        show(reader, " as ");
        descend(reader, read_type_path);
    }
    show(reader, ">");
}

static void read_path(struct reader *reader, rule *read_parent, const char *before_arguments)
{
    uint8_t tag = cursor_u8(&reader->in);
    if (tag == 'C') {
        read_optional_number(reader, 's');
        show_identifier(reader, read_identifier(reader));
    } else if (tag == 'N') {
        read_nested_path(reader, read_parent);
    } else if (tag == 'I') {
        descend(reader, read_parent);
        show(reader, before_arguments);
        read_list(reader, read_generic_argument, ", ");
        show(reader, ">");
    } else {
        require(reader, tag == 'M' || tag == 'X' || tag == 'Y');
        read_impl_path(reader, tag);
    }
}

static void read_type_path(struct reader *reader)
{
    read_path(reader, read_type_path, "<");
}

static void read_value_path(struct reader *reader)
{
    read_path(reader, read_value_path, "::<");
}

static void read_abi(struct reader *reader)
{
    struct identifier abi =
        accept(reader, 'C') ? (struct identifier){"C", 1, false} : read_identifier(reader);
    show(reader, "extern \"");
    for (size_t i = 0; i < abi.size; i++)
        show_bytes(reader, abi.bytes[i] == '_' ? "-" : &abi.bytes[i], 1);
    show(reader, "\" ");
}

static void read_signature(struct reader *reader)
{
    show(reader, accept(reader, 'U') ? "unsafe " : "");
    if (accept(reader, 'K'))
        read_abi(reader);
    show(reader, "fn(");
    read_list(reader, read_type, ", ");
    show(reader, ")");
    if (!accept(reader, 'u')) {
        show(reader, " -> ");
        descend(reader, read_type);
    }
}

/* Associated types join the trait's own arguments, so its closing bracket is taken back. */
static void read_trait(struct reader *reader)
{
    descend(reader, read_type_path);
    while (accept(reader, 'p')) {
        rust_text *name = &reader->name;
        bool reopens = !reader->muted && name->count && name->items[name->count - 1] == '>';
        name->count -= reopens;
        show(reader, reopens ? ", " : "<");
        show_identifier(reader, read_identifier(reader));
        show(reader, " = ");
        descend(reader, accept(reader, 'K') ? read_constant : read_type);
        show(reader, ">");
    }
}

/* Not read_list: a back reference here stands for the trait's path alone, and its bindings follow. */
static void read_traits(struct reader *reader)
{
    for (const char *separator = ""; !reader->in.failed && !accept(reader, 'E'); separator = " + ") {
        show(reader, separator);
        read_trait(reader);
    }
}

static void read_dyn(struct reader *reader)
{
    show(reader, "dyn ");
    read_bound(reader, read_traits);
    require(reader, accept(reader, 'L'));
    uint64_t lifetime = read_base62(reader);
    if (lifetime) {
        show(reader, " + ");
        show_lifetime(reader, lifetime);
    }
}

static void read_reference(struct reader *reader, const char *mutability)
{
    show(reader, "&");
    uint64_t lifetime = accept(reader, 'L') ? read_base62(reader) : 0;
    if (lifetime) {
        show_lifetime(reader, lifetime);
        show(reader, " ");
    }
    show(reader, mutability);
    descend(reader, read_type);
}

static void read_array(struct reader *reader, bool has_length)
{
    show(reader, "[");
    descend(reader, read_type);
    if (has_length) {
        show(reader, "; ");
        descend(reader, read_constant);
    }
    show(reader, "]");
}

static void read_type(struct reader *reader)
{
    static const char *const basic[UINT8_MAX + 1] = {
        ['a'] = "i8",   ['b'] = "bool",  ['c'] = "char",  ['d'] = "f64", ['e'] = "str", ['f'] = "f32",
        ['h'] = "u8",   ['i'] = "isize", ['j'] = "usize", ['l'] = "i32", ['m'] = "u32", ['n'] = "i128",
        ['o'] = "u128", ['p'] = "_",     ['s'] = "i16",   ['t'] = "u16", ['u'] = "()",  ['v'] = "...",
        ['x'] = "i64",  ['y'] = "u64",   ['z'] = "!"};
    uint8_t tag = peek(reader);
    if (basic[tag]) {
        show(reader, basic[cursor_u8(&reader->in)]);
    } else if (accept(reader, 'R') || accept(reader, 'Q')) {
        read_reference(reader, tag == 'Q' ? "mut " : "");
    } else if (accept(reader, 'P') || accept(reader, 'O')) {
        show(reader, tag == 'O' ? "*mut " : "*const ");
        descend(reader, read_type);
    } else if (accept(reader, 'A') || accept(reader, 'S')) {
        read_array(reader, tag == 'A');
    } else if (accept(reader, 'T')) {
        read_tuple(reader, read_type);
    } else if (accept(reader, 'F')) {
        read_bound(reader, read_signature);
    } else if (accept(reader, 'D')) {
        read_dyn(reader);
    } else {
        read_type_path(reader);
    }
}

static void show_character(struct reader *reader, uint64_t code)
{
    char text[32];
    if (code == '\'' || code == '\\')
        snprintf(text, sizeof text, "'\\%c'", (char)code);
    else if (code >= ' ' && code <= '~')
        snprintf(text, sizeof text, "'%c'", (char)code);
    else
        snprintf(text, sizeof text, "'\\u{%" PRIx64 "}'", code);
    show(reader, text);
}

/* The constants of stable Rust: integers, bool and char. */
static void read_constant(struct reader *reader)
{
    if (accept(reader, 'p')) {
        show(reader, "_");
        return;
    }
    uint8_t type = cursor_u8(&reader->in);
    require(reader, type && strchr("abchijlmnostxy", type));
    show(reader, accept(reader, 'n') ? "-" : "");
    const char *digits = (const char *)reader->in.at; /* the symbol's NUL bounds these two reads */
    size_t size = strspn(digits, "0123456789abcdef");
    uint64_t value = size ? strtoull(digits, NULL, 16) : 0;
    cursor_skip(&reader->in, size);
    require(reader, accept(reader, '_'));
    if (type == 'b') {
        show(reader, value ? "true" : "false");
    } else if (type == 'c') {
        show_character(reader, value);
    } else if (size <= 2 * sizeof value) {
        show_number(reader, value);
    } else {
        show(reader, "0x");
        show_bytes(reader, digits, size);
    }
}

char *demangle_rust_v0(const char *symbol)
{
    struct reader reader = {.in = cursor_over(symbol + 2, strlen(symbol + 2))};
    descend(&reader, read_value_path);
    if (peek(&reader) >= 'A' && peek(&reader) <= 'Z') /* the crate that instantiated it */
        skip_path(&reader);
    AUTO_VEC rust_text name = reader.name;
    return reader.in.failed || !name.count ? NULL : rust_text_finish(&name, (const char *)reader.in.at);
}
