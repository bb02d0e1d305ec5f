/* The place of a probe. It may be a C++ name with parentheses of its own, so its end is found first. */
#include "patcher/probe_parser.h"

#define USDT_PREFIX "usdt:"
#define RETURN_SUFFIX ":return"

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

static struct error *parse_usdt(struct parser *parser, const char *end)
{
    const char *provider = parser->at + strlen(USDT_PREFIX);
    const char *colon = memchr(provider, ':', (size_t)(end - provider));
    if (!colon || colon + 1 == end)
        return probe_mistake(parser, end, "expected usdt:PROVIDER:NAME");
    const char *stray = colon + 1 + strcspn(colon + 1, BLANKS ":@()");
    if (stray < end)
        return probe_mistake(parser, stray, "expected '(', 'if' or the end after usdt:PROVIDER:NAME");
    parser->probe->kind = PROBE_USDT;
    parser->probe->provider = text_format("%.*s", (int)(colon - provider), provider);
    parser->probe->name = text_format("%.*s", (int)(end - colon - 1), colon + 1);
    return NULL;
}

static bool is_one_of(const char *text, const char *const *words)
{
    while (*words && !is_word(text, *words))
        words++;
    return *words;
}

/* The right form of all from `at` on, if an ending that other tools have begins there; or NULL. A name may
 * itself hold blanks and single colons, as in "operator new" and "f[abi:cxx11]", so only these few words are
 * not taken for a part of it. */
static char *mend_ending(const char *at)
{
    static const char *const entries[] = {"entry", "enter", NULL}, *const returns[] = {"exit", "ret",
                                                                                       "return", NULL};
    const char *word = at + 1, *rest = word;
    if (!strchr(" :%", *at) || !is_word_character(*word))
        return NULL;
    while (is_word_character(*rest))
        rest++;
    if (is_word(word, "retval") || (is_one_of(word, returns) && *rest == ' ' && is_word(rest + 1, "retval")))
        return text_copy(RETURN_SUFFIX "(retval)");
    if (begins_value(word) && rest == word + strlen("arg0"))
        return text_format("(%.4s)", word);
    if (*at == ' ' || !(is_one_of(word, entries) || is_one_of(word, returns)))
        return NULL;
    return text_format("%s%s", is_one_of(word, returns) ? RETURN_SUFFIX : "", rest);
}

static struct error *check_name(const struct parser *parser, const char *start, const char *end)
{
    int depth = 0;
    for (const char *at = start; at < end; at++) {
        if (iscntrl((unsigned char)*at))
            return probe_mistake(parser, at, "a name has no control characters");
        depth += (*at == '(' || *at == '<') - (*at == ')' || *at == '>');
        AUTO_FREE char *form = !depth && at > start && at[-1] != ':' ? mend_ending(at) : NULL;
        if (form) {
            AUTO_FREE char *what = text_format("this is no part of a function's name; write '%.*s%s'",
                                               (int)(trim_end(start, at) - start), start, form);
            return probe_mistake(parser, at + (*at == ' '), what);
        }
    }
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
        return probe_mistake(parser, start, "expected a function or usdt:PROVIDER:NAME");
    TRY(check_name(parser, start, end));
    AUTO_FREE char *pattern = text_format("%.*s", (int)(end - start), start);
    AUTO_ERROR struct error *error = pattern_parse(pattern, &parser->probe->pattern);
    return error ? probe_mistake(parser, start, error->message) : NULL;
}

struct error *probe_parse_place(struct parser *parser)
{
    const char *start = parser->at += strspn(parser->at, BLANKS);
    const char *values = find_values(start, trim_end(start, find_condition(start)));
    TRY(parse_place(parser, trim_end(start, values)));
    parser->at = values;
    return NULL;
}
