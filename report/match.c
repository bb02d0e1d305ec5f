#include "report/match.h"

#include "report/queries.h"
#include "report/text/suggestion.h"

#include <inttypes.h>

char *function_place(const char *module, int64_t address)
{
    return text_format("%s+0x%" PRIx64, module ? module : "", (uint64_t)address);
}

static bool equals(const char *text, const char *other)
{
    return other && strcmp(text, other) == 0;
}

enum match function_match(const struct pattern *pattern, struct function_names names)
{
    if (equals(pattern->text, names.name) || equals(pattern->text, names.place))
        return MATCH_EXACT;
    if (!pattern->function || !pattern_matches_module(pattern, names.module_path ? names.module_path : ""))
        return MATCH_NONE;
    if (equals(pattern->function, names.name) || equals(pattern->function, names.symbol))
        return MATCH_EXACT;
    bool matches = pattern_matches_name(pattern, names.name) ||
                   (names.symbol && pattern_matches_name(pattern, names.symbol));
    return matches ? MATCH_LOOSE : MATCH_NONE;
}

enum match function_match_at(const struct pattern *pattern, struct function_names names, const char *module,
                             int64_t address)
{
    AUTO_FREE char *place = function_place(module, address);
    names.place = place;
    if (pattern->function || !pattern->module)
        return function_match(pattern, names);
    bool is_inside =
        !pattern->is_range || ((uint64_t)address >= pattern->low && (uint64_t)address < pattern->high);
    return is_inside && pattern_matches_module(pattern, names.module_path ? names.module_path : "")
               ? MATCH_LOOSE
               : MATCH_NONE;
}

bool function_match_row(const struct pattern *pattern, struct query *row, int first)
{
    struct function_names names = {query_text(row, first), query_text(row, first + 1),
                                   query_text(row, first + 3), NULL};
    return names.name && function_match_at(pattern, names, query_text(row, first + 2),
                                           query_int(row, first + 4)) != MATCH_NONE;
}

struct spelling {
    const struct pattern *pattern;
    struct guess guess;
    bool is_right;
};

static void offer_row(void *context, struct query *row)
{
    struct spelling *spelling = context;
    const char *name = query_text(row, 0), *path = query_text(row, 3);
    spelling->is_right |= function_match_row(spelling->pattern, row, 0);
    if (name)
        pattern_guess_name(spelling->pattern, name, path ? path : "", &spelling->guess);
}

/* It has no name if the pattern matches a function, or if the session cannot be read. */
static struct guess guess_function(struct store *store, const struct pattern *pattern)
{
    struct spelling spelling = {pattern, {.typed = pattern->function}, false};
    AUTO_ERROR struct error *error = queries_read(store, "candidates", offer_row, &spelling);
    if (error || spelling.is_right)
        guess_free(&spelling.guess);
    return spelling.guess;
}

char *function_advice(struct store *store, const struct pattern *pattern, const char *otherwise)
{
    AUTO_GUESS struct guess guess = guess_function(store, pattern);
    return guess_advice(&guess, otherwise);
}

struct error *function_suggest(struct store *store, const char *typed, struct error *error)
{
    CLEANUP(pattern_free) struct pattern pattern = {0};
    AUTO_ERROR struct error *malformed = pattern_parse(typed, &pattern);
    if (!error || malformed)
        return error;
    AUTO_GUESS struct guess guess = guess_function(store, &pattern);
    return suggestion_add(error, &guess);
}
