#include "patcher/where/property.h"

static struct value number(uint64_t value)
{
    return (struct value){VALUE_NUMBER, .number = (int64_t)value};
}

/* Takes it over. */
static struct value text(char *value)
{
    return (struct value){VALUE_TEXT, .text = value};
}

static const struct value unknown = {VALUE_UNKNOWN, 0, NULL};

#define GETTER(name)                                                                \
    static struct value get_##name(__attribute__((unused)) struct callgraph *graph, \
                                   struct candidate candidate)

GETTER(function)
{
    return text(image_function_name(candidate.study->image, candidate.function));
}

GETTER(module)
{
    return text(text_copy(image_name(candidate.study->image)));
}

GETTER(size)
{
    return number(candidate.function->size);
}

GETTER(file)
{
    const char *file = source_of_function(candidate.study->source, candidate.function).file;
    return file ? text(text_copy(file)) : unknown;
}

GETTER(namespace)
{
    AUTO_SCOPE struct scope scope = study_scope(candidate.study, candidate.function);
    return text(TAKE(scope.namespace));
}

GETTER(class)
{
    AUTO_SCOPE struct scope scope = study_scope(candidate.study, candidate.function);
    return text(TAKE(scope.class));
}

#define MEASURE(name)                                                                          \
    GETTER(name)                                                                               \
    {                                                                                          \
        const struct measures *measures = study_measures(candidate.study, candidate.function); \
        return measures->blocks ? number(measures->name) : unknown;                            \
    }

MEASURE(instructions)
MEASURE(blocks)
MEASURE(loops)
MEASURE(complexity)

static struct value count_sites(struct candidate candidate, bool only_blind)
{
    uint64_t count = 0;
    VEC_EACH (each, transfers_of(candidate.study->transfers, candidate.function)) {
        struct transfer transfer = transfers_guess(candidate.study->transfers, each);
        count += transfer.kind != TRANSFER_RETURN && transfer.length &&
                 (!only_blind || transfer_is_blind(&transfer));
    }
    return number(count);
}

GETTER(callees)
{
    return count_sites(candidate, false);
}

GETTER(indirect_calls)
{
    return count_sites(candidate, true);
}

GETTER(source_lines)
{
    uint32_t lines = study_source_lines(candidate.study, candidate.function);
    return lines ? number(lines) : unknown;
}

GETTER(called_in_loop)
{
    return number(callgraph_called_in_loop(graph, candidate));
}

const struct property properties[] = {
    {"function", VALUE_TEXT, false, get_function},
    {"module", VALUE_TEXT, false, get_module},
    {"file", VALUE_TEXT, false, get_file},
    {"namespace", VALUE_TEXT, false, get_namespace},
    {"class", VALUE_TEXT, false, get_class},
    {"size", VALUE_NUMBER, false, get_size},
    {"instructions", VALUE_NUMBER, false, get_instructions},
    {"blocks", VALUE_NUMBER, false, get_blocks},
    {"loops", VALUE_NUMBER, false, get_loops},
    {"complexity", VALUE_NUMBER, false, get_complexity},
    {"callees", VALUE_NUMBER, false, get_callees},
    {"indirect_calls", VALUE_NUMBER, false, get_indirect_calls},
    {"source_lines", VALUE_NUMBER, false, get_source_lines},
    {"called_in_loop", VALUE_NUMBER, true, get_called_in_loop},
    {0},
};

static struct value matches(struct callgraph *graph, struct candidate candidate,
                            const struct pattern *pattern)
{
    (void)graph;
    return number(pattern_matches(pattern, candidate.study->image, candidate.function, 0));
}

static struct value reaches(struct callgraph *graph, struct candidate candidate,
                            const struct pattern *pattern)
{
    return number(callgraph_reaches(graph, candidate, pattern));
}

static struct value reached_from(struct callgraph *graph, struct candidate candidate,
                                 const struct pattern *pattern)
{
    return number(callgraph_depth(graph, candidate, pattern) != DEPTH_NONE);
}

static struct value depth_from(struct callgraph *graph, struct candidate candidate,
                               const struct pattern *pattern)
{
    uint32_t depth = callgraph_depth(graph, candidate, pattern);
    return depth != DEPTH_NONE ? number(depth) : unknown;
}

const struct relation relations[] = {
    {"reaches", true, reaches},
    {"reached_from", true, reached_from},
    {"depth_from", true, depth_from},
    {"matches", false, matches},
    {0},
};

struct error *relation_too_many_patterns(void)
{
    return error_new(
        "a condition may ask about %d different patterns at most; join them with *, or use --include",
        CALLGRAPH_PATTERNS_MAX);
}

struct error *relation_parse(const struct relation *relation, const char *argument, struct pattern *pattern)
{
    TRY(error_wrap(pattern_parse(argument ? argument : "", pattern), "%s()", relation->name));
    if (!pattern->is_range || pattern->module)
        return NULL;
    pattern_free(pattern);
    return error_new("%s(): the range '%s' needs its @MODULE, as a condition knows no run-time addresses",
                     relation->name, argument);
}
