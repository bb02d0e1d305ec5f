/* regcomp() writes every repetition out, recurses on parentheses, and cannot be interrupted. So an expression
 * is weighed first. */
#include "patcher/where/regexp.h"

#include "base/error.h"

#include <regex.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define NESTING_MAX 100
#define WEIGHT_MAX 16384
#define OPTIONAL_WEIGHT 4 /* x{0,2} is (x(x)?)? */

/* The last character of the [...] that opens at `at`. */
static const char *bracket_end(const char *at)
{
    at += at[1] == '^';
    at += at[1] == ']';
    while (at[1] && *++at != ']') {
        const char *close = *at == '[' && at[1] && strchr(":.=", at[1]) ? strchr(at + 2, ']') : NULL;
        at = close ? close : at;
    }
    return at;
}

/* Steps to the end of a + or a {M,N}, and says how many times heavier it makes its item. */
static size_t take_copies(const char **at)
{
    if (**at == '+')
        return 2;
    char *end = NULL;
    size_t least = strtoul(*at + 1, &end, 10), most = *end == ',' ? strtoul(end + 1, &end, 10) : least;
    *at = *end == '}' ? end : end - 1;
    return least > WEIGHT_MAX || most > WEIGHT_MAX
               ? WEIGHT_MAX + 1
               : least + (most > least ? OPTIONAL_WEIGHT * (most - least) : 1);
}

/* Its weight is its length with the repetitions written out. */
static bool is_too_large(const char *source)
{
    size_t opened_at[NESTING_MAX], depth = 0, weight = 0, item_at = 0;
    for (const char *at = source; *at && weight <= WEIGHT_MAX; at++) {
        if (*at == '(') {
            if (depth == NESTING_MAX)
                return true;
            item_at = opened_at[depth++] = weight++;
        } else if (*at == ')' && depth) {
            item_at = opened_at[--depth];
        } else if (*at == '+' || *at == '{') {
            weight = item_at + (weight - item_at) * take_copies(&at) + 1;
        } else if (*at == '*' || *at == '?') {
            weight++;
        } else {
            item_at = weight++;
            at = *at == '[' ? bracket_end(at) : at + (*at == '\\' && at[1]);
        }
    }
    return weight > WEIGHT_MAX;
}

static struct error *compile(const char *source, regex_t *expression)
{
    if (is_too_large(source))
        return error_new(
            "the regular expression '%.60s' is too large: it may have %d characters with its repetitions "
            "written out, and parentheses %d deep",
            source, WEIGHT_MAX, NESTING_MAX);
    if (regcomp(expression, source, REG_EXTENDED | REG_NOSUB) != 0)
        return error_new("'%s' is not a POSIX regular expression", source);
    return NULL;
}

static void free_expression(void *expression)
{
    regfree(expression);
    free(expression);
}

static void match(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count;
    const char *source = (const char *)sqlite3_value_text(arguments[0]);
    const char *text = (const char *)sqlite3_value_text(arguments[1]);
    regex_t *kept = sqlite3_get_auxdata(context, 0);
    AUTO_FREE regex_t *fresh = kept || !source ? NULL : NEW(regex_t);
    AUTO_ERROR struct error *error = fresh ? compile(source, fresh) : NULL;
    if (error) {
        sqlite3_result_error(context, error->message, -1);
        return;
    }
    if (source && text)
        sqlite3_result_int(context, regexec(kept ? kept : fresh, text, 0, NULL, 0) == 0);
    if (fresh)
        sqlite3_set_auxdata(context, 0, TAKE(fresh), free_expression);
}

void regexp_define(sqlite3 *db)
{
    sqlite3_create_function(db, "regexp", 2, SQLITE_UTF8, NULL, match, NULL, NULL);
}
