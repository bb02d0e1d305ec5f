/* Takes demangled names apart by their brackets. That is enough once operators, whose brackets do not pair,
 * are stepped over. A name that makes no sense comes out as some shorter text, never as a fault. */
#include "image/name.h"

#include "base/alloc.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#define ANONYMOUS "(anonymous namespace)::"

static bool starts_with(const char *text, const char *prefix)
{
    return *text == *prefix && strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

/* The length of the word "operator" at `at`, with any brackets that are its name; or 0. */
static size_t operator_length(const char *name, const char *at)
{
    static const char *const brackets[] = {"<=>", "<<", ">>", "->", "<", ">", "[]", " new[]", " delete[]"};
    size_t word = strlen("operator");
    if (!starts_with(at, "operator") || is_word_character(at[word]) ||
        (at > name && is_word_character(at[-1])))
        return 0;
    for (size_t i = 0; i < COUNT_OF(brackets); i++)
        if (starts_with(at + word, brackets[i]))
            return word + strlen(brackets[i]);
    return word;
}

/* Just past the bracket that closes the one at `at`, or the end of the name. */
static const char *group_end(const char *at)
{
    size_t round = 0, angle = 0; /* within ([{, < and > may be comparisons */
    do {
        if (strchr("([{", *at))
            round++;
        else if (round)
            round -= strchr(")]}", *at) != NULL;
        else if (*at == '<')
            angle++;
        else if (*at == '>' && at[-1] != '-')
            angle--;
    } while (*++at && (round || angle));
    return at;
}

static char *clone_start(char *name)
{
    static const char *const kinds[] = {"part.", "isra.",   "constprop.",  "lto_priv.",
                                        "llvm.", "__uniq.", "specialized."};
    char *clone = strstr(name, " [clone .");
    for (char *dot = name; !clone && (dot = strchr(dot, '.')); dot++)
        for (size_t i = 0; i < COUNT_OF(kinds); i++)
            if (starts_with(dot + 1, kinds[i]) && isdigit((unsigned char)dot[1 + strlen(kinds[i])]))
                clone = dot;
    return clone;
}

static void cut_parameters(char *name, bool only_qualifiers)
{
    char *close = strrchr(name, ')');
    if (!close || (close[1] && (close[1] != ' ' || strpbrk(close, ":>"))))
        return;
    if (only_qualifiers) {
        close[1] = '\0';
        return;
    }
    size_t depth = 0;
    for (char *at = close; at > name; at--) {
        depth += *at == ')';
        if (*at == '(' && --depth == 0) {
            *at = '\0';
            return;
        }
    }
}

/* Only a template's name shows a return type, and it ends at the last space outside brackets. */
static const char *skip_return_type(const char *name)
{
    if (!strstr(name, ">("))
        return name;
    const char *start = name;
    for (const char *at = name; *at && !operator_length(name, at);) {
        if (strchr("<([{", *at)) {
            bool is_parameters = *at == '(' && at > name && at[-1] != ' ' && !starts_with(at, ANONYMOUS);
            at = group_end(at);
            if (is_parameters)
                break;
        } else if (*at++ == ' ') {
            start = at;
        }
    }
    return start;
}

static void cut_arguments(char *name)
{
    char *out = name;
    const char *at = name;
    /* Rust's <Type>::method is Type::method, while <Type as Trait>::method has no shorter form. */
    const char *unwrapped = NULL;
    if (*at == '<' && strstr(at, " as "))
        *out++ = *at++;
    else if (*at == '<')
        unwrapped = group_end(at++) - 1;
    while (*at) {
        size_t kept = operator_length(name, at);
        if (kept) {
            out = (char *)memmove(out, at, kept) + kept;
            at += kept + starts_with(at + kept, " <");
        } else if (at == unwrapped) {
            at++;
        } else if (starts_with(at, ANONYMOUS)) {
            at += strlen(ANONYMOUS);
        } else if (starts_with(at, "::<") && !starts_with(at, "::<impl ")) {
            at = group_end(at + 2);
        } else if ((*at == '<' || (*at == '[' && !starts_with(at, "[clone "))) && out > name &&
                   out[-1] != ':' && out[-1] != '<') {
            at = group_end(at);
        } else {
            *out++ = *at++;
        }
    }
    *out = '\0';
}

static void cut_own_arguments(char *name)
{
    for (const char *at = name; *at;) {
        size_t kept = operator_length(name, at);
        const char *end = kept ? at + kept : strchr("<([{", *at) ? group_end(at) : at + 1;
        if (*at == '<' && at > name && (!*end || *end == '(')) {
            size_t length = (size_t)(at - name);
            while (length && strchr(": ", name[length - 1]))
                length--;
            memmove(name + length, end, strlen(end) + 1);
            return;
        }
        at = end;
    }
}

void name_without(const char *name, unsigned parts, char *out)
{
    if (parts & NAME_RETURN_TYPE)
        name = skip_return_type(name);
    memcpy(out, name, strlen(name) + 1);
    char *clone = parts & (NAME_CLONE | NAME_PARAMETERS | NAME_QUALIFIERS) ? clone_start(out) : NULL;
    if (clone)
        *clone = '\0';
    if (parts & (NAME_PARAMETERS | NAME_QUALIFIERS))
        cut_parameters(out, !(parts & NAME_PARAMETERS));
    if (parts & NAME_ARGUMENTS)
        cut_arguments(out);
    else if (parts & NAME_OWN_ARGUMENTS)
        cut_own_arguments(out);
}
