#include "report/text/shorten.h"

#include "base/vec.h"
#include "report/text/text.h"

#define ELLIPSIS "…"

char *shorten_end(const char *text, size_t width)
{
    if (text_width(text) <= width)
        return text_copy(text);
    const char *end = text;
    size_t used = 1;
    for (const char *next = text; (used += glyph_width(text_next_glyph(&next))) <= width && *next;)
        end = next;
    return text_format("%.*s" ELLIPSIS, (int)(end - text), text);
}

char *shorten_start(const char *text, size_t width)
{
    size_t left = text_width(text);
    if (left <= width)
        return text_copy(text);
    while (*text && left + 1 > width)
        left -= glyph_width(text_next_glyph(&text));
    return text_format(ELLIPSIS "%s", text);
}

/* The length of "operator<<" and its like at `at`, whose brackets pair with nothing; or 0. */
static size_t operator_length(const char *at)
{
    static const char word[] = "operator";
    if (strncmp(at, "->", 2) == 0)
        return 2;
    if (strncmp(at, word, strlen(word)) != 0)
        return 0;
    at += strlen(word);
    return strlen(word) + (strncmp(at, "()", 2) == 0 ? 2 : strspn(at, "<>=-"));
}

/* Empties the brackets of one kind that lie `level` deep, counting from 1. A bracket that opens the name or
 * one of its parts, as in Rust's "<T as Trait>::f" or Go's "pkg.(*T).f", holds the subject and does not
 * count. */
static char *empty_brackets(const char *name, const char pair[2], size_t level)
{
    VEC(char) result = {0};
    size_t depth = 0;
    for (const char *at = name; *at;) {
        size_t length = operator_length(at);
        bool closes = !length && *at == pair[1] && depth > 0;
        bool opens = !length && *at == pair[0] && (depth > 0 || (at != name && !strchr(".:", at[-1])));
        depth -= closes;
        for (const char *end = at + (length ? length : 1); at < end; at++)
            if (depth < level)
                VEC_PUSH(&result, *at);
        depth += opens;
        for (const char *dots = ELLIPSIS; opens && depth == level && *at != pair[1] && *dots; dots++)
            VEC_PUSH(&result, *dots);
    }
    VEC_PUSH(&result, '\0');
    return result.items;
}

char *shorten_name(const char *name, size_t width)
{
    static const struct {
        const char *pair;
        size_t level;
    } steps[] = {{"<>", 2}, {"()", 1}, {"<>", 1}};
    AUTO_FREE char *text = text_copy(name);
    for (size_t i = 0; i < COUNT_OF(steps) && text_width(text) > width; i++) {
        char *shorter = empty_brackets(text, steps[i].pair, steps[i].level);
        free(text);
        text = shorter;
    }
    if (text_width(text) <= width)
        return TAKE(text);
    const char *last = text;
    for (const char *scope = text; (scope = strstr(scope, "::")); scope += 2) {
        last = scope + 2;
        if (text_width(last) < width)
            return text_format(ELLIPSIS "%s", last);
    }
    /* Plain names share their start (a library's prefix, a module before "+0x") more often than their end. */
    AUTO_FREE char *start = shorten_end(last, width / 3 + 1);
    AUTO_FREE char *end = shorten_start(last, width - text_width(start) + 1);
    if (text_width(last) <= width || width < 4)
        return shorten_end(last, width);
    return text_format("%s%s", start, end + strlen(ELLIPSIS));
}

static size_t branches_length(const char *label)
{
    static const char *const pieces[] = {"│ ", "├ ", "└ ", "┌ ", "  "};
    const char *at = label;
    for (size_t i = 0; i < COUNT_OF(pieces);) {
        bool is_there = strncmp(at, pieces[i], strlen(pieces[i])) == 0;
        at += is_there ? strlen(pieces[i]) : 0;
        i = is_there ? 0 : i + 1;
    }
    return (size_t)(at - label);
}

char *shorten_label(const char *label, size_t width)
{
    if (text_width(label) <= width)
        return text_copy(label);
    size_t length = branches_length(label);
    const char *start = label + length, *mark = strstr(start, INLINED_MARK);
    AUTO_FREE char *name = text_format("%.*s", (int)(mark ? (size_t)(mark - start) : strlen(start)), start);
    AUTO_FREE char *drawn = text_format("%.*s", (int)length, label);
    AUTO_FREE char *branches = shorten_start(drawn, width / 2);
    size_t room = width - text_width(branches);
    const char *end = !mark                                                 ? ""
                      : text_width(name) + strlen(INLINED_MARK "]") <= room ? INLINED_MARK "]"
                                                                            : " [inl]";
    AUTO_FREE char *shorter = shorten_name(name, room > strlen(end) ? room - strlen(end) : 1);
    return text_format("%s%s%s", branches, shorter, end);
}
