#include "report/annotation/find.h"

#include "report/annotation/annotator.h"
#include "report/match.h"
#include "report/text/shorten.h"
#include "report/text/text.h"

#include <inttypes.h>

#define MOST_LISTED 5
#define LISTED_WIDTH 60
#define ID_PREFIX "id:"

/* The highest is meant, if it has no equal. */
enum rank {
    RANK_RESEMBLING = 1,
    RANK_IDLE_UNQUALIFIED,
    RANK_UNQUALIFIED, /* its namespace, class or Go package was left out */
    RANK_IDLE_LOOSE,
    RANK_IDLE_EXACT,
    RANK_HOLDER, /* it holds a sampled copy of what was named */
    RANK_LOOSE,
    RANK_EXACT,
};

struct candidate {
    int64_t id;
    char *name, *place;
    char *file; /* or NULL */
    double amount;
};

struct search {
    const struct annotator *annotator;
    struct pattern pattern;
    pattern_vec qualified; /* the same in any scope */
    struct map holders;    /* the ids of functions that hold a copy with a matching name */
    enum rank best;
    VEC(struct candidate) found; /* of that rank */
};

static void drop_found(struct search *search)
{
    VEC_EACH (candidate, &search->found) {
        free(candidate->name);
        free(candidate->place);
        free(candidate->file);
    }
    VEC_FREE(&search->found);
}

static void search_free(struct search *search)
{
    drop_found(search);
    map_free(&search->holders);
    pattern_free(&search->pattern);
    patterns_free(&search->qualified);
}

static struct error *qualify(struct search *search)
{
    static const char *const scopes[] = {"*::", "*."};
    for (size_t i = 0; search->pattern.function && i < COUNT_OF(scopes); i++) {
        AUTO_FREE char *text = text_format("%s%s", scopes[i], search->pattern.text);
        VEC_PUSH(&search->qualified, (struct pattern){0});
        TRY(pattern_parse(text, &search->qualified.items[i]));
    }
    return NULL;
}

static bool lacks_only_scope(const struct search *search, struct function_names names)
{
    VEC_EACH (pattern, &search->qualified)
        if (function_match(pattern, names) != MATCH_NONE)
            return true;
    return false;
}

static void find_holders(struct search *search)
{
    CLEANUP(map_free) struct map verdicts = {0}; /* by the name's address: 1 for no, 2 for yes */
    VEC_EACH (frame, &search->annotator->table.frames) {
        if (!frame->inlined || !search->pattern.function)
            continue;
        union map_value *verdict = map_put(&verdicts, (uintptr_t)frame->inlined);
        if (!verdict->number)
            verdict->number = 1U + pattern_matches_name(&search->pattern, frame->inlined);
        if (verdict->number == 2)
            map_put(&search->holders, (uint64_t)frame->function_id);
    }
}

static double amount_in(const struct annotator *annotator, int64_t id)
{
    const sampled_frame_vec *all = &annotator->sampled;
    double amount = 0;
    for (size_t i = VEC_PARTITION_POINT(all, each, each->frame->function_id < id);
         i < all->count && all->items[i].frame->function_id == id; i++)
        amount += all->items[i].self.amount + all->items[i].called.amount + all->items[i].in_kernel.amount;
    return amount;
}

static enum rank rank_of(const struct search *search, int64_t id, struct function_names names, bool ran)
{
    const struct pattern *pattern = &search->pattern;
    enum match match = function_match(pattern, names);
    if (match != MATCH_NONE && (ran || amount_in(search->annotator, id) > 0))
        return match == MATCH_EXACT ? RANK_EXACT : RANK_LOOSE;
    if (match != MATCH_NONE)
        return match == MATCH_EXACT ? RANK_IDLE_EXACT : RANK_IDLE_LOOSE;
    if (map_find(&search->holders, (uint64_t)id) &&
        pattern_matches_module(pattern, names.module_path ? names.module_path : ""))
        return RANK_HOLDER;
    if (!pattern->function || !strcasestr(names.name, pattern->function))
        return 0;
    if (lacks_only_scope(search, names))
        return ran || amount_in(search->annotator, id) > 0 ? RANK_UNQUALIFIED : RANK_IDLE_UNQUALIFIED;
    return ran ? RANK_RESEMBLING : 0;
}

