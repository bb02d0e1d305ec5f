#include "report/details/coverage.h"

#include "base/map.h"
#include "report/match.h"
#include "report/queries.h"
#include "store/stacks.h"

#include <fnmatch.h>
#include <inttypes.h>

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static void read_function(void *context, struct query *row)
{
    struct coverage *coverage = context;
    struct covered function = {
        .id = query_int(row, 0),
        .name = row_copy(row, 1, ""),
        .symbol = row_copy(row, 2, NULL),
        .module_id = query_int(row, 3),
        .module = row_copy(row, 4, NULL),
        .module_path = row_copy(row, 5, NULL),
        .address = query_int(row, 6),
        .file = row_copy(row, 7, NULL),
        .line = query_int(row, 8),
        .calls = query_int(row, 9),
        .why_uncounted = row_copy(row, 10, NULL),
        .first_hit_ns = query_real(row, 12),
    };
    function.origin = origin_of(function.module_path);
    function.fate = function.calls > 0       ? FATE_RAN
                    : function.why_uncounted ? FATE_UNWATCHED
                    : query_int(row, 11)     ? FATE_INLINED
                                             : FATE_NEVER;
    VEC_PUSH(&coverage->functions, function);
}

static void read_witness(void *context, struct query *row)
{
    map_put(context, (uint64_t)query_int(row, 0));
}

/* The frames are those of every sample and wait, whatever its event. */
static struct error *credit_the_seen(struct store *store, struct coverage *coverage)
{
    CLEANUP(stack_table_free) struct stack_table table = {0};
    CLEANUP(map_free) struct map seen = {0};
    TRY(stack_table_load(store, coverage->profile->session.id, DETAIL_FUNCTIONS, &table));
    VEC_EACH (frame, &table.frames)
        map_put(&seen, (uint64_t)frame->function_id);
    TRY(queries_read(store, "witnesses", read_witness, &seen));
    VEC_EACH (function, &coverage->functions)
        if (map_find(&seen, (uint64_t)function->id))
            function->fate = FATE_RAN;
    return NULL;
}

/* Where the suffix of a compiler's clone starts, or NULL. */
static const char *clone_suffix(const char *symbol)
{
    static const char *const suffixes[] = {".constprop.", ".isra.", ".part.", ".specialized."};
    const char *first = NULL;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        const char *suffix = strstr(symbol, suffixes[i]);
        if (suffix && (!first || suffix < first))
            first = suffix;
    }
    return first;
}

/* The same for a function and its clones, any of which link-time optimization may have renamed. */
static uint64_t family_of(const struct covered *function)
{
    const char *symbol = function->symbol ? function->symbol : function->name;
    const char *const ends[] = {clone_suffix(symbol), strstr(symbol, ".lto_priv."), strstr(symbol, ".llvm.")};
    size_t length = strlen(symbol);
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        if (ends[i] && (size_t)(ends[i] - symbol) < length)
            length = (size_t)(ends[i] - symbol);
    return hash_bytes((uint64_t)function->module_id, symbol, length);
}

/* If f.constprop.0 ran, it would be wrong to say that f never did. */
static void credit_the_cloned(struct coverage *coverage)
{
    CLEANUP(map_free) struct map families = {0};
    VEC_EACH (function, &coverage->functions)
        if (function->fate == FATE_RAN && clone_suffix(or_empty(function->symbol)))
            map_put(&families, family_of(function));
    VEC_EACH (function, &coverage->functions)
        if (function->fate == FATE_NEVER && !clone_suffix(or_empty(function->symbol)) &&
            map_find(&families, family_of(function)))
            function->fate = FATE_INLINED;
}

/* By its whole path, or what follows any slash. */
static bool file_matches(const char *pattern, const char *file)
{
    for (const char *end = file; end; end = strchr(end + 1, '/')) {
        if (!*end)
            break;
        if (fnmatch(pattern, end, 0) == 0 || (*end == '/' && fnmatch(pattern, end + 1, 0) == 0))
            return true;
    }
    return false;
}

static bool is_matched(const struct pattern *pattern, const struct covered *function)
{
    struct function_names names = {function->name, function->symbol, function->module_path, NULL};
    return function_match_at(pattern, names, function->module, function->address) != MATCH_NONE ||
           (strpbrk(pattern->text, "./") && file_matches(pattern->text, function->file));
}

static void covered_free(struct covered *function)
{
    free(function->name);
    free(function->symbol);
    free(function->module);
    free(function->module_path);
    free(function->file);
    free(function->why_uncounted);
}

static struct error *mark_matches(const struct coverage *coverage, const char *text, bool *is_kept)
{
    CLEANUP(pattern_free) struct pattern pattern = {0};
    TRY(error_wrap(pattern_parse(text, &pattern), "--coverage"));
    bool has_match = false;
    for (size_t i = 0; i < coverage->functions.count; i++)
        if (is_matched(&pattern, &coverage->functions.items[i]))
            has_match = is_kept[i] = true;
    return has_match ? NULL
                     : error_new("--coverage: nothing in the session matches '%s'; write FUNCTION, "
                                 "FUNCTION@MODULE, @MODULE or a source file, with globs if you like",
                                 text);
}

static struct error *narrow(struct coverage *coverage, char *const *patterns, size_t count)
{
    AUTO_FREE bool *is_kept = alloc_zeroed(coverage->functions.count + 1, sizeof *is_kept);
    for (size_t i = 0; i < count; i++)
        TRY(mark_matches(coverage, patterns[i], is_kept));
    size_t kept = 0;
    for (size_t i = 0; i < coverage->functions.count; i++) {
        if (is_kept[i])
            coverage->functions.items[kept++] = coverage->functions.items[i];
        else
            covered_free(&coverage->functions.items[i]);
    }
    coverage->functions.count = kept;
    coverage->is_narrowed = true;
    return NULL;
}

static int compare_functions(const void *first, const void *second)
{
    const struct covered *a = first, *b = second;
    if (a->origin != b->origin)
        return COMPARE(a->origin, b->origin);
    if (a->module_id != b->module_id)
        return COMPARE(a->module_id, b->module_id);
    if (!a->file != !b->file)
        return a->file ? -1 : 1;
    int result = a->file ? strcmp(a->file, or_empty(b->file)) : strcmp(a->name, b->name);
    return result ? result : a->line != b->line ? COMPARE(a->line, b->line) : COMPARE(a->id, b->id);
}

struct error *coverage_load(struct store *store, char *const *patterns, size_t pattern_count,
                            struct coverage *coverage)
{
    const struct profile_session *session = &coverage->profile->session;
    if (!session->counted && !session->is_first_hit)
        return error_new("--coverage needs watched functions, and session %" PRId64
                         " has none; record with --first-hit, or without --no-count",
                         session->id);
    TRY(queries_read(store, "coverage", read_function, coverage));
    TRY(credit_the_seen(store, coverage));
    credit_the_cloned(coverage);
    if (pattern_count)
        TRY(narrow(coverage, patterns, pattern_count));
    VEC_SORT(&coverage->functions, compare_functions);
    return NULL;
}

void coverage_free(struct coverage *coverage)
{
    VEC_EACH (function, &coverage->functions)
        covered_free(function);
    VEC_FREE(&coverage->functions);
}
