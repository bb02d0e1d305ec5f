#include "base/guess.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_NAME 200
#define MOST_MISTAKES 3
#define LETTERS_PER_MISTAKE 3

void guess_free(struct guess *guess)
{
    free(TAKE(guess->name));
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool same(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* How many letters must be added, dropped, changed or swapped with the next. */
static size_t count_mistakes(const char *typed, const char *name, size_t length)
{
    size_t rows[3][LONGEST_NAME + 1], i = 0;
    for (size_t j = 0; j <= length; j++)
        rows[0][j] = j;
    for (; typed[i]; i++) {
        size_t *row = rows[(i + 1) % 3];
        const size_t *last = rows[i % 3], *before_last = rows[(i + 2) % 3];
        row[0] = i + 1;
        for (size_t j = 0; j < length; j++) {
            row[j + 1] = least(last[j] + !same(typed[i], name[j]), least(last[j + 1], row[j]) + 1);
            if (i && j && same(typed[i], name[j - 1]) && same(typed[i - 1], name[j]))
                row[j + 1] = least(row[j + 1], before_last[j - 1] + 1);
        }
    }
    return rows[i % 3][length];
}

void guess_offer(struct guess *guess, const char *name, size_t length)
{
    if (!guess->typed || length > LONGEST_NAME)
        return;
    size_t typed_length = strlen(guess->typed);
    size_t too_many =
        guess->name ? guess->mistakes : least(typed_length / LETTERS_PER_MISTAKE, MOST_MISTAKES) + 1;
    bool is_as_typed = length == typed_length && memcmp(name, guess->typed, length) == 0;
    if (is_as_typed || length >= typed_length + too_many || typed_length >= length + too_many)
        return;
    size_t mistakes = count_mistakes(guess->typed, name, length);
    if (mistakes >= too_many)
        return;
    free(guess->name);
    guess->name = text_format("%.*s", (int)length, name);
    guess->mistakes = mistakes;
}

void guess_offer_scoped(struct guess *guess, const char *name, size_t length)
{
    if (!guess->typed)
        return;
    size_t typed_length = strlen(guess->typed);
    bool lacks_scope = typed_length + 2 < length && memcmp(name + length - typed_length - 2, "::", 2) == 0 &&
                       memcmp(name + length - typed_length, guess->typed, typed_length) == 0;
    if (!lacks_scope) {
        guess_offer(guess, name, length);
    } else if (!guess->name || guess->mistakes) {
        free(guess->name);
        guess->name = text_format("%.*s", (int)length, name);
        guess->mistakes = 0;
    }
}

char *guess_advice(const struct guess *guess, const char *otherwise)
{
    return guess->name ? text_format("did you mean %s?", guess->name) : text_copy(otherwise);
}
