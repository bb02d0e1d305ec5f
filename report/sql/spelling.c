#include "report/sql/spelling.h"

#include "report/text/suggestion.h"
#include "store/query.h"

#include <string.h>

struct search {
    const char *script;
    bool wants_column;
    struct guess guess;
    bool is_right; /* so that the mistake is another, such as the view before the column's name */
};

/* A column of a view that the script does not mention would fail as well. */
static void offer_name(void *context, const char *view, const char *column, const char *description)
{
    (void)description;
    struct search *search = context;
    if (search->wants_column ? !column || !strcasestr(search->script, view) : column != NULL)
        return;
    const char *name = column ? column : view;
    search->is_right |= strcasecmp(name, search->guess.typed) == 0;
    guess_offer(&search->guess, name, strlen(name));
}

/* The name after `complaint` in the message, without what qualifies it; or NULL. SQLite tells it no other
 * way. */
static char *name_after(const char *message, const char *complaint)
{
    const char *name = strstr(message, complaint);
    if (!name)
        return NULL;
    name += strlen(complaint);
    const char *dot = memrchr(name, '.', strcspn(name, "; "));
    name = dot ? dot + 1 : name + (*name == '"');
    return text_format("%.*s", (int)strcspn(name, "\"; "), name);
}

struct error *spelling_suggest(const char *script, struct error *error)
{
    static const struct {
        const char *words;
        bool is_of_column;
    } complaints[] = {
        {"no such table: ", false}, {"no such column: ", true}, {"cannot join using column ", true}};
    for (size_t i = 0; error && i < COUNT_OF(complaints); i++) {
        AUTO_FREE char *typed = name_after(error->message, complaints[i].words);
        if (!typed)
            continue;
        struct search search = {script, complaints[i].is_of_column, {.typed = typed}, false};
        store_describe_views(offer_name, &search);
        AUTO_GUESS struct guess guess = search.guess;
        return search.is_right ? error : suggestion_add(error, &guess);
    }
    return error;
}
