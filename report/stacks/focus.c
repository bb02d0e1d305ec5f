#include "report/stacks/focus.h"

#include "report/match.h"
#include "report/queries.h"
#include "report/text/shorten.h"
#include "report/text/text.h"

#define MOST_LISTED 4
#define LISTED_WIDTH 60
#define WIDEST_NAME 200

struct candidate {
    routine_id id;
    const struct routine *routine;
    enum match match;
    double amount; /* with recursion counted again, as it only orders a list */
};

struct search {
    const struct paths *paths;
    const char *option;
    struct pattern pattern;
    VEC(struct candidate) found;
    char *absent; /* the name of a match that is on no path */
    double absent_calls;
};

static void search_free(struct search *search)
{
    pattern_free(&search->pattern);
    VEC_FREE(&search->found);
    free(search->absent);
}

static bool is_code(const struct routine *routine)
{
    return routine->kind == ROUTINE_FUNCTION || routine->kind == ROUTINE_INLINED;
}

static enum match match_by_pattern(const struct search *search, const struct routine *routine)
{
    AUTO_FREE char *place =
        routine->kind == ROUTINE_FUNCTION ? function_place(routine->module, routine->address) : NULL;
    return function_match(&search->pattern, (struct function_names){routine->name, routine->symbol,
                                                                    routine->module_path, place});
}

static enum match match_by_resemblance(const struct search *search, const struct routine *routine)
{
    const char *typed = search->pattern.function;
    if (!typed)
        return MATCH_NONE;
    bool is_most_of_typed = 2 * strlen(routine->name) > strlen(typed) && strcasestr(typed, routine->name);
    return is_most_of_typed || strcasestr(routine->name, typed) ? MATCH_LOOSE : MATCH_NONE;
}

/* The best first. A function comes before its inlined copies. */
static int compare_candidates(const void *first, const void *second)
{
    const struct candidate *a = first, *b = second;
    if (a->match != b->match)
        return COMPARE(b->match, a->match);
    if (a->routine->kind != b->routine->kind)
        return COMPARE(a->routine->kind, b->routine->kind);
    return a->amount != b->amount ? COMPARE(b->amount, a->amount) : COMPARE(a->id, b->id);
}

/* Those that have an amount, or with NULL amounts all. */
static void gather(struct search *search, const double *amounts,
                   enum match (*match)(const struct search *, const struct routine *))
{
    search->found.count = 0;
    for (routine_id id = 1; id < search->paths->routines.count; id++) {
        const struct routine *routine = &search->paths->routines.items[id];
        double amount = amounts ? amounts[id] : 1;
        struct candidate candidate = {
            id, routine, amount > 0 && is_code(routine) ? match(search, routine) : MATCH_NONE, amount};
        if (candidate.match != MATCH_NONE)
            VEC_PUSH(&search->found, candidate);
    }
}

static double *weigh_routines(const struct paths *paths)
{
    double *amounts = alloc_zeroed(paths->routines.count, sizeof *amounts);
    VEC_EACH (path, &paths->list)
        for (uint32_t depth = 0; depth < path_frame_count(path); depth++)
            amounts[path_routine(paths, path, depth)] += path->weight.amount;
    return amounts;
}

/* Debug info often names an inlined copy without the parameters that the function's symbol has. */
static bool is_copy_of(const struct routine *copy, const struct routine *routine)
{
    if (copy->kind != ROUTINE_INLINED || copy->module_id != routine->module_id)
        return false;
    size_t length = strlen(copy->name);
    return strncmp(copy->name, routine->name, length) == 0 &&
           (routine->name[length] == '\0' || routine->name[length] == '(');
}

/* So "f" names f(int) exactly if it names an inlined copy of that exactly. */
static void share_exactness(struct search *search)
{
    VEC_EACH (copy, &search->found) {
        if (copy->match != MATCH_EXACT)
            continue;
        VEC_EACH (candidate, &search->found)
            if (is_copy_of(copy->routine, candidate->routine))
                candidate->match = MATCH_EXACT;
    }
}

/* Leaves one candidate for each function, and only those that match best. */
static void drop_lesser(struct search *search)
{
    share_exactness(search);
    VEC_SORT(&search->found, compare_candidates);
    size_t kept = 0;
    VEC_EACH (candidate, &search->found) {
        bool is_lesser = candidate->match < search->found.items[0].match;
        for (size_t i = 0; i < kept && i <= MOST_LISTED; i++)
            is_lesser |= is_copy_of(candidate->routine, search->found.items[i].routine);
        if (!is_lesser)
            search->found.items[kept++] = *candidate;
    }
    search->found.count = kept;
}

static char *list_found(const struct search *search, bool with_places)
{
    char *list = text_copy("");
    for (size_t i = 0; i < search->found.count && i < MOST_LISTED; i++) {
        const struct routine *routine = search->found.items[i].routine;
        AUTO_FREE char *name = shorten_name(routine->name, LISTED_WIDTH);
        AUTO_FREE char *place = function_place(routine->module, routine->address);
        const char *more = i + 1 == MOST_LISTED && search->found.count > MOST_LISTED ? ", …" : "";
        if (with_places && routine->kind == ROUTINE_FUNCTION)
            text_append(&list, "%s%s at %s%s", i ? ", " : "", name, place, more);
        else
            text_append(&list, "%s%s@%s%s", i ? ", " : "", name, routine->module ? routine->module : "?",
                        more);
    }
    return list;
}

