#include "tracer/front/replay.h"

#include "tracer/front/data.h"

void replay_init(struct replay *replay, bool follows_children, enum session_stacks stacks)
{
    *replay = (struct replay){
        .catalog.ledger = &replay->ledger,
        .follows_children = follows_children,
        .window_start_ns = UINT64_MAX,
        .window_end_ns = UINT64_MAX,
        .stacks = stacks,
        .locator.catalog = &replay->catalog,
        .framer.locator = &replay->locator,
        .waits = {.tasks = &replay->tasks, .framer = &replay->framer, .has_stacks = stacks != STACKS_NONE}};
}

void replay_free(struct replay *replay)
{
    details_free(&replay->details);
    hooked_free(&replay->hooked);
    hit_log_free(&replay->hits);
    tasks_free(&replay->tasks);
    catalog_free(&replay->catalog);
    kernel_free(&replay->locator.kernel);
    map_free(&replay->framer.rows);
    waits_free(&replay->waits);
    graph_free(&replay->graph);
    keeper_free(&replay->ledger.keeper);
    live_free(&replay->live);
    map_free(&replay->ledger.notes);
    VEC_FREE(&replay->events);
    VEC_FREE(&replay->are_watches);
}

/* The timer sampler's messages stand for perf's records. */
static bool as_record(const struct happening *happening, struct record *record)
{
    const struct message *message = happening->message;
    if (!message) {
        *record = happening->record;
    } else if (message->type == MESSAGE_MAPPING) {
        const struct message_mapping *from = (const struct message_mapping *)message;
        *record = (struct record){.type = RECORD_MAPPING, .pid = from->pid, .tid = from->pid};
        record->mapping = (struct record_mapping){.start = from->start,
                                                  .end = from->end,
                                                  .offset = from->offset,
                                                  .file = from->file,
                                                  .path = from->path};
    } else if (message->type == MESSAGE_SAMPLE) {
        const struct message_sample *from = (const struct message_sample *)message;
        *record =
            (struct record){.type = RECORD_SAMPLE, .pid = from->pid, .tid = from->tid, .cpu = from->cpu};
        record->sample = (struct record_sample){.ip = from->ip, .period = from->period_ns};
        record->sample.stack = (struct record_stack){
            .has_user_mode = true, .registers = from->registers, .bytes = from->stack, .size = from->size};
    } else {
        return false;
    }
    record->time_ns = happening->time_ns;
    return true;
}

static bool is_followed(const struct replay *replay, const struct record *record)
{
    /* Id 0 stands for many processes, whose mappings and lives cannot be told apart. */
    if (!record->pid && record->type != RECORD_SAMPLE)
        return false;
    return record->time_ns <= replay->window_end_ns &&
           (replay->follows_children || record->pid == replay->tasks.root);
}

bool replay_as_mapping(const struct replay *replay, const struct happening *happening, struct record *record)
{
    return as_record(happening, record) && record->type == RECORD_MAPPING && is_followed(replay, record);
}

static void replay_data_mapping(struct replay *replay, const struct record *record)
{
    struct process *process = tasks_process(&replay->tasks, record->pid);
    data_see_mapping(&process->layout, process->program, &record->mapping);
}

static void replay_record(struct replay *replay, const struct record *record, bool is_perf)
{
    /* perf starts a moment before it reports the exec. */
    bool in_window = record->time_ns >= replay->window_start_ns && !(is_perf && replay->tasks.awaits_exec);
    switch (record->type) {
    case RECORD_MAPPING:
        process_map(tasks_process(&replay->tasks, record->pid), &replay->catalog, record->tid,
                    &record->mapping, record->time_ns);
        return;
    case RECORD_DATA_MAPPING:
        replay_data_mapping(replay, record);
        return;
    case RECORD_FORK:
    case RECORD_EXEC:
    case RECORD_RENAME:
    case RECORD_EXIT:
        tasks_apply_record(&replay->tasks, record);
        break;
    case RECORD_SAMPLE:
        if (in_window)
            replay_sample(replay, record);
        break;
    default:
        break;
    }
    if (in_window)
        waits_apply_record(&replay->waits, record);
}

static void replay_thread_exit(struct replay *replay, const struct message_thread_exit *message)
{
    waits_end_thread(&replay->waits, message->serial);
    tasks_end_thread(&replay->tasks, message->serial);
}

static void replay_uncounted(struct replay *replay, const struct message_uncounted *message)
{
    struct module *module = catalog_binary(&replay->catalog, message->binary);
    AUTO_FREE char *why = text_format("%.*s", (int)sizeof message->why, message->why);
    if (!message->count)
        module_set_uncounted(module, why);
    for (uint32_t i = 0; i < message->count; i++)
        function_set_uncounted(module_function(module, message->entries[i]), why);
}

static void replay_patched(struct replay *replay, const struct message_patched *message)
{
    struct module *module = catalog_binary(&replay->catalog, message->binary);
    struct function *function = module_function(module, message->entry);
    char method[sizeof message->method + 1] = "";
    memcpy(method, message->method, sizeof message->method);
    function_note_patch(function, method, message->counts_tails);
    uint64_t time_ns = message->header.time_ns, start_ns = replay->window_start_ns;
    if (message->is_hit && replay->ledger.is_first_hit)
        function_add_calls(function, (thread_ref){0}, 1);
    if (message->is_hit)
        writer_set_first_hit(replay->ledger.writer, function_row(function),
                             time_ns > start_ns ? time_ns - start_ns : 0);
}

