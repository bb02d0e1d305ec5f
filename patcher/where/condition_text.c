/* One pass over a condition's words, before SQLite sees them. It drops comments, of which SQL lacks the #
 * kind, and finds the patterns. It also gives each relation the row as a first argument, or else SQLite would
 * work out a subquery that holds one only once, for all functions. */
#include "patcher/where/condition.h"

#include <ctype.h>

typedef VEC(char) char_vec;

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || (character & 0x80);
}

static const char *skip_blank(const char *at)
{
    for (;;) {
        const char *close = strncmp(at, "/*", 2) == 0 ? strstr(at + 2, "*/") : NULL;
        if (close)
            at = close + 2;
        else if (*at == '#' || strncmp(at, "--", 2) == 0)
            at += strcspn(at, "\r\n");
        else if (isspace((unsigned char)*at))
            at++;
        else
            return at;
    }
}

static const char *token_end(const char *at)
{
    if (is_word_character(*at)) {
        while (is_word_character(*at))
            at++;
        return at;
    }
    if (!*at || !strchr("'\"`", *at))
        return at + (*at != '\0');
    const char *close = strchr(at + 1, *at);
    while (close && close[1] == *at)
        close = strchr(close + 2, *at);
    return close ? close + 1 : at + strlen(at);
}

static bool token_is(const char *at, const char *word)
{
    return (size_t)(token_end(at) - at) == strlen(word) && strncasecmp(at, word, strlen(word)) == 0;
}

static void append(char_vec *text, const char *start, const char *end)
{
    for (; start < end; start++)
        VEC_PUSH(text, *start);
}

static char *unquote(const char *start, const char *end)
{
    char_vec text = {0};
    for (const char *at = start + 1; at < end - 1; at += *at == *start ? 2 : 1)
        VEC_PUSH(&text, *at);
    VEC_PUSH(&text, '\0');
    return text.items;
}

static struct error *add_question(struct condition *condition, const struct relation *relation,
                                  const char *argument)
{
    const char *end = token_end(argument);
    condition->needs_libraries |= relation->needs_libraries;
    if (*argument == ')' || (*argument && *skip_blank(end) == ','))
        return error_new("%s() takes one pattern, as in %s('main')", relation->name, relation->name);
    if ((*argument != '\'' && *argument != '"') || *skip_blank(end) != ')')
        return NULL;
    AUTO_FREE char *text = unquote(argument, end);
    VEC_EACH (known, &condition->questions)
        if (known->relation == relation && strcmp(known->pattern.text, text) == 0)
            return NULL;
    if (condition->questions.count == CALLGRAPH_PATTERNS_MAX)
        return relation_too_many_patterns();
    struct question question = {.relation = relation};
    TRY(relation_parse(relation, text, &question.pattern));
    VEC_PUSH(&condition->questions, question);
    return NULL;
}

static const struct relation *relation_called_at(const char *at)
{
    for (const struct relation *relation = relations; relation->name; relation++)
        if (token_is(at, relation->name) && *skip_blank(token_end(at)) == '(')
            return relation;
    return NULL;
}

struct error *condition_scan(const char *text, struct condition *condition)
{
    static const char row[] = CONDITION_ROW ", ", space[] = " ";
    AUTO_VEC char_vec plain = {0};
    AUTO_VEC char_vec sql = {0};
    const struct relation *called = NULL;
    const char *at = skip_blank(text);
    at = token_is(at, "where") ? skip_blank(token_end(at)) : at;
    for (const char *end = at; *at && !(*at == ';' && !*skip_blank(at + 1)); at = skip_blank(end)) {
        if (strncmp(at, "/*", 2) == 0)
            return error_new("a comment lacks its closing */");
        append(&plain, space, space + (end != at));
        append(&sql, space, space + (end != at));
        end = token_end(at);
        append(&plain, at, end);
        append(&sql, at, end);
        if (called) {
            append(&sql, row, row + strlen(row));
            TRY(add_question(condition, called, skip_blank(end)));
        }
        called = relation_called_at(at);
    }
    if (!plain.count)
        return error_new("the condition is empty");
    VEC_PUSH(&plain, '\0');
    VEC_PUSH(&sql, '\0');
    condition->text = TAKE(plain.items);
    condition->sql = TAKE(sql.items);
    return NULL;
}