static void consider_absent(void *context, struct query *row)
{
    struct search *search = context;
    const char *name = query_text(row, 0);
    AUTO_FREE char *place = function_place(query_text(row, 2), query_int(row, 4));
    struct function_names names = {name ? name : "", query_text(row, 1), query_text(row, 3), place};
    if (function_match(&search->pattern, names) == MATCH_NONE ||
        (search->absent && !(query_real(row, 5) > search->absent_calls)))
        return;
    free(search->absent);
    search->absent = shorten_name(names.name, LISTED_WIDTH);
    search->absent_calls = query_real(row, 5);
}

static struct error *not_found(struct search *search, struct store *store, const double *amounts)
{
    TRY(queries_read(store, "candidates", consider_absent, search));
    if (search->absent && search->paths->metric->is_off_cpu)
        return error_new(
            "%s: %s is on no stack that blocked; 'tripline report --off-cpu --tree' shows those that are",
            search->option, search->absent);
    if (search->absent && search->absent_calls == 0)
        return error_new("%s: %s was never called, and is on no sampled stack; pick a function that ran",
                         search->option, search->absent);
    if (search->absent)
        return error_new("%s: %s is on no sampled stack, as it took too little time; record for longer, or "
                         "with a higher -F",
                         search->option, search->absent);
    gather(search, amounts, match_by_resemblance);
    drop_lesser(search);
    AUTO_FREE char *list = list_found(search, false);
    AUTO_FREE char *advice =
        *list ? text_format("it has %s", list)
              : function_advice(store, &search->pattern, "'tripline report -n 0' lists those that ran");
    return error_new("%s: the session has no function '%s'; %s", search->option, search->pattern.text,
                     advice);
}

bool focus_find_step(const struct focus *focus, const struct paths *paths, const struct path *path,
                     bool outermost, uint32_t *step)
{
    uint32_t count = path_step_count(path);
    for (uint32_t i = 0; i < count; i++) {
        *step = outermost ? count - 1 - i : i;
        if (focus->includes[path_step(paths, path, *step)])
            return true;
    }
    return false;
}

static void settle_on(const struct paths *paths, routine_id chosen, struct focus *focus)
{
    focus_free(focus);
    *focus = (struct focus){.routine = chosen};
    focus->includes = alloc_zeroed(paths->routines.count, sizeof *focus->includes);
    for (routine_id id = 1; id < paths->routines.count; id++)
        focus->includes[id] =
            id == chosen || is_copy_of(&paths->routines.items[id], &paths->routines.items[chosen]);
    uint32_t step = 0;
    VEC_EACH (path, &paths->list)
        if (focus_find_step(focus, paths, path, true, &step))
            weight_add(&focus->total, path->weight);
}

struct error *focus_find(struct store *store, const struct paths *paths, const char *option,
                         const char *pattern, struct focus *focus)
{
    CLEANUP(search_free) struct search search = {.paths = paths, .option = option};
    TRY(error_wrap(pattern_parse(pattern, &search.pattern), "%s", option));
    gather(&search, NULL, match_by_pattern);
    drop_lesser(&search);
    if (search.found.count == 1)
        settle_on(paths, search.found.items[0].id, focus);
    if (focus->total.amount > 0)
        return NULL;
    /* It takes a pass over all paths to leave out namesakes that are on none. */
    AUTO_FREE double *amounts = weigh_routines(paths);
    gather(&search, amounts, match_by_pattern);
    drop_lesser(&search);
    if (search.found.count == 0)
        return not_found(&search, store, amounts);
    if (search.found.count > 1) {
        AUTO_FREE char *list = list_found(&search, true);
        return error_new(
            "%s '%s' is ambiguous: %s; name one in full, as FUNCTION@MODULE, or as MODULE+0xADDRESS", option,
            pattern, list);
    }
    settle_on(paths, search.found.items[0].id, focus);
    return NULL;
}

struct error *focus_explain_absence(struct store *store, const struct paths *paths, const char *option,
                                    const char *pattern)
{
    CLEANUP(search_free) struct search search = {.paths = paths, .option = option};
    TRY(error_wrap(pattern_parse(pattern, &search.pattern), "%s", option));
    return not_found(&search, store, NULL);
}

void focus_free(struct focus *focus)
{
    free(focus->includes);
}

char *focus_describe(const struct focus *focus, const struct paths *paths)
{
    const struct routine *routine = &paths->routines.items[focus->routine];
    AUTO_FREE char *name = shorten_name(routine->name, WIDEST_NAME);
    AUTO_FREE char *amount = metric_describe(paths->metric, focus->total.amount);
    AUTO_FREE char *calls = routine->calls < 9e18
                                ? text_format(", %s call%s", units_count((int64_t)routine->calls).text,
                                              plural((int64_t)routine->calls))
                                : text_copy("");
    return text_format("%s in %s: %s%s (%s of the session's)%s", name,
                       routine->module ? routine->module : "?", amount,
                       paths->metric->is_off_cpu ? " blocked" : " with its callees",
                       units_share(focus->total.amount / paths->whole.amount).text, calls);
}
