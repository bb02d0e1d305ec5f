#include "report/stacks/paths.h"

#include "report/queries.h"
#include "report/text/shorten.h"
#include "store/intern.h"

#include <inttypes.h>
#include <math.h>

/* Gives equal keys one index, for routines and for owners. */
struct register_of {
    struct intern_table keys;
    VEC(uint32_t) indexes;
};

struct loader {
    struct paths *paths;
    enum path_split split;
    struct register_of inlined, reasons, processes;
    uint32_t *path_by_stack; /* the index, plus 1, of the stack's first path */
    struct map path_by_pair; /* the same for its others, by stack and owner */
};

/* The index is 0 if the key is new. */
static uint32_t *register_find(struct register_of *known, const void *key, size_t size)
{
    bool is_new = false;
    uint32_t number = intern_bytes(&known->keys, key, size, &is_new);
    if (is_new)
        VEC_PUSH(&known->indexes, 0);
    return &known->indexes.items[number - 1];
}

static void register_free(struct register_of *known)
{
    intern_free(&known->keys);
    VEC_FREE(&known->indexes);
}

static void loader_free(struct loader *loader)
{
    register_free(&loader->inlined);
    register_free(&loader->reasons);
    register_free(&loader->processes);
    free(loader->path_by_stack);
    map_free(&loader->path_by_pair);
}

static routine_id add_routine(struct paths *paths, enum routine_kind kind, const char *name)
{
    routine_id id = (routine_id)paths->routines.count;
    VEC_PUSH(&paths->routines, (struct routine){.kind = kind, .name = name, .holder = id, .calls = NAN});
    return id;
}

struct error *paths_routine_of(struct paths *paths, struct store *store, int64_t function_id,
                               routine_id *routine)
{
    union map_value *slot = map_put(&paths->routine_by_function, (uint64_t)function_id);
    *routine = (routine_id)slot->number;
    if (*routine)
        return NULL;
    slot->number = *routine = add_routine(paths, ROUTINE_FUNCTION, "[unknown]");
    if (!paths->function_query)
        TRY(queries_open(store, "function", &paths->function_query));
    struct query *row = paths->function_query;
    query_restart_with(row, function_id);
    while (query_next(row)) {
        struct routine *added = &paths->routines.items[*routine];
        added->function_id = function_id;
        added->name = row_keep(&paths->owned, row, 0, "?");
        added->symbol = row_keep(&paths->owned, row, 1, NULL);
        added->module = row_keep(&paths->owned, row, 2, NULL);
        added->module_path = row_keep(&paths->owned, row, 3, NULL);
        added->address = query_int(row, 4);
        added->calls = query_real(row, 5);
        added->module_id = query_int(row, 6);
        added->calls_at_least = query_int(row, 7);
        added->also_inlined = query_int(row, 8);
    }
    return query_error(row);
}

static routine_id inlined_routine(struct loader *loader, routine_id holder, const char *name)
{
    struct paths *paths = loader->paths;
    const uintptr_t key[] = {holder, (uintptr_t)name};
    uint32_t *id = register_find(&loader->inlined, key, sizeof key);
    if (!*id) {
        struct routine routine = paths->routines.items[holder];
        routine.kind = ROUTINE_INLINED;
        routine.name = name;
        routine.symbol = NULL;
        routine.calls = NAN;
        *id = (uint32_t)paths->routines.count;
        VEC_PUSH(&paths->routines, routine);
    }
    return *id;
}

static struct error *name_frames(struct loader *loader, struct store *store)
{
    struct paths *paths = loader->paths;
    VEC_EACH (frame, &paths->table.frames) {
        routine_id holder = 0;
        TRY(paths_routine_of(paths, store, frame->function_id, &holder));
        VEC_PUSH(&paths->routine_of_frame,
                 frame->inlined ? inlined_routine(loader, holder, frame->inlined) : holder);
    }
    return NULL;
}

static uint32_t add_owner(struct paths *paths, struct owner owner, char *label)
{
    owner.routine = add_routine(paths, ROUTINE_OWNER, holdings_add(&paths->owned, label));
    VEC_PUSH(&paths->owners, owner);
    return (uint32_t)paths->owners.count - 1;
}

