/* A probe is PLACE[(VALUES)] [if CONDITION]. The place may be a C++ name with parentheses of its own, so the
 * text is first cut into those three, and then each is read from left to right. */
#include "patcher/probe.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>

#define USDT_PREFIX "usdt:"
#define RETURN_SUFFIX ":return"
#define BLANKS " \t\r\n"

enum {
    NESTING_MAX = 32,
};

struct parser {
    const char *text, *at;
    struct probe *probe;
    unsigned depth;
};

/* The outcomes of a part of a condition that lead nowhere yet: a bit for each test. */
struct exits {
    uint32_t if_true, if_false;
};

static struct error *mistake(const struct parser *parser, const char *at, const char *what)
{
    AUTO_FREE char *line = text_copy(parser->text);
    for (char *byte = line; *byte; byte++)
        if (iscntrl((unsigned char)*byte))
            *byte = ' ';
    int column = 0;
    for (const char *byte = parser->text; byte < at; byte++)
        column += (*byte & 0xc0) != 0x80;
    return error_new("at character %d, %s\n  %s\n  %*s^", column + 1, what, line, column, "");
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

static bool is_word(const char *text, const char *word)
{
    return word_length(text) == strlen(word) && strncmp(text, word, strlen(word)) == 0;
}

static const char *next(struct parser *parser)
{
    return parser->at += strspn(parser->at, BLANKS);
}

static bool take(struct parser *parser, const char *token)
{
    const char *at = next(parser);
    if (word_length(token) ? !is_word(at, token) : strncmp(at, token, strlen(token)) != 0)
        return false;
    parser->at += strlen(token);
    return true;
}

/* Cutting the text. */

static const char *trim_end(const char *start, const char *end)
{
    while (end > start && strchr(BLANKS, end[-1]))
        end--;
    return end;
}

static bool ends_with(const char *start, const char *end, const char *suffix)
{
    size_t length = strlen(suffix);
    return (size_t)(end - start) >= length && strncmp(end - length, suffix, length) == 0;
}

static const char *find_condition(const char *text)
{
    const char *at = text;
    while (*at && !(is_word(at, "if") && (at == text || strchr(BLANKS ")", at[-1]))))
        at++;
    return at;
}

static bool begins_value(const char *text)
{
    text += strspn(text, BLANKS);
    return (strncmp(text, "arg", 3) == 0 && isdigit((unsigned char)text[3])) || is_word(text, "retval");
}

/* Whether the parentheses from `open` to `end` are those of a C++ name. */
static bool is_parameter_list(const char *name, const char *open, const char *end)
{
    static const char *const types[] = {"bool",     "char",     "short",    "int",     "long",
                                        "float",    "double",   "unsigned", "signed",  "__int128",
                                        "char16_t", "char32_t", "void",     "char8_t", "wchar_t"};
    const char *first = open + 1 + strspn(open + 1, BLANKS);
    if (*first == ')')
        return ends_with(name, open, "operator");
    if (ends_with(name, open, RETURN_SUFFIX))
        return false;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (is_word(first, types[i]))
            return true;
    return isupper((unsigned char)*first) || memmem(name, (size_t)(end - name), "::", 2) ||
           strcspn(first, "*&<.") < (size_t)(end - first);
}

/* Where the list of values opens, or `end`. */
static const char *find_values(const char *start, const char *end)
{
    for (const char *at = start; at < end; at++)
        if (*at == '(' && begins_value(at + 1 + strspn(at + 1, "*&")))
            return at;
    if (ends_with(start, end, "("))
        return end - 1;
    if (!ends_with(start, end, ")"))
        return end;
    size_t depth = 0;
    for (const char *at = end; at-- > start;) {
        depth += *at == ')';
        if (*at == '(' && !--depth)
            return is_parameter_list(start, at, end) ? end : at;
    }
    return end;
}

/* The place. */

static struct error *parse_usdt(struct parser *parser, const char *end)
{
    const char *provider = parser->at + strlen(USDT_PREFIX);
    const char *colon = memchr(provider, ':', (size_t)(end - provider));
    if (!colon || colon + 1 == end)
        return mistake(parser, end, "expected usdt:PROVIDER:NAME");
    const char *stray = colon + 1 + strcspn(colon + 1, BLANKS ":@()");
    if (stray < end)
        return mistake(parser, stray, "expected '(', 'if' or the end after usdt:PROVIDER:NAME");
    parser->probe->kind = PROBE_USDT;
    parser->probe->provider = text_format("%.*s", (int)(colon - provider), provider);
    parser->probe->name = text_format("%.*s", (int)(end - colon - 1), colon + 1);
    return NULL;
}

static struct error *parse_place(struct parser *parser, const char *end)
{
    const char *start = parser->at;
    if (strncmp(start, USDT_PREFIX, strlen(USDT_PREFIX)) == 0 && start[strlen(USDT_PREFIX)] != ':')
        return parse_usdt(parser, end);
    if (ends_with(start, end, RETURN_SUFFIX) && !ends_with(start, end, ":" RETURN_SUFFIX)) {
        parser->probe->kind = PROBE_RETURN;
        end -= strlen(RETURN_SUFFIX);
    }
    if (start == end)
        return mistake(parser, start, "expected a function or usdt:PROVIDER:NAME");
    for (const char *at = start; at < end; at++)
        if (iscntrl((unsigned char)*at))
            return mistake(parser, at, "a name has no control characters");
    AUTO_FREE char *pattern = text_format("%.*s", (int)(end - start), start);
    AUTO_ERROR struct error *error = pattern_parse(pattern, &parser->probe->pattern);
    return error ? mistake(parser, start, error->message) : NULL;
}

/* Values. */

static struct error *parse_type(struct parser *parser, struct probe_term *term)
{
    static const char *const types[] = {"i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64"};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (take(parser, types[i])) {
            term->size = (uint8_t)(1U << (i / 2));
            term->is_signed = *types[i] == 'i';
            return NULL;
        }
    return mistake(parser, parser->at, "expected a type: i8, i16, i32, i64, u8, u16, u32 or u64");
}

static struct error *parse_value(struct parser *parser, struct probe_term *term, const char *expected)
{
    static const char *const sources[] = {"arg0", "arg1", "arg2", "arg3", "arg4", "arg5", "retval"};
    const char *start = next(parser);
    *term = (struct probe_term){0};
    while (term->source < COUNT_OF(sources) && !take(parser, sources[term->source]))
        term->source++;
    if (term->source == COUNT_OF(sources) && *start == '*')
        return mistake(parser, start, "a probe cannot follow a pointer, but a --hook can");
    if (term->source == COUNT_OF(sources))
        return mistake(parser, start, begins_value(start) ? "the arguments are arg0 to arg5" : expected);
    bool is_return = parser->probe->kind == PROBE_RETURN;
    if (is_return && term->source != PROBE_RETVAL)
        return mistake(parser, start, "the arguments are gone at a return, which has only retval");
    if (!is_return && term->source == PROBE_RETVAL)
        return mistake(parser, start, "retval is known only at a return: write FUNCTION:return(retval)");
    return take(parser, ":") ? parse_type(parser, term) : NULL;
}

static const struct probe_term *listed_value(const struct probe *probe, uint8_t source)
{
    for (size_t i = 0; i < probe->value_count; i++)
        if (probe->values[i].source == source)
            return &probe->values[i];
    return NULL;
}

static struct error *parse_values(struct parser *parser)
{
    struct probe *probe = parser->probe;
    if (!take(parser, "(") || take(parser, ")"))
        return NULL;
    do {
        const char *start = next(parser);
        struct probe_term term;
        TRY(parse_value(parser, &term,
                        probe->kind == PROBE_RETURN ? "expected retval" : "expected one of arg0 to arg5"));
        if (listed_value(probe, term.source))
            return mistake(parser, start, "this value is already in the list");
        probe->values[probe->value_count++] = term;
    } while (take(parser, ","));
    return take(parser, ")") ? NULL : mistake(parser, parser->at, "expected ',' or ')'");
}

/* The condition. */

/* It is unsigned only if it has to be. */
static struct error *parse_constant(struct parser *parser, struct probe_term *term)
{
    const char *start = parser->at;
    bool is_negative = *start == '-';
    const char *digits = start + is_negative;
    char *end = NULL;
    errno = 0;
    uint64_t amount = strtoull(digits, &end, strncasecmp(digits, "0x", 2) == 0 ? 16 : 10);
    if (!isdigit((unsigned char)*digits) || word_length(end) || *end == '.')
        return mistake(parser, start, "expected a whole number, such as 4096, 0x1000 or -1");
    if (errno || (is_negative && amount > (uint64_t)INT64_MAX + 1))
        return mistake(parser, start, "this number does not fit 64 bits");
    *term = (struct probe_term){.source = PROBE_CONSTANT,
                                .size = sizeof amount,
                                .is_signed = is_negative || amount <= INT64_MAX,
                                .constant = (int64_t)(is_negative ? -amount : amount)};
    parser->at = end;
    return NULL;
}

static struct error *parse_term(struct parser *parser, struct probe_term *term)
{
    const char *start = next(parser);
    if (*start == '-' || isdigit((unsigned char)*start))
        return parse_constant(parser, term);
    TRY(parse_value(parser, term,
                    parser->probe->kind == PROBE_RETURN ? "expected retval or a number"
                                                        : "expected one of arg0 to arg5, or a number"));
    const struct probe_term *listed = listed_value(parser->probe, term->source);
    if (!term->size && listed)
        *term = *listed;
    return NULL;
}

static struct error *parse_comparison(struct parser *parser, enum probe_comparison *comparison)
{
    static const struct {
        const char *sign;
        enum probe_comparison comparison;
    } signs[] = {{"==", COMPARE_EQUAL},    {"!=", COMPARE_UNEQUAL}, {"<=", COMPARE_AT_MOST},
                 {">=", COMPARE_AT_LEAST}, {"<", COMPARE_LESS},     {">", COMPARE_GREATER}};
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (take(parser, signs[i].sign)) {
            *comparison = signs[i].comparison;
            return NULL;
        }
    return mistake(parser, parser->at, "expected ==, !=, <, <=, > or >=");
}

static void put_constant_right(struct probe_test *test)
{
    static const enum probe_comparison mirrored[] = {
        [COMPARE_EQUAL] = COMPARE_EQUAL,  [COMPARE_UNEQUAL] = COMPARE_UNEQUAL,
        [COMPARE_LESS] = COMPARE_GREATER, [COMPARE_AT_MOST] = COMPARE_AT_LEAST,
        [COMPARE_GREATER] = COMPARE_LESS, [COMPARE_AT_LEAST] = COMPARE_AT_MOST};
    if (test->left.source == PROBE_CONSTANT)
        *test = (struct probe_test){
            .left = test->right, .right = test->left, .comparison = mirrored[test->comparison]};
}

static bool is_u64(const struct probe_term *term)
{
    return term->size == sizeof(uint64_t) && !term->is_signed;
}

/* Such as a u32 and -1, or an i32 and 0xffffffff. */
static bool is_never_equal(const struct probe_term *value, const struct probe_term *number)
{
    if (number->source != PROBE_CONSTANT || !value->size || value->size == sizeof(uint64_t))
        return false;
    uint64_t range = UINT64_C(1) << 8 * value->size;
    return (uint64_t)number->constant + (value->is_signed ? range / 2 : 0) >= range;
}

static struct error *parse_test(struct parser *parser, struct exits *exits)
{
    struct probe *probe = parser->probe;
    const char *start = next(parser);
    struct probe_test test = {0};
    TRY(parse_term(parser, &test.left));
    TRY(parse_comparison(parser, &test.comparison));
    TRY(parse_term(parser, &test.right));
    put_constant_right(&test);
    test.is_unsigned = is_u64(&test.left) || is_u64(&test.right);
    if (test.left.source == PROBE_CONSTANT)
        return mistake(parser, start, "this compares two numbers");
    if (test.is_unsigned && test.right.is_signed && test.right.constant < 0)
        return mistake(parser, start, "a u64 is never negative: make it an i64");
    if ((test.comparison == COMPARE_EQUAL || test.comparison == COMPARE_UNEQUAL) &&
        is_never_equal(&test.left, &test.right))
        return mistake(parser, start, "a value of this type is never that number");
    if (probe->test_count == PROBE_TESTS_MAX)
        return mistake(parser, start, "a condition has at most 16 comparisons");
    *exits = (struct exits){1U << probe->test_count, 1U << probe->test_count};
    probe->tests[probe->test_count++] = test;
    return NULL;
}

static void lead_to(struct probe *probe, struct exits exits, uint8_t target)
{
    for (size_t i = 0; i < probe->test_count; i++) {
        if (exits.if_true >> i & 1)
            probe->tests[i].if_true = target;
        if (exits.if_false >> i & 1)
            probe->tests[i].if_false = target;
    }
}

// NOLINTBEGIN(misc-no-recursion): at most NESTING_MAX deep
static struct error *parse_any(struct parser *parser, struct exits *exits);

static struct error *parse_group(struct parser *parser, struct exits *exits)
{
    if (!take(parser, "("))
        return parse_test(parser, exits);
    if (++parser->depth > NESTING_MAX)
        return mistake(parser, parser->at - 1, "the parentheses are nested too deeply");
    TRY(parse_any(parser, exits));
    parser->depth--;
    return take(parser, ")") ? NULL : mistake(parser, parser->at, "expected 'and', 'or' or ')'");
}

static struct error *parse_all(struct parser *parser, struct exits *exits)
{
    TRY(parse_group(parser, exits));
    while (take(parser, "and") || take(parser, "&&")) {
        struct exits before = *exits;
        lead_to(parser->probe, (struct exits){.if_true = before.if_true}, parser->probe->test_count);
        TRY(parse_group(parser, exits));
        exits->if_false |= before.if_false;
    }
    return NULL;
}

static struct error *parse_any(struct parser *parser, struct exits *exits)
{
    TRY(parse_all(parser, exits));
    while (take(parser, "or") || take(parser, "||")) {
        struct exits before = *exits;
        lead_to(parser->probe, (struct exits){.if_false = before.if_false}, parser->probe->test_count);
        TRY(parse_all(parser, exits));
        exits->if_true |= before.if_true;
    }
    return NULL;
}
// NOLINTEND(misc-no-recursion)

static struct error *parse_condition(struct parser *parser)
{
    if (!*next(parser))
        return NULL;
    if (!take(parser, "if"))
        return mistake(parser, parser->at, "expected 'if' or the end");
    struct exits exits = {0};
    TRY(parse_any(parser, &exits));
    lead_to(parser->probe, (struct exits){.if_true = exits.if_true}, PROBE_ACCEPT);
    lead_to(parser->probe, (struct exits){.if_false = exits.if_false}, PROBE_REJECT);
    return *next(parser) ? mistake(parser, parser->at, "expected 'and', 'or' or the end") : NULL;
}

static struct error *parse(struct parser *parser)
{
    const char *start = next(parser);
    const char *values = find_values(start, trim_end(start, find_condition(start)));
    TRY(parse_place(parser, trim_end(start, values)));
    parser->at = values;
    TRY(parse_values(parser));
    return parse_condition(parser);
}

static void probe_free(struct probe *probe)
{
    free(probe->text);
    pattern_free(&probe->pattern);
    free(probe->provider);
    free(probe->name);
    *probe = (struct probe){0};
}

struct error *probe_parse(const char *text, struct probe *probe)
{
    *probe = (struct probe){.text = text_copy(text)};
    struct error *error = parse(&(struct parser){.text = text, .at = text, .probe = probe});
    if (error)
        probe_free(probe);
    return error;
}

void probes_free(user_probe_vec *probes)
{
    VEC_EACH (probe, probes)
        probe_free(probe);
    VEC_FREE(probes);
}

/* DTrace, and so the manuals of programs, write query-start for query__start. */
static bool usdt_name_matches(const char *wanted, const char *name)
{
    if (fnmatch(wanted, name, 0) == 0)
        return true;
    AUTO_FREE char *dashed = text_copy(name);
    for (char *at = dashed; (at = strstr(at, "__"));) {
        *at++ = '-';
        memmove(at, at + 1, strlen(at));
    }
    return fnmatch(wanted, dashed, 0) == 0;
}

bool probe_names_usdt(const struct probe *probe, const struct usdt *usdt)
{
    return probe->kind == PROBE_USDT && fnmatch(probe->provider, usdt->provider, 0) == 0 &&
           usdt_name_matches(probe->name, usdt->name);
}

static const char *why_term_unreadable(const struct probe_term *term, const struct usdt *usdt)
{
    if (term->source == PROBE_CONSTANT)
        return NULL;
    if (term->source >= usdt->argument_count)
        return "the static probe has fewer arguments than were asked for";
    if (usdt->arguments[term->source].kind == OPERAND_UNREADABLE)
        return "an argument of the static probe is no integer, or is kept where tripline cannot read it";
    return NULL;
}

const char *probe_why_unreadable(const struct probe *probe, const struct usdt *usdt)
{
    const char *why = NULL;
    for (size_t i = 0; !why && i < probe->value_count; i++)
        why = why_term_unreadable(&probe->values[i], usdt);
    for (size_t i = 0; !why && i < probe->test_count; i++) {
        why = why_term_unreadable(&probe->tests[i].left, usdt);
        why = why ? why : why_term_unreadable(&probe->tests[i].right, usdt);
    }
    return why;
}
