/* A call tree, split by thread, for each thing that the session's stacks can be weighed by. */
#include "report/html/parts.h"
#include "report/stacks/tree.h"

#define MOST_NODES 150000

static void put_routines(struct page *page, const struct paths *paths)
{
    static const char *const kinds[] = {[ROUTINE_FUNCTION] = "function",
                                        [ROUTINE_INLINED] = "inlined",
                                        [ROUTINE_TRUNCATED] = "mark",
                                        [ROUTINE_REASON] = "mark",
                                        [ROUTINE_OWNER] = "thread"};
    struct json *json = &page->json;
    json_begin(json, "routines", JSON_TABLE);
    for (routine_id id = 0; id < paths->routines.count; id++) {
        const struct routine *routine = &paths->routines.items[id];
        bool is_named_elsewhere = routine->kind == ROUTINE_FUNCTION && routine->function_id;
        AUTO_FREE char *label = routine->kind == ROUTINE_REASON ? routine_label(paths, id, false) : NULL;
        json_begin(json, NULL, JSON_ROW);
        json_text(json, "kind", kinds[routine->kind]);
        json_text(json, "name", is_named_elsewhere ? NULL : label ? label : routine->name);
        page_put_holder(page, "holder", paths, id);
        json_end(json);
    }
    json_end(json);
}

static void put_nodes(struct json *json, const struct tree *tree)
{
    json_begin(json, "nodes", JSON_TABLE);
    VEC_EACH (node, &tree->nodes) {
        json_begin(json, NULL, JSON_ROW);
        json_int(json, "routine", node->routine);
        json_int(json, "parent", node->parent);
        json_int(json, "count", node->self.count);
        json_real(json, "amount", node->self.amount);
        json_int(json, "foldedCount", node->folded.count);
        json_real(json, "folded", node->folded.amount);
        json_end(json);
    }
    json_end(json);
}

static void put_tree(struct page *page, const char *name, const struct paths *paths)
{
    const struct metric *metric = paths->metric;
    CLEANUP(tree_free) struct tree tree = {0};
    tree_build(paths, (struct tree_options){.has_owners = true, .most_nodes = MOST_NODES}, &tree);
    struct json *json = &page->json;
    json_begin(json, NULL, JSON_OBJECT);
    json_text(json, "name", name);
    json_bool(json, "isTime", metric->is_time);
    json_bool(json, "isBlocked", metric->is_off_cpu);
    json_bool(json, "isFiltered", metric->event && profile_event_is_filtered(&page->profile, metric->event));
    put_routines(page, paths);
    put_nodes(json, &tree);
    json_end(json);
}

static struct error *put_flame(struct page *page, const char *name, const struct metric *metric)
{
    CLEANUP(paths_free) struct paths paths = {0};
    struct error *error =
        paths_load(page->store, metric, page->options->without_inlined ? DETAIL_FUNCTIONS : DETAIL_ALL,
                   SPLIT_BY_THREAD, &paths);
    paths_end_reading(&paths);
    if (!error && paths.whole.amount > 0)
        put_tree(page, name, &paths);
    return error;
}

static struct error *put_each_flame(struct page *page)
{
    const struct profile *profile = &page->profile;
    struct metric metric = {0};
    if (profile->time_event)
        TRY(put_flame(page, "CPU time", &page->time));
    VEC_EACH (event, &profile->events) {
        if (event->is_time_base)
            continue;
        TRY(metric_choose(profile, event->name, false, &page->per, &metric));
        TRY(put_flame(page, event->name, &metric));
    }
    if (!profile->session.has_off_cpu)
        return NULL;
    TRY(metric_choose(profile, NULL, true, &page->per, &metric));
    return put_flame(page, "blocked time", &metric);
}

struct error *page_put_flames(struct page *page)
{
    json_begin(&page->json, "flames", JSON_ARRAY);
    if (page->profile.session.stacks)
        TRY(put_each_flame(page));
    json_end(&page->json);
    return NULL;
}
