#include "report/stacks/breakdown.h"

#include "report/queries.h"
#include "report/stacks/waiter.h"
#include "report/text/suggestion.h"
#include "store/intern.h"

#include <errno.h>
#include <math.h>

#define GROUPING_NAMES "function, module, thread, process, line, instruction or reason"

struct group_key {
    uint64_t place[3];
    uint32_t owner;
    routine_id reason;
};

/* What a frame's last visit found, which spares most of the look-ups. */
struct frame_memo {
    uint32_t owner, group; /* the group's index, plus 1 */
};

struct builder {
    struct breakdown *breakdown;
    struct intern_table keys;
    struct frame_memo *memos;
};

static bool add_key(const char *word, struct grouping *grouping)
{
    static const struct {
        const char *name;
        struct grouping grouping;
    } keys[] = {
        {"function", {.place = PLACE_FUNCTION}}, {"module", {.place = PLACE_MODULE}},
        {"line", {.place = PLACE_LINE}},         {"instruction", {.place = PLACE_INSTRUCTION}},
        {"thread", {.owner = SPLIT_BY_THREAD}},  {"process", {.owner = SPLIT_BY_PROCESS}},
        {"reason", {.by_reason = true}},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const struct grouping *key = &keys[i].grouping;
        if (strcasecmp(word, keys[i].name) != 0)
            continue;
        /* The finer of two keys implies the other. */
        if (key->place > grouping->place)
            grouping->place = key->place;
        if (key->owner > grouping->owner)
            grouping->owner = key->owner;
        grouping->by_reason |= key->by_reason;
        return true;
    }
    return false;
}

struct error *grouping_parse(const char *text, struct grouping *grouping)
{
    AUTO_FREE char *words = text_copy(text);
    for (char *rest = words, *word; (word = strsep(&rest, ","));) {
        if (add_key(word, grouping))
            continue;
        AUTO_FREE char *aside = suggestion_among(GROUPING_NAMES, word);
        return error_coded(EINVAL, "--by takes " GROUPING_NAMES ", not '%s'%s", word, aside);
    }
    return NULL;
}

static struct group_key key_of(const struct breakdown *breakdown, const struct group *group)
{
    struct group_key key = {.owner = group->owner, .reason = group->reason};
    enum place_kind place = breakdown->grouping.place;
    if (place == PLACE_MODULE)
        key.place[0] = (uint64_t)breakdown->paths->routines.items[group->routine].module_id;
    else if (place != PLACE_NONE)
        key.place[0] = group->routine;
    if (place == PLACE_LINE) {
        key.place[1] = (uintptr_t)group->frame.file;
        key.place[2] = (uint64_t)group->frame.line;
    } else if (place == PLACE_INSTRUCTION) {
        key.place[1] = (uint64_t)group->frame.address;
    }
    return key;
}

/* The index of the group that is like this one, which is added if there is none. */
static uint32_t find_group(struct builder *builder, struct group like)
{
    struct group_key key = key_of(builder->breakdown, &like);
    bool is_new = false;
    uint32_t number = intern_bytes(&builder->keys, &key, sizeof key, &is_new);
    if (is_new)
        VEC_PUSH(&builder->breakdown->groups, like);
    return number - 1;
}

static uint32_t group_of_frame(struct builder *builder, uint32_t owner, uint32_t frame)
{
    const struct paths *paths = builder->breakdown->paths;
    struct frame_memo *memo = &builder->memos[frame];
    if (!memo->group || memo->owner != owner) {
        struct group like = {.owner = owner,
                             .routine = paths->routine_of_frame.items[frame],
                             .frame = paths->table.frames.items[frame]};
        *memo = (struct frame_memo){owner, find_group(builder, like) + 1};
    }
    return memo->group - 1;
}

static void add_samples(struct builder *builder, const struct path *path)
{
    struct breakdown *breakdown = builder->breakdown;
    uint32_t count = breakdown->has_totals ? path_frame_count(path) : 1;
    for (uint32_t depth = 0; depth < count; depth++) {
        uint32_t index = group_of_frame(builder, path->owner, path_frame(breakdown->paths, path, depth));
        struct group *group = &breakdown->groups.items[index];
        if (depth == 0)
            weight_add(&group->self, path->weight);
        if (group->last_path != path)
            weight_add(&group->total, path->weight);
        group->last_path = path;
    }
}

static void keep_common_callers(const struct paths *paths, struct group *group, const struct path *path,
                                uint32_t depth)
{
    for (uint32_t i = 1; i <= group->common_callers + 1; i++) {
        if (path_routine(paths, path, depth + i) != path_routine(paths, group->path, group->depth + i)) {
            group->common_callers = i - 1;
            group->callers_differ = true;
            return;
        }
    }
}

static void add_waits(struct builder *builder, const struct path *path)
{
    struct breakdown *breakdown = builder->breakdown;
    const struct paths *paths = breakdown->paths;
    struct waiter waiter = waiter_of(paths, path);
    struct group like = {
        .owner = path->owner,
        .routine = path_routine(paths, path, waiter.own),
        .frame = paths->table.frames.items[path_frame(paths, path, waiter.own)],
        .reason = breakdown->grouping.by_reason ? path->reason : 0,
        .wrapper = path_routine(paths, path, waiter.wrapper),
        .path = path,
        .depth = waiter.own,
        .common_callers = path_frame_count(path) - waiter.own - 1,
    };
    uint32_t index = find_group(builder, like);
    struct group *group = &breakdown->groups.items[index];
    keep_common_callers(paths, group, path, waiter.own);
    if (group->wrapper != like.wrapper)
        group->wrapper = 0;
    weight_add(&group->self, path->weight);
    group->total = group->self;
}

