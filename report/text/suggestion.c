#include "report/text/suggestion.h"

#include "report/text/text.h"

#include <string.h>

char *suggestion_aside(const struct guess *guess)
{
    return guess->name ? text_format(" (did you mean %s?)", guess->name) : text_copy("");
}

char *suggestion_among(const char *choices, const char *typed)
{
    AUTO_GUESS struct guess guess = {.typed = typed};
    for (const char *word = choices; *word; word += strspn(word, ", ")) {
        size_t length = strcspn(word, ", ");
        if (strncmp(word, "or ", strlen("or ")) != 0)
            guess_offer(&guess, word, length);
        word += length;
    }
    return suggestion_aside(&guess);
}

struct error *suggestion_add(struct error *error, const struct guess *guess)
{
    if (error && guess->name)
        text_append(&error->message, ". Did you mean %s?", guess->name);
    return error;
}