static void consider(void *context, struct query *row)
{
    struct search *search = context;
    int64_t id = query_int(row, 0);
    const char *name = query_text(row, 1), *module = query_text(row, 3);
    bool has_address = query_type(row, 5) != VALUE_NULL;
    AUTO_FREE char *place = has_address ? function_place(module, query_int(row, 5)) : NULL;
    struct function_names names = {name ? name : "", query_text(row, 2), query_text(row, 4), place};
    enum rank rank = rank_of(search, id, names, query_int(row, 7));
    if (!rank || rank < search->best)
        return;
    if (rank > search->best)
        drop_found(search);
    search->best = rank;
    const char *file = query_text(row, 6);
    VEC_PUSH(&search->found,
             (struct candidate){.id = id,
                                .name = shorten_name(names.name, LISTED_WIDTH),
                                .place = place ? TAKE(place)
                                               : text_format("%s@%s", names.name, module ? module : ""),
                                .file = file ? text_copy(basename(file)) : NULL,
                                .amount = amount_in(search->annotator, id)});
}

static int compare_candidates(const void *first, const void *second)
{
    const struct candidate *a = first, *b = second;
    return a->amount != b->amount ? COMPARE(b->amount, a->amount) : COMPARE(a->id, b->id);
}

/* Two builds of one program may have a function at the same place. */
static char *unique_name(const struct search *search, const struct candidate *candidate)
{
    VEC_EACH (other, &search->found)
        if (other != candidate && strcmp(other->place, candidate->place) == 0)
            return text_format(ID_PREFIX "%" PRId64, candidate->id);
    return text_copy(candidate->place);
}

static char *list_found(const struct search *search)
{
    char *list = text_copy("");
    for (size_t i = 0; i < search->found.count && i < MOST_LISTED; i++) {
        const struct candidate *candidate = &search->found.items[i];
        AUTO_FREE char *place = unique_name(search, candidate);
        text_append(&list, "%s%s (%s%s%s)%s", i ? ", " : "", candidate->name,
                    candidate->file ? candidate->file : "", candidate->file ? ", " : "", place,
                    i + 1 == MOST_LISTED && search->found.count > MOST_LISTED ? ", …" : "");
    }
    return list;
}

static struct error *check_found(const struct search *search)
{
    const char *typed = search->pattern.text;
    AUTO_FREE char *list = list_found(search);
    if (search->best <= RANK_RESEMBLING) {
        AUTO_FREE char *advice = *list ? text_format("it has %s", list)
                                       : function_advice(search->annotator->store, &search->pattern,
                                                         "'tripline report -n 0' lists those that ran");
        return error_new("the session has no function '%s'; %s", typed, advice);
    }
    if (search->found.count > 1 && search->best == RANK_HOLDER)
        return error_new("'%s' exists only inlined; annotate a function that holds it: %s", typed, list);
    if (search->found.count > 1)
        return error_new(
            "'%s' is ambiguous: %s; name one in full, as FUNCTION@MODULE, or as MODULE+0xADDRESS", typed,
            list);
    return NULL;
}

static bool parse_id(const char *typed, int64_t *id)
{
    if (strncmp(typed, ID_PREFIX, strlen(ID_PREFIX)) != 0)
        return false;
    const char *digits = typed + strlen(ID_PREFIX);
    *id = strtoll(digits, NULL, 10);
    return *digits && !digits[strspn(digits, "0123456789")];
}

struct error *annotation_find(struct annotator *annotator, const char *typed, int64_t *function_id,
                              char **remark)
{
    if (parse_id(typed, function_id))
        return NULL;
    CLEANUP(search_free) struct search search = {.annotator = annotator};
    TRY(pattern_parse(typed, &search.pattern));
    TRY(qualify(&search));
    find_holders(&search);
    TRY(annotator_query(annotator, "candidates", 0, consider, &search));
    VEC_SORT(&search.found, compare_candidates);
    TRY(check_found(&search));
    *function_id = search.found.items[0].id;
    if (search.best == RANK_HOLDER)
        *remark = text_format("'%s' exists only inlined, so this is %s, which holds it", typed,
                              search.found.items[0].name);
    return NULL;
}