static char *owner_label(const struct owner *thread, const char *kind, int64_t id, const char *name)
{
    return text_format("%s %" PRId64 " (%s)%s%s", kind, id, name, thread->part ? " of " : "",
                       thread->part ? thread->part : "");
}

/* A pid that comes with another command, after an exec or because it was reused, is another process. */
static uint32_t process_of(struct loader *loader, const struct owner *thread)
{
    const char *command = *thread->command ? thread->command : thread->name;
    AUTO_FREE char *label = owner_label(thread, "process", thread->pid, command);
    uint32_t *index = register_find(&loader->processes, label, strlen(label));
    if (!*index)
        *index = add_owner(
            loader->paths,
            (struct owner){.pid = thread->pid, .name = command, .command = command, .part = thread->part},
            TAKE(label));
    return *index;
}

static void read_thread(void *context, struct query *row)
{
    struct loader *loader = context;
    struct paths *paths = loader->paths;
    struct owner thread = {
        .thread_id = query_int(row, 0),
        .pid = query_int(row, 1),
        .tid = query_int(row, 2),
        .name = row_keep(&paths->owned, row, 3, ""),
        .command = row_keep(&paths->owned, row, 4, ""),
        .calls_are_shared = query_int(row, 5),
        .part = row_keep(&paths->owned, row, 6, NULL),
    };
    uint32_t owner = loader->split == SPLIT_BY_PROCESS
                         ? process_of(loader, &thread)
                         : add_owner(paths, thread, owner_label(&thread, "thread", thread.tid, thread.name));
    map_put(&paths->owner_by_thread, (uint64_t)thread.thread_id)->number = owner;
}

uint32_t paths_owner_of(const struct paths *paths, int64_t thread_id)
{
    const union map_value *owner = map_find(&paths->owner_by_thread, (uint64_t)thread_id);
    return owner ? (uint32_t)owner->number : 0;
}

static uint32_t add_path(struct paths *paths, const struct stored_stack *stack, uint32_t owner)
{
    VEC_PUSH(&paths->list, (struct path){.stack = *stack, .owner = owner});
    return (uint32_t)paths->list.count;
}

/* Most stacks are seen in one owner only, and so never need the map. */
static struct path *path_of(struct loader *loader, const struct stored_stack *stack, uint32_t owner)
{
    struct paths *paths = loader->paths;
    size_t index = (size_t)(stack - paths->table.stacks.items);
    if (!loader->path_by_stack[index])
        loader->path_by_stack[index] = add_path(paths, stack, owner);
    struct path *first = &paths->list.items[loader->path_by_stack[index] - 1];
    if (first->owner == owner)
        return first;
    union map_value *other = map_put(&loader->path_by_pair, (uint64_t)index << 32 | owner);
    if (!other->number)
        other->number = add_path(paths, stack, owner);
    return &paths->list.items[other->number - 1];
}

static void add_sample(void *context, const struct stored_stack *stack, int64_t thread_id, int64_t period)
{
    struct loader *loader = context;
    struct path *path = path_of(loader, stack, loader->split ? paths_owner_of(loader->paths, thread_id) : 0);
    path->weight.count++;
    path->weight.amount += (double)period;
}

static routine_id reason_routine(struct loader *loader, const char *reason)
{
    uint32_t *id = register_find(&loader->reasons, reason, strlen(reason));
    if (!*id)
        *id = add_routine(loader->paths, ROUTINE_REASON,
                          holdings_add(&loader->paths->owned, text_copy(reason)));
    return *id;
}

static void read_wait(void *context, struct query *row)
{
    struct loader *loader = context;
    struct paths *paths = loader->paths;
    const struct stored_stack *stack = stack_table_find(&paths->table, query_int(row, 0));
    const char *reason = query_text(row, 3);
    struct path path = {
        .stack = stack ? *stack
                       : stack_table_add_frame(&paths->table,
                                               (struct stored_frame){.function_id = query_int(row, 1)}),
        .owner = paths_owner_of(paths, query_int(row, 2)),
        .reason = reason_routine(loader, reason ? reason : "[unknown]"),
        .weight = {query_int(row, 4), (double)query_int(row, 5), (double)query_int(row, 6)},
    };
    VEC_PUSH(&paths->list, path);
}

