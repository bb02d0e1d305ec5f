#include "patcher/selection.h"

#include "base/proc.h"

static bool any_matches(const pattern_vec *patterns, struct image *image,
                        const struct image_function *function, uint64_t bias)
{
    VEC_EACH (pattern, patterns)
        if (pattern_matches(pattern, image, function, bias))
            return true;
    return false;
}

struct error *selection_add_condition(struct selection *selection, const char *text)
{
    CLEANUP(condition_free) struct condition added = {0};
    TRY(condition_parse(text, &added));
    AUTO_FREE char *whole = selection->condition.text
                                ? text_format("(%s) and (%s)", selection->condition.text, added.text)
                                : text_copy(added.text);
    condition_free(&selection->condition);
    return condition_parse(whole, &selection->condition);
}

bool selection_is_given(const struct selection *selection)
{
    return selection->include.count || selection->exclude.count || selection->condition.text;
}

bool selection_picks(const struct selection *selection, struct image *image,
                     const struct image_function *function, uint64_t bias)
{
    if (selection->chosen && !bitset_has(selection->chosen, function->address.value))
        return false;
    if (selection->include.count && !any_matches(&selection->include, image, function, bias))
        return false;
    return !any_matches(&selection->exclude, image, function, bias);
}

uint8_t selection_details(const struct selection *selection, struct image *image,
                          const struct image_function *function, uint64_t bias)
{
    return (uint8_t)((any_matches(&selection->blocks, image, function, bias) ? DETAIL_BLOCKS : 0) |
                     (any_matches(&selection->timed, image, function, bias) ? DETAIL_TIME : 0));
}

struct requests selection_beyond_entry(const struct selection *selection, struct requests requests)
{
    VEC_EACH (probe, &selection->probes)
        if (probe->kind == PROBE_ENTRY)
            requests.probes &= ~(UINT32_C(1) << (probe - selection->probes.items));
    VEC_EACH (hook, &selection->hooks)
        if (!(hook->routines[TRIPLINE_EXIT] | hook->routines[TRIPLINE_LOOP] | hook->routines[TRIPLINE_CALL]))
            requests.hooks &= (uint8_t) ~(1U << (hook - selection->hooks.items));
    return requests;
}

static bool probe_is_in(const struct probe *probe, struct image *image, const struct image_function *function,
                        uint64_t bias)
{
    if (probe->kind != PROBE_USDT)
        return pattern_matches(&probe->pattern, image, function, bias);
    VEC_EACH (usdt, image_usdts(image))
        if (image_function_at(image, usdt->at) == function && probe_names_usdt(probe, usdt))
            return true;
    return false;
}

struct requests selection_requests(const struct selection *selection, struct image *image,
                                   const struct image_function *function, uint64_t bias)
{
    struct requests requests = {0};
    VEC_EACH (probe, &selection->probes)
        if (probe_is_in(probe, image, function, bias))
            requests.probes |= UINT32_C(1) << (probe - selection->probes.items);
    VEC_EACH (hook, &selection->hooks)
        if (pattern_matches(&hook->pattern, image, function, bias))
            requests.hooks |= (uint8_t)(1U << (hook - selection->hooks.items));
    struct requests inner = selection_beyond_entry(selection, requests);
    requests.details = inner.probes || inner.hooks ? DETAIL_POINTS : 0;
    return requests;
}

bool selection_wants_details(const struct selection *selection)
{
    return selection->blocks.count || selection->timed.count || selection->probes.count ||
           selection->hooks.count;
}

char *selection_describe(const struct selection *selection)
{
    AUTO_VEC VEC(char *) words = {0};
    VEC_EACH (pattern, &selection->include) {
        VEC_PUSH(&words, "--include");
        VEC_PUSH(&words, pattern->text);
    }
    VEC_EACH (pattern, &selection->exclude) {
        VEC_PUSH(&words, "--exclude");
        VEC_PUSH(&words, pattern->text);
    }
    if (selection->condition.text) {
        VEC_PUSH(&words, "--where");
        VEC_PUSH(&words, selection->condition.text);
    }
    if (!words.count)
        return NULL;
    VEC_PUSH(&words, NULL);
    return command_quote(words.items);
}

void selection_free(struct selection *selection)
{
    patterns_free(&selection->include);
    patterns_free(&selection->exclude);
    patterns_free(&selection->blocks);
    patterns_free(&selection->timed);
    probes_free(&selection->probes);
    hooks_free(&selection->hooks);
    condition_free(&selection->condition);
}
