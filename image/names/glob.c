#include "image/glob.h"

#include "base/vec.h"
#include "image/demangle.h"

#include <ctype.h>
#include <fnmatch.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define MAX_POINTERS 8 /* the stars of one type */

static bool follows(const char *text, const char *at, const char *before)
{
    size_t length = strlen(before);
    return (size_t)(at - text) >= length && memcmp(at - length, before, length) == 0;
}

static bool star_is_literal(const char *text, const char *at)
{
    if ((follows(text, at, "operator") && (at == text + 8 || strchr(": *", at[-9]))) ||
        follows(text, at, "operator->"))
        return true;
    if (follows(text, at, ".(") && (isalpha((unsigned char)at[1]) || at[1] == '_'))
        return true;
    const char *type_end = at;
    while (type_end > text && type_end[-1] == '*' && at - type_end < MAX_POINTERS)
        type_end--;
    if (type_end == text || !(isalnum((unsigned char)type_end[-1]) || type_end[-1] == '>'))
        return false;
    const char *next = at + strspn(at, "*&");
    return *next && (strchr("),>", *next) || strncmp(next, " const", 6) == 0);
}

/* The length of the class that starts at `at`, or 0. */
static size_t class_length(const char *at)
{
    if (*at != '[')
        return 0;
    const char *named = strncmp(at, "[[:", 3) == 0 ? strstr(at, ":]]") : NULL;
    if (named)
        return (size_t)(named - at) + 3;
    size_t inside = strspn(at + 1, LETTERS "0123456789!^-");
    return inside && at[1 + inside] == ']' ? inside + 2 : 0;
}

static char *translate(const char *text, bool with_classes)
{
    char *result = alloc_zeroed(2 * strlen(text) + 1, 1), *out = result;
    for (const char *at = text; *at;) {
        size_t whole = *at == '\\' && at[1] ? 2 : with_classes ? class_length(at) : 0;
        if (!whole && (*at == '[' || *at == '\\' || (*at == '*' && star_is_literal(text, at))))
            *out++ = '\\';
        for (const char *end = at + (whole ? whole : 1); at < end;)
            *out++ = *at++;
    }
    return result;
}

static char *longest_word(const char *text)
{
    char *best = NULL;
    for (const char *at = text; *at;) {
        size_t length = strspn(at, LETTERS);
        bool is_in_number = at > text && isdigit((unsigned char)at[-1]); /* 0xff, 1ul */
        if (!is_in_number && length > (best ? strlen(best) : 2)) {
            AUTO_FREE char *word = text_format("%.*s", (int)length, at);
            if (!demangle_may_invent(word)) {
                free(best);
                best = TAKE(word);
            }
        }
        size_t skipped = length ? length : class_length(at);
        at += skipped ? skipped : 1;
    }
    return best;
}

struct glob glob_compile(const char *text)
{
    struct glob glob = {translate(text, true), translate(text, false), longest_word(text)};
    if (strcmp(glob.with_classes, glob.without_classes) == 0)
        free(TAKE(glob.without_classes));
    return glob;
}

bool glob_matches(const struct glob *glob, const char *name)
{
    return fnmatch(glob->with_classes, name, 0) == 0 ||
           (glob->without_classes && fnmatch(glob->without_classes, name, 0) == 0);
}

void glob_free(struct glob *glob)
{
    free(glob->with_classes);
    free(glob->without_classes);
    free(glob->word);
    *glob = (struct glob){0};
}