static struct error *weigh(struct loader *loader, struct store *store)
{
    struct paths *paths = loader->paths;
    if (paths->metric->is_off_cpu)
        return queries_read(store, "waits", read_wait, loader);
    if (!paths->metric->event)
        return NULL;
    loader->path_by_stack = alloc_zeroed(paths->table.stacks.count + 1, sizeof *loader->path_by_stack);
    return stack_table_visit_samples(store, &paths->table, paths->metric->event->id, add_sample, loader);
}

struct error *paths_load(struct store *store, const struct metric *metric, enum stack_detail detail,
                         enum path_split split, struct paths *paths)
{
    CLEANUP(loader_free) struct loader loader = {.paths = paths, .split = split};
    paths->metric = metric;
    add_routine(paths, ROUTINE_FUNCTION, "");
    paths->truncated = add_routine(paths, ROUTINE_TRUNCATED, "[truncated]");
    add_owner(paths, (struct owner){.name = "[unknown]", .command = "[unknown]"}, text_copy("[unknown]"));
    if (split != SPLIT_NONE)
        TRY(queries_read(store, "threads", read_thread, &loader));
    TRY(stack_table_load(store, metric->profile->session.id, detail, &paths->table));
    TRY(weigh(&loader, store));
    VEC_EACH (path, &paths->list) {
        path->weight.amount *= metric->scale;
        weight_add(&paths->whole, path->weight);
    }
    return name_frames(&loader, store);
}

void paths_end_reading(struct paths *paths)
{
    query_free(TAKE(paths->function_query));
}

void paths_free(struct paths *paths)
{
    holdings_free(&paths->owned);
    VEC_FREE(&paths->list);
    VEC_FREE(&paths->routines);
    VEC_FREE(&paths->owners);
    VEC_FREE(&paths->routine_of_frame);
    stack_table_free(&paths->table);
    map_free(&paths->routine_by_function);
    map_free(&paths->owner_by_thread);
}

bool routine_is_in_kernel(const struct routine *routine)
{
    return routine->module && strcmp(routine->module, "[kernel]") == 0;
}

char *routine_label(const struct paths *paths, routine_id id, bool with_holder)
{
    const struct routine *routine = &paths->routines.items[id];
    if (routine->kind == ROUTINE_REASON)
        return text_format("[blocked in %s]", routine->name);
    if (routine->kind != ROUTINE_INLINED)
        return text_copy(routine->name);
    if (with_holder)
        return text_format("%s" INLINED_MARK " in %s]", routine->name,
                           paths->routines.items[routine->holder].name);
    return text_format("%s" INLINED_MARK "]", routine->name);
}

void routine_put_data(struct sheet sheet, const struct paths *paths, routine_id id)
{
    static const char *const kinds[] = {[ROUTINE_FUNCTION] = "function",
                                        [ROUTINE_INLINED] = "inlined",
                                        [ROUTINE_TRUNCATED] = "truncated",
                                        [ROUTINE_REASON] = "reason",
                                        [ROUTINE_OWNER] = "owner"};
    const struct routine *routine = &paths->routines.items[id];
    sheet_text(sheet, DATA_FIELD("function"), COLUMN_PLAIN, routine->name);
    sheet_text(sheet, DATA_FIELD("module"), COLUMN_PLAIN, routine->module);
    sheet_int(sheet, DATA_FIELD("function_id"), COLUMN_PLAIN, routine->function_id != 0,
              routine->function_id);
    sheet_int(sheet, DATA_FIELD("inlined"), COLUMN_PLAIN, true, routine->kind == ROUTINE_INLINED);
    sheet_text(sheet, DATA_FIELD("kind"), COLUMN_PLAIN, kinds[routine->kind]);
}
