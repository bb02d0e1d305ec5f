#include "tracer/unmatched.h"

static bool lacks_module(struct recorder *recorder, const struct pattern *pattern)
{
    struct pattern whole_module = {
        .text = pattern->text, .module = pattern->module, .linked = pattern->linked};
    return pattern->module && !recorder_has_match(recorder, &whole_module);
}

static bool is_unmatched(struct recorder *recorder, const struct pattern *pattern, bool spare_modules)
{
    return !recorder_has_match(recorder, pattern) && !(spare_modules && lacks_module(recorder, pattern));
}

static char *advise_module(struct recorder *recorder, const struct pattern *pattern)
{
    AUTO_GUESS struct guess guess = {.typed = pattern->module};
    const char *program = recorder_guess_module(recorder, &guess);
    if (guess.name)
        return text_format("did you mean @%s?", guess.name);
    return text_format("no module has that name%s%s", program ? ", and the program is @" : "",
                       program ? program : "");
}

static char *describe(struct recorder *recorder, const char *option, const struct pattern *pattern)
{
    AUTO_GUESS struct guess guess = {.typed = pattern->function};
    recorder_guess(recorder, pattern, &guess);
    AUTO_FREE char *advice = lacks_module(recorder, pattern)
                                 ? advise_module(recorder, pattern)
                                 : guess_advice(&guess, "'tripline functions' lists what is there");
    return text_format("%s '%s' matches nothing in the program or its libraries; %s", option, pattern->text,
                       advice);
}

static char *find_data(struct recorder *recorder, const struct recording_options *options, bool spare_modules)
{
    VEC_EACH (pattern, &options->recorder.data_filters)
        if (!recorder_has_data(recorder, pattern) && !(spare_modules && lacks_module(recorder, pattern)))
            return text_format("--filter-data '%s' matches nothing in %s%s", pattern->text,
                               options->recorder.system_wide ? "any process" : "the program or its libraries",
                               pattern->function ? "; it takes global and static variables that 'nm' lists, "
                                                   "but no thread-local ones"
                                                 : "");
    return NULL;
}

static char *find_usdt(struct recorder *recorder, const struct probe *probe)
{
    const char *why = NULL;
    if (recorder_has_usdt(recorder, probe, &why) && !why)
        return NULL;
    return text_format("--probe '%s'%s%s; 'tripline functions --usdt' lists what is there", probe->text,
                       why ? ": " : " matches nothing in the program or its libraries", why ? why : "");
}

static char *find_probe(struct recorder *recorder, const user_probe_vec *probes, bool spare_modules)
{
    char *line = NULL;
    for (size_t i = 0; !line && i < probes->count; i++) {
        const struct probe *probe = &probes->items[i];
        if (probe->kind == PROBE_USDT)
            line = find_usdt(recorder, probe);
        else if (is_unmatched(recorder, &probe->pattern, spare_modules))
            line = describe(recorder, "--probe", &probe->pattern);
    }
    return line;
}

char *unmatched_find(struct recorder *recorder, const struct recording_options *options, bool spare_modules)
{
    const struct {
        const char *option;
        const pattern_vec *patterns;
    } lists[] = {{"--include", &options->selection.include},
                 {"--exclude", &options->selection.exclude},
                 {"--blocks", &options->selection.blocks},
                 {"--time", &options->selection.timed},
                 {"--filter", &options->recorder.filters}};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        VEC_EACH (pattern, lists[i].patterns)
            if (is_unmatched(recorder, pattern, spare_modules))
                return describe(recorder, lists[i].option, pattern);
    VEC_EACH (hook, &options->selection.hooks)
        if (is_unmatched(recorder, &hook->pattern, spare_modules))
            return describe(recorder, "--hook", &hook->pattern);
    char *line = find_probe(recorder, &options->selection.probes, spare_modules);
    return line ? line : find_data(recorder, options, spare_modules);
}

char *unmatched_find_in_system(struct recorder *recorder, const struct recording_options *options,
                               const struct recorder_totals *totals)
{
    VEC_EACH (pattern, &options->recorder.filters)
        if (!totals->samples && !pattern_is_run_range(pattern) && !recorder_has_match(recorder, pattern))
            return text_format("--filter '%s' matches nothing in the code that ran", pattern->text);
    return find_data(recorder, options, false);
}
