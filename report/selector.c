#include "report/selector.h"

#include "report/queries.h"
#include "report/text/suggestion.h"

#include <errno.h>

static void offer_label(void *guess, struct query *row)
{
    const char *label = query_text(row, 0);
    if (label)
        guess_offer(guess, label, strlen(label));
}

/* Only those of a file that has no such session. */
static struct error *offer_labels(const char *path, struct guess *guess)
{
    AUTO_STORE struct store *store = NULL;
    TRY(store_open(path, STORE_READ, &store));
    TRY(store_begin_reading(store, NULL));
    int64_t id = 0;
    AUTO_ERROR struct error *absence = store_find_session(store, guess->typed, &id);
    return absence ? queries_read(store, "labels", offer_label, guess) : NULL;
}

struct error *selector_suggest(const char *const *paths, size_t count, const char *selector,
                               struct error *error)
{
    AUTO_GUESS struct guess guess = {.typed = selector};
    for (size_t i = 0; selector && error && error->code == ENOENT && i < count; i++)
        error_free(offer_labels(paths[i], &guess));
    return suggestion_add(error, &guess);
}

struct error *selector_open(const char *path, const char *selector, struct store **store)
{
    AUTO_STORE struct store *opened = NULL;
    TRY(store_open(path, STORE_READ, &opened));
    TRY(selector_suggest(&path, 1, selector, store_begin_reading(opened, selector)));
    *store = TAKE(opened);
    return NULL;
}
