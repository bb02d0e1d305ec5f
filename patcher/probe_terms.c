/* The values of a probe, and its condition on them. */
#include "patcher/probe_parser.h"

#include <errno.h>

#define NESTING_MAX 32

/* The outcomes of a part of a condition that lead nowhere yet: a bit for each test. */
struct exits {
    uint32_t if_true, if_false;
};

static const char *next(struct parser *parser)
{
    return parser->at += strspn(parser->at, BLANKS);
}

static bool take(struct parser *parser, const char *token)
{
    const char *at = next(parser);
    if (is_word_character(*token) ? !is_word(at, token) : strncmp(at, token, strlen(token)) != 0)
        return false;
    parser->at += strlen(token);
    return true;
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
    return probe_mistake(parser, parser->at, "expected a type: i8, i16, i32, i64, u8, u16, u32 or u64");
}

static struct error *parse_value(struct parser *parser, struct probe_term *term, const char *expected)
{
    static const char *const sources[] = {"arg0", "arg1", "arg2", "arg3", "arg4", "arg5", "retval"};
    const char *start = next(parser);
    *term = (struct probe_term){0};
    while (term->source < COUNT_OF(sources) && !take(parser, sources[term->source]))
        term->source++;
    if (term->source == COUNT_OF(sources) && *start == '*')
        return probe_mistake(parser, start, "a probe cannot follow a pointer, but a --hook can");
    if (term->source == COUNT_OF(sources))
        return probe_mistake(parser, start,
                             begins_value(start) ? "the arguments are arg0 to arg5" : expected);
    bool is_return = parser->probe->kind == PROBE_RETURN;
    if (is_return && term->source != PROBE_RETVAL)
        return probe_mistake(parser, start, "the arguments are gone at a return, which has only retval");
    if (!is_return && term->source == PROBE_RETVAL)
        return probe_mistake(parser, start,
                             "retval is known only at a return: write FUNCTION:return(retval)");
    return take(parser, ":") ? parse_type(parser, term) : NULL;
}

static const struct probe_term *listed_value(const struct probe *probe, uint8_t source)
{
    for (size_t i = 0; i < probe->value_count; i++)
        if (probe->values[i].source == source)
            return &probe->values[i];
    return NULL;
}

struct error *probe_parse_values(struct parser *parser)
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
            return probe_mistake(parser, start, "this value is already in the list");
        probe->values[probe->value_count++] = term;
    } while (take(parser, ","));
    return take(parser, ")") ? NULL : probe_mistake(parser, parser->at, "expected ',' or ')'");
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
    if (!isdigit((unsigned char)*digits) || is_word_character(*end) || *end == '.')
        return probe_mistake(parser, start, "expected a whole number, such as 4096, 0x1000 or -1");
    if (errno || (is_negative && amount > (uint64_t)INT64_MAX + 1))
        return probe_mistake(parser, start, "this number does not fit 64 bits");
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
    return probe_mistake(parser, parser->at, "expected ==, !=, <, <=, > or >=");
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
        return probe_mistake(parser, start, "this compares two numbers");
    if (test.is_unsigned && test.right.is_signed && test.right.constant < 0)
        return probe_mistake(parser, start, "a u64 is never negative: make it an i64");
    if ((test.comparison == COMPARE_EQUAL || test.comparison == COMPARE_UNEQUAL) &&
        is_never_equal(&test.left, &test.right))
        return probe_mistake(parser, start, "a value of this type is never that number");
    if (probe->test_count == PROBE_TESTS_MAX)
        return probe_mistake(parser, start, "a condition has at most 16 comparisons");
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

static struct error *parse_any(struct parser *parser, struct exits *exits);

static struct error *parse_group(struct parser *parser, struct exits *exits)
{
    if (!take(parser, "("))
        return parse_test(parser, exits);
    if (++parser->depth > NESTING_MAX)
        return probe_mistake(parser, parser->at - 1, "the parentheses are nested too deeply");
    TRY(parse_any(parser, exits));
    parser->depth--;
    return take(parser, ")") ? NULL : probe_mistake(parser, parser->at, "expected 'and', 'or' or ')'");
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

struct error *probe_parse_condition(struct parser *parser)
{
    if (!*next(parser))
        return NULL;
    if (!take(parser, "if"))
        return probe_mistake(parser, parser->at, "expected 'if' or the end");
    struct exits exits = {0};
    TRY(parse_any(parser, &exits));
    lead_to(parser->probe, (struct exits){.if_true = exits.if_true}, PROBE_ACCEPT);
    lead_to(parser->probe, (struct exits){.if_false = exits.if_false}, PROBE_REJECT);
    return *next(parser) ? probe_mistake(parser, parser->at, "expected 'and', 'or' or the end") : NULL;
}