static void replay_counts(struct replay *replay, const struct message_counts *message)
{
    for (uint32_t i = 0; i < message->count; i++) {
        const struct count_change *change = &message->changes[i];
        struct module *module = catalog_binary(&replay->catalog, change->binary);
        struct function *function = module_function(module, change->entry);
        int64_t calls = function_believe(function, change->calls);
        function_add_calls(function, tasks_row_of_serial(&replay->tasks, message->thread), calls);
        live_add_calls(&replay->live, function, calls);
        if (replay->ledger.has_edges) {
            struct spot nowhere = spot_nowhere(&replay->locator);
            graph_add(&replay->graph, &nowhere, module, change->entry, calls);
        }
    }
}

static struct spot caller_of(struct replay *replay, pid_t pid, const struct edge_change *change)
{
    struct spot spot =
        change->caller_binary
            ? spot_in_module(catalog_binary(&replay->catalog, change->caller_binary), change->back, true)
            : spot_in_process(&replay->locator, tasks_process(&replay->tasks, pid),
                              elf_to_run(change->back, 0), true);
    return spot.is_stub || spot.kind == SPOT_RUNTIME ? spot_nowhere(&replay->locator) : spot;
}

static void replay_edges(struct replay *replay, const struct message_edges *message)
{
    thread_ref thread = tasks_row_of_serial(&replay->tasks, message->thread);
    for (const struct edge_change *change = message->changes; change < message->changes + message->count;
         change++) {
        struct module *module = catalog_binary(&replay->catalog, change->binary);
        struct function *function = module_function(module, change->entry);
        int64_t calls = function_believe(function, change->calls);
        struct spot back = caller_of(replay, message->pid, change);
        if (change->tail.value) {
            graph_add_jumps(&replay->graph, &back, module, change->entry, change->tail, calls);
        } else {
            function_add_calls(function, thread, calls);
            graph_add(&replay->graph, &back, module, change->entry, calls);
        }
    }
}

static void replay_module(struct replay *replay, const struct message_module *message)
{
    process_load(tasks_process(&replay->tasks, message->pid),
                 catalog_binary(&replay->catalog, message->binary), message->bias);
}

static void replay_stub(struct replay *replay, const struct message_stub *message)
{
    process_add_stub(tasks_process(&replay->tasks, message->pid),
                     message->binary ? catalog_binary(&replay->catalog, message->binary) : NULL, message);
}

static void replay_unwatched(struct replay *replay, const struct message_unwatched *message)
{
    process_set_unwatched(tasks_process(&replay->tasks, message->pid), message->why);
}

static void replay_pause(struct replay *replay, const struct message_pause *message)
{
    struct module *module = catalog_binary(&replay->catalog, message->binary);
    live_hear_pause(&replay->live, module_function(module, message->entry), message->news);
}

static void replay_message(struct replay *replay, const struct message *message)
{
    const void *body = message;
    switch (message->type) {
    case MESSAGE_THREAD:
        tasks_add_thread(&replay->tasks, body);
        break;
    case MESSAGE_THREAD_NAME:
        tasks_rename_thread(&replay->tasks, body);
        break;
    case MESSAGE_THREAD_EXIT:
        replay_thread_exit(replay, body);
        break;
    case MESSAGE_BINARY:
        module_announce(catalog_binary(&replay->catalog, ((const struct message_binary *)body)->serial));
        break;
    case MESSAGE_MODULE:
        replay_module(replay, body);
        break;
    case MESSAGE_UNCOUNTED:
        replay_uncounted(replay, body);
        break;
    case MESSAGE_UNWATCHED:
        replay_unwatched(replay, body);
        break;
    case MESSAGE_PATCHED:
        replay_patched(replay, body);
        break;
    case MESSAGE_STUB:
        replay_stub(replay, body);
        break;
    case MESSAGE_COUNTS:
        replay_counts(replay, body);
        break;
    case MESSAGE_EDGES:
        replay_edges(replay, body);
        break;
    case MESSAGE_PAUSE:
        replay_pause(replay, body);
        break;
    case MESSAGE_WANTED:
    case MESSAGE_NO_DETAILS:
        hit_log_hear(&replay->hits, message);
        hooked_hear(&replay->hooked, &replay->catalog, message);
        details_hear(&replay->details, &replay->catalog, message);
        break;
    case MESSAGE_CHART:
    case MESSAGE_PASSAGES:
    case MESSAGE_DURATIONS:
        details_hear(&replay->details, &replay->catalog, message);
        break;
    case MESSAGE_HITS:
        hit_log_hear_shrunk(&replay->hits, &replay->tasks, message, replay->window_start_ns);
        break;
    case MESSAGE_DROPPED:
        hit_log_hear(&replay->hits, message);
        break;
    case MESSAGE_HOOK_COUNTS:
        hooked_hear(&replay->hooked, &replay->catalog, message);
        break;
    case MESSAGE_WAIT:
        waits_apply_message(&replay->waits, body);
        break;
    default:
        break;
    }
}

void replay_happening(struct replay *replay, const struct happening *happening)
{
    struct record record;
    if (!as_record(happening, &record))
        replay_message(replay, happening->message);
    else if (is_followed(replay, &record))
        replay_record(replay, &record, !happening->message);
}
