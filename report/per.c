#include "report/per.h"

#include "report/match.h"
#include "report/queries.h"
#include "report/text/shorten.h"
#include "report/text/text.h"

#define MOST_LISTED 3
#define LISTED_WIDTH 60

struct candidate {
    char *name;
    char *place;         /* MODULE+0xADDRESS, which no other function has */
    char *why_uncounted; /* or NULL */
    int64_t calls;
    bool also_inlined;
    bool exact; /* named in full, rather than by a glob, without its parameters or as a clone */
};

struct search {
    struct pattern pattern;
    VEC(struct candidate) found;
};

static void search_free(struct search *search)
{
    VEC_EACH (candidate, &search->found) {
        free(candidate->name);
        free(candidate->place);
        free(candidate->why_uncounted);
    }
    VEC_FREE(&search->found);
    pattern_free(&search->pattern);
}

static void consider(void *context, struct query *row)
{
    struct search *search = context;
    AUTO_FREE char *name = row_copy(row, 0, "");
    AUTO_FREE char *place = function_place(query_text(row, 2), query_int(row, 4));
    enum match match = function_match(
        &search->pattern, (struct function_names){name, query_text(row, 1), query_text(row, 3), place});
    if (match == MATCH_NONE)
        return;
    VEC_PUSH(&search->found, (struct candidate){TAKE(name), TAKE(place), row_copy(row, 6, NULL),
                                                query_int(row, 5), query_int(row, 7), match == MATCH_EXACT});
}

/* The best is the one meant, if it has no equal. A namesake that never ran cannot have been. */
static int rank(const struct candidate *candidate)
{
    return 4 * (candidate->calls > 0 || candidate->why_uncounted) + 2 * candidate->exact +
           (candidate->calls > 0);
}

static int compare_candidates(const void *first, const void *second)
{
    const struct candidate *a = first, *b = second;
    return rank(a) != rank(b) ? COMPARE(rank(b), rank(a)) : COMPARE(b->calls, a->calls);
}

static struct error *ambiguous(const struct search *search, size_t equals)
{
    AUTO_FREE char *list = text_copy("");
    for (size_t i = 0; i < equals && i < MOST_LISTED; i++) {
        const struct candidate *candidate = &search->found.items[i];
        AUTO_FREE char *name = shorten_name(candidate->name, LISTED_WIDTH);
        text_append(&list, "%s%s at %s", i ? ", " : "", name, candidate->place);
    }
    return error_new("--per '%s' is ambiguous, as %zu such functions were called: %s%s; name one in full, as "
                     "FUNCTION@MODULE, or as MODULE+0xADDRESS",
                     search->pattern.text, equals, list, equals > MOST_LISTED ? ", …" : "");
}

static struct error *check_best(const struct search *search)
{
    const struct candidate *best = search->found.items;
    if (best->why_uncounted)
        return error_new("--per: %s was not counted (%s); pick another function, or record again", best->name,
                         best->why_uncounted);
    if (best->calls <= 0)
        return error_new("--per: %s was never called%s; pick a function that was", best->name,
                         best->also_inlined ? ", though its inlined copies may have run"
                                            : " in this session");
    size_t equals = 1;
    while (equals < search->found.count && rank(best + equals) == rank(best))
        equals++;
    return equals > 1 ? ambiguous(search, equals) : NULL;
}

struct error *per_find(struct store *store, const char *pattern, struct per_unit *unit)
{
    CLEANUP(search_free) struct search search = {0};
    TRY(error_wrap(pattern_parse(pattern, &search.pattern), "--per"));
    TRY(queries_read(store, "candidates", consider, &search));
    if (search.found.count == 0) {
        AUTO_FREE char *advice = function_advice(store, &search.pattern,
                                                 "'tripline report --sort calls -n 0' lists those that ran");
        return error_new("--per: the session has no function '%s'; %s", pattern, advice);
    }
    VEC_SORT(&search.found, compare_candidates);
    TRY(check_best(&search));
    struct candidate *best = search.found.items;
    *unit = (struct per_unit){TAKE(best->name), best->calls, best->also_inlined};
    return NULL;
}

void per_free(struct per_unit *unit)
{
    free(unit->name);
}
