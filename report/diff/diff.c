#include "report/diff/diff.h"

#include "report/diff/pairing.h"
#include "report/match.h"
#include "report/table/sheet.h"

#include <math.h>

#define FEWEST_SAMPLES_TO_DIFFER 8

static bool has_run(const struct side_function *function)
{
    return function->calls > 0 || function->self_ns > 0 || function->total_ns > 0;
}

/* The sum of clones' totals would count twice what one spends in another, so several have none. */
static void half_add(struct half *half, const struct side_function *function)
{
    if (!half->chief)
        *half = (struct half){.chief = function, .count.is_exact = true};
    if (function->calls > half->chief->calls)
        half->chief = function;
    half->members += has_run(function);
    half->self_ns += function->self_ns;
    half->total_ns =
        known_if(!(half->total_ns > 0 && function->total_ns > 0), half->total_ns + function->total_ns);
    if (function->why_uncounted) {
        half->count.is_exact = false;
        half->why_uncounted = function->why_uncounted;
    }
}

/* f may go on to f.part.0, which its inlined copies call too. So both counts are of calls of f, and neither
 * need have them all. */
static void gather_side(struct diff *diff, enum side_index side)
{
    AUTO_FREE int64_t(*calls)[2] = alloc_zeroed(diff->changes.count + 1, sizeof *calls);
    VEC_EACH (function, &diff->sides[side].functions) {
        struct half *half = &diff->changes.items[function->pair - 1].halves[side];
        half_add(half, function);
        int64_t *sum = &calls[function->pair][function_is_part(function)];
        *sum = saturated_sum(*sum, function->calls);
        if (*sum > half->count.calls)
            half->count.calls = *sum;
    }
}

static void fill_absent_half(const struct side *side, const struct side_function *other, struct half *half)
{
    const struct profile_session *session = &side->profile.session;
    half->count.is_exact = (session->counted || session->is_first_hit) && other->is_countable;
    half->why_uncounted = half->count.is_exact  ? NULL
                          : other->is_countable ? "not counted"
                                                : other->why_uncounted;
    half->self_ns = known_if(side_has_all_time(side), 0);
    half->total_ns = known_if(side_has_all_time(side) && session->stacks, 0);
}

const struct side_function *change_chief(const struct change *change)
{
    return change->halves[NEWER].chief ? change->halves[NEWER].chief : change->halves[BASE].chief;
}

static void name_change(struct change *change)
{
    const struct side_function *base = change->halves[BASE].chief, *newer = change->halves[NEWER].chief;
    const struct side_function *chief = !newer || (newer->is_unnamed && base) ? base : newer;
    bool is_one_build = base && newer && base->module->build_id && newer->module->build_id &&
                        strcmp(base->module->build_id, newer->module->build_id) == 0;
    bool is_one_function = base && newer && strcmp(base->name, newer->name) == 0 &&
                           change->halves[BASE].members <= 1 && change->halves[NEWER].members <= 1;
    change->name = chief->is_unnamed && !is_one_build ? text_copy("[unnamed functions]")
                   : is_one_function                  ? text_copy(chief->name)
                                                      : function_stem(chief);
    change->module = (newer ? newer : base)->module->common_name;
    change->file = chief->file;
}

static bool matches(const struct pattern *pattern, const struct side_function *function)
{
    struct function_names names = {function->name, function->symbol, function->module->path, NULL};
    return function_match_at(pattern, names, function->module->name, function->address) != MATCH_NONE;
}

/* Returns whether it matches anything. */
static bool pick_by(struct diff *diff, const struct pattern *pattern, bool is_picked)
{
    bool has_matched = false;
    for (int side = 0; side < SIDES; side++) {
        VEC_EACH (function, &diff->sides[side].functions) {
            if (matches(pattern, function)) {
                diff->changes.items[function->pair - 1].is_picked = is_picked;
                has_matched = true;
            }
        }
    }
    return has_matched;
}

static struct error *not_found(const struct diff *diff, const struct pattern *pattern)
{
    AUTO_GUESS struct guess guess = {.typed = pattern->function};
    for (int side = 0; side < SIDES; side++)
        VEC_EACH (function, &diff->sides[side].functions)
            pattern_guess_name(pattern, function->name, function->module->path ? function->module->path : "",
                               &guess);
    AUTO_FREE char *advice = guess_advice(&guess, "'tripline report -n 0' lists those that ran");
    return error_new("--include: neither session has a function '%s'; %s", pattern->text, advice);
}

static struct error *pick(struct diff *diff)
{
    VEC_EACH (change, &diff->changes)
        change->is_picked = diff->options->includes.count == 0;
    VEC_EACH (pattern, &diff->options->includes)
        if (!pick_by(diff, pattern, true))
            return not_found(diff, pattern);
    VEC_EACH (pattern, &diff->options->excludes)
        pick_by(diff, pattern, false);
    return NULL;
}

/* Those with fewer samples cannot differ by chance, or otherwise. */
static size_t count_comparisons(const struct diff *diff)
{
    size_t count = 0;
    VEC_EACH (change, &diff->changes) {
        struct sampled base = diff_time(diff, change, BASE), newer = diff_time(diff, change, NEWER);
        count += base.ns / base.ns_per_sample + newer.ns / newer.ns_per_sample >= FEWEST_SAMPLES_TO_DIFFER;
    }
    return count;
}

struct error *diff_compare(struct diff *diff)
{
    pair_modules(diff->sides);
    diff->changes.count = diff->changes.capacity = pair_functions(diff->sides);
    diff->changes.items = alloc_zeroed(diff->changes.count + 1, sizeof *diff->changes.items);
    gather_side(diff, BASE);
    gather_side(diff, NEWER);
    VEC_EACH (change, &diff->changes) {
        for (int side = 0; side < SIDES; side++)
            if (!change->halves[side].chief)
                fill_absent_half(&diff->sides[side], change_chief(change), &change->halves[side]);
        name_change(change);
    }
    TRY(pick(diff));
    diff->noise = noise_for(count_comparisons(diff), diff->options->allowance);
    VEC_EACH (change, &diff->changes)
        change_judge(diff, change);
    if (diff_has_edges(diff))
        diff_compare_edges(diff);
    if (diff_has_waits(diff))
        diff_compare_waits(diff);
    return NULL;
}

void diff_free(struct diff *diff)
{
    VEC_EACH (change, &diff->changes)
        free(change->name);
    VEC_FREE(&diff->changes);
    VEC_FREE(&diff->edges);
    VEC_FREE(&diff->waits);
    side_free(&diff->sides[BASE]);
    side_free(&diff->sides[NEWER]);
}