static struct error *add_calls(struct builder *builder, struct store *store)
{
    struct breakdown *breakdown = builder->breakdown;
    AUTO_QUERY struct query *row = NULL;
    TRY(queries_open(store, breakdown->grouping.owner ? "thread_calls" : "function_calls", &row));
    while (query_next(row)) {
        struct group like = {.owner = paths_owner_of(breakdown->paths, query_int(row, 0))};
        if (breakdown->grouping.place)
            TRY(paths_routine_of(breakdown->paths, store, query_int(row, 1), &like.routine));
        uint32_t index = find_group(builder, like);
        breakdown->groups.items[index].calls += query_real(row, 2);
    }
    return query_error(row);
}

/* A module without calls may well be one that was not watched. */
static bool calls_are_known(const struct breakdown *breakdown, const struct group *group)
{
    const struct owner *owner = &breakdown->paths->owners.items[group->owner];
    if (!breakdown->has_calls || (owner->calls_are_shared && owner->tid))
        return false;
    if (breakdown->grouping.place == PLACE_FUNCTION)
        return !isnan(breakdown->paths->routines.items[group->routine].calls);
    return breakdown->grouping.place == PLACE_NONE || group->calls > 0;
}

static struct error *build(struct breakdown *breakdown, struct store *store)
{
    const struct paths *paths = breakdown->paths;
    struct builder builder = {.breakdown = breakdown,
                              .memos = alloc_zeroed(paths->table.frames.count + 1, sizeof *builder.memos)};
    VEC_EACH (path, &paths->list)
        (paths->metric->is_off_cpu ? add_waits : add_samples)(&builder, path);
    struct error *error = breakdown->has_calls ? add_calls(&builder, store) : NULL;
    VEC_EACH (group, &breakdown->groups)
        group->calls = known_if(calls_are_known(breakdown, group), group->calls);
    intern_free(&builder.keys);
    free(builder.memos);
    return error;
}

struct order {
    const struct breakdown *breakdown;
    enum ranking ranking;
};

static struct standing standing_of(const struct breakdown *breakdown, const struct group *group)
{
    const struct paths *paths = breakdown->paths;
    const struct routine *routine = &paths->routines.items[group->routine];
    struct standing standing = {group->self,  group->self.amount, group->total.amount,
                                group->calls, routine->name,      routine->module};
    if (breakdown->grouping.owner)
        standing.name = paths->owners.items[group->owner].name;
    else if (breakdown->grouping.place == PLACE_MODULE)
        standing.name = routine->module;
    else if (breakdown->grouping.place == PLACE_NONE)
        standing.name = paths->routines.items[group->reason].name;
    return standing;
}

static int compare_groups(const void *first, const void *second, void *context)
{
    const struct order *order = context;
    const struct group *a = first, *b = second;
    int result =
        ranking_compare(order->ranking, standing_of(order->breakdown, a), standing_of(order->breakdown, b));
    if (!result)
        result = COMPARE(a->owner, b->owner);
    return result ? result : COMPARE((uint64_t)a->frame.address, (uint64_t)b->frame.address);
}

static bool lacks_lines(const struct breakdown *breakdown)
{
    VEC_EACH (group, &breakdown->groups)
        if (group->frame.file)
            return false;
    return breakdown->groups.count > 0;
}

static unsigned rankings_of(const struct breakdown *breakdown, const struct metric *metric)
{
    unsigned rankings = RANKINGS(metric->is_off_cpu ? RANK_BY_TOTAL : RANK_BY_SELF);
    if (breakdown->has_totals)
        rankings |= RANKINGS(RANK_BY_TOTAL);
    if (breakdown->has_calls)
        rankings |= RANKINGS(RANK_BY_CALLS);
    if (breakdown->has_calls && breakdown->grouping.place == PLACE_FUNCTION)
        rankings |= RANKINGS(RANK_BY_SELF_PER_CALL);
    return rankings | (breakdown->grouping.place ? RANKINGS(RANK_BY_MODULE) : 0);
}

struct error *breakdown_load(struct store *store, const struct metric *metric, bool with_inlined,
                             const char *sort, struct breakdown *breakdown)
{
    const struct profile_session *session = &metric->profile->session;
    struct grouping grouping = breakdown->grouping;
    breakdown->has_calls = session->counted && !metric->is_off_cpu && grouping.place <= PLACE_FUNCTION;
    breakdown->has_totals =
        session->stacks && metric->event &&
        (grouping.place == PLACE_FUNCTION || (grouping.place == PLACE_MODULE && !grouping.owner));
    struct order order = {.breakdown = breakdown};
    TRY(ranking_parse(sort, metric, rankings_of(breakdown, metric), &order.ranking));
    enum stack_detail detail = breakdown->has_totals ? DETAIL_FUNCTIONS : DETAIL_INSTRUCTIONS;
    if (metric->is_off_cpu)
        detail = with_inlined ? DETAIL_ALL : DETAIL_FUNCTIONS;
    TRY(paths_load(store, metric, detail, grouping.owner, breakdown->paths));
    TRY(build(breakdown, store));
    if (grouping.place == PLACE_LINE && lacks_lines(breakdown))
        return error_new("--by line needs debug info, which the sampled code lacks; build it with -g or "
                         "install its debug package, and record again, or use --by instruction");
    if (breakdown->groups.count > 1)
        qsort_r(breakdown->groups.items, breakdown->groups.count, sizeof *breakdown->groups.items,
                compare_groups, &order);
    return NULL;
}

void breakdown_free(struct breakdown *breakdown)
{
    VEC_FREE(&breakdown->groups);
}
