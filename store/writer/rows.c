#include "base/sort.h"
#include "store/excerpts.h"
#include "store/writer/private.h"

#define LARGEST_PACK (1 << 20)

struct event_sum {
    uint64_t samples, self, overhead_samples, overhead, total_samples, total, truncated_samples;
    uint64_t last_sample; /* the last one in the total */
};

static uint64_t pair(uint32_t first, uint32_t second)
{
    return (uint64_t)first << 32 | second;
}

struct argument writer_phrase(struct writer *writer, const char *text)
{
    bool is_new = false;
    uint32_t number = text ? intern_bytes(&writer->phrases, text, strlen(text), &is_new) : 0;
    if (is_new)
        BATCH_ADD(&writer->rows, "phrase", ARG_ID(number), ARG_TEXT(text));
    return ARG_ID(number);
}

module_ref writer_add_module(struct writer *writer, const struct module_row *module)
{
    module_ref added = {++writer->modules};
    BATCH_ADD(&writer->rows, "module", ARG_ID(added.value), ARG_SESSION, ARG_TEXT(module->name),
              ARG_TEXT(module->path), ARG_TEXT(module->build_id));
    return added;
}

function_ref writer_add_function(struct writer *writer, const struct function_row *function)
{
    function_ref added = {++writer->functions};
    const char *why =
        function->why_uncounted || writer->counts ? function->why_uncounted : "counting was off";
    struct argument file = writer_phrase(writer, function->file);
    struct argument why_uncounted = writer_phrase(writer, why);
    BATCH_ADD(&writer->rows, "function", ARG_ID(added.value), ARG_ID(function->module.value),
              ARG_TEXT(function->name), ARG_TEXT(function->symbol),
              ARG_INT_IF(function->has_address, function->address.value), file,
              ARG_INT_IF(function->line, function->line), ARG_INT(function->also_inlined),
              ARG_INT(function->filtered_out), why_uncounted);
    return added;
}

thread_ref writer_add_thread(struct writer *writer, const struct thread_row *thread)
{
    thread_ref added = {++writer->threads};
    BATCH_ADD(&writer->rows, "thread", ARG_ID(added.value), ARG_SESSION, ARG_INT(thread->pid),
              ARG_INT_IF(thread->tid, thread->tid), ARG_TEXT(thread->name), ARG_TEXT(thread->command));
    return added;
}

event_ref writer_add_event(struct writer *writer, const struct event_row *event)
{
    event_ref added = {++writer->event_count};
    if (event->is_time_base)
        writer->time_event = added;
    BATCH_ADD(&writer->rows, "event", ARG_ID(added.value), ARG_SESSION, ARG_TEXT(event->name),
              ARG_INT(event->is_clock), ARG_INT_IF(event->frequency, event->frequency),
              ARG_INT_IF(event->period, event->period), ARG_INT(event->is_data_filtered));
    return added;
}

void writer_set_counter(struct writer *writer, const struct counter_row *counter)
{
    bool is_new = false;
    uint32_t number = intern_bytes(&writer->counters, counter->event, strlen(counter->event), &is_new);
    BATCH_ADD(&writer->rows, "counter", ARG_ID(number), ARG_SESSION, ARG_TEXT(counter->event),
              ARG_TEXT(counter->unit), ARG_REAL_IF(counter->has_value, counter->value),
              ARG_INT_IF(counter->has_value, counter->raw_value), ARG_INT(counter->enabled_ns),
              ARG_INT(counter->running_ns), ARG_INT(counter->runs ? counter->runs : 1),
              ARG_REAL_IF(counter->has_value && counter->runs > 1, counter->deviation));
}

/* Edges that are alike share a row. */
static uint32_t edge_number(struct writer *writer, const struct edge_row *edge)
{
    const uint64_t key[] = {pair(edge->caller.value, edge->callee.value),
                            edge->has_site ? edge->site.value : 0,
                            pair(edge->kind, 2U * edge->has_site + edge->is_from_afar)};
    bool is_new = false;
    uint32_t number = intern_bytes(&writer->edge_keys, key, sizeof key, &is_new);
    if (is_new) {
        VEC_PUSH(&writer->edge_calls, 0);
        BATCH_ADD(&writer->rows, "edge", ARG_ID(number), ARG_SESSION, ARG_ID(edge->caller.value),
                  ARG_INT_IF(edge->has_site, edge->site.value), ARG_ID(edge->callee.value),
                  ARG_INT_IF(edge->kind != EDGE_EITHER, edge->kind == EDGE_TAIL),
                  ARG_INT(edge->is_from_afar));
    }
    return number;
}

static void add_edge_calls(struct writer *writer, uint32_t number, int64_t calls)
{
    if (!calls)
        return;
    writer->edge_calls.items[number - 1] += calls;
    BATCH_ADD(&writer->rows, "edge_calls", ARG_ID(number), ARG_INT(writer->edge_calls.items[number - 1]));
}

void writer_set_edge(struct writer *writer, edge_ref *ref, const struct edge_row *edge)
{
    uint32_t number = edge_number(writer, edge);
    if (!ref->value) {
        VEC_PUSH(&writer->edges, (struct known_edge){number, 0});
        ref->value = (uint32_t)writer->edges.count;
    }
    struct known_edge *known = &writer->edges.items[ref->value - 1];
    if (known->number != number) {
        add_edge_calls(writer, known->number, -known->calls);
        known->calls = 0;
    }
    add_edge_calls(writer, number, edge->calls - known->calls);
    *known = (struct known_edge){number, edge->calls};
}

void writer_set_filtered_in_kernel(struct writer *writer)
{
    BATCH_ADD(&writer->rows, "filtered_in_kernel", ARG_SESSION);
}

static struct argument location(struct writer *writer, const struct sample_row *sample)
{
    struct argument file = writer_phrase(writer, sample->file);
    uint64_t key[] = {sample->address.value, pair(sample->function.value, sample->is_overhead),
                      pair((uint32_t)file.integer, sample->line)};
    bool is_new = false;
    uint32_t number = intern_bytes(&writer->locations, key, sizeof key, &is_new);
    if (is_new)
        BATCH_ADD(&writer->rows, "location", ARG_ID(number), ARG_ID(sample->function.value),
                  ARG_INT(sample->address.value), file, ARG_INT_IF(sample->line, sample->line),
                  ARG_INT(sample->is_overhead));
    return ARG_ID(number);
}

static struct event_sum *sum_of(struct writer *writer, function_ref function, event_ref event)
{
    union map_value *slot = map_put(&writer->events, pair(function.value, event.value));
    if (!slot->pointer)
        slot->pointer = NEW(struct event_sum);
    return slot->pointer;
}

static void add_to_total(struct writer *writer, function_ref function, const struct sample_row *sample)
{
    struct event_sum *sum = sum_of(writer, function, sample->event);
    if (sum->last_sample == writer->samples)
        return;
    sum->last_sample = writer->samples;
    sum->total_samples++;
    sum->total += sample->period;
}

static void sum_sample(struct writer *writer, const struct sample_row *sample)
{
    struct stack_parts stack = writer_recall_stack(writer, sample->stack);
    struct event_sum *sum = sum_of(writer, sample->function, sample->event);
    *(sample->is_overhead ? &sum->overhead_samples : &sum->samples) += 1;
    *(sample->is_overhead ? &sum->overhead : &sum->self) += sample->period;
    sum->truncated_samples += stack.is_truncated;
    if (sample->is_overhead)
        return;
    add_to_total(writer, sample->function, sample);
    for (size_t i = 0; i < stack.caller_count; i++)
        add_to_total(writer, writer->stacks.frames.items[stack.callers[i].value - 1].function, sample);
}

static void batch_pack(const struct writer *writer, struct batch *batch)
{
    if (writer->pack.bytes.count)
        BATCH_ADD(batch, "sample_pack", ARG_ID(writer->packs + 1),
                  ARG_BLOB(writer->pack.bytes.items, writer->pack.bytes.count));
}

static void end_pack(struct writer *writer)
{
    writer->packs += writer->pack.bytes.count > 0;
    writer->pack.last_period = 0;
    VEC_FREE(&writer->pack.bytes);
}

static void pack_sample(struct writer *writer, const struct sample_row *sample, uint64_t location)
{
    sample_pack_add(&writer->pack, (struct packed_sample){sample->event.value, sample->thread.value, location,
                                                          sample->stack.value, sample->period});
    if (writer->pack.bytes.count >= LARGEST_PACK) {
        batch_pack(writer, &writer->rows);
        end_pack(writer);
    }
}

void writer_add_sample(struct writer *writer, const struct sample_row *sample)
{
    struct argument where = location(writer, sample);
    writer->samples++;
    BATCH_ADD(&writer->rows, "sample", ARG_SESSION, ARG_INT(writer->samples), ARG_INT(sample->time_ns),
              ARG_ID(sample->thread.value), ARG_INT_IF(sample->cpu >= 0, sample->cpu),
              ARG_ID(sample->event.value), ARG_INT(sample->period), where, ARG_ID(sample->stack.value),
              ARG_INT_IF(sample->has_data_address, sample->data_address.value));
    pack_sample(writer, sample, (uint64_t)where.integer);
    sum_sample(writer, sample);
}

void writer_add_calls(struct writer *writer, thread_ref thread, function_ref function, int64_t calls)
{
    if (calls && function.value)
        map_put(&writer->calls, pair(thread.value, function.value))->number += (uint64_t)calls;
}

static void add_note(struct writer *writer, const char *text, bool is_warning)
{
    bool is_new = false;
    uint32_t number = intern_bytes(&writer->notes, text, strlen(text), &is_new);
    if (is_new)
        BATCH_ADD(&writer->rows, "note", ARG_ID(number), ARG_SESSION, ARG_TEXT(text), ARG_INT(is_warning));
}

void writer_add_note(struct writer *writer, const char *text)
{
    add_note(writer, text, false);
}

void writer_add_warning(struct writer *writer, const char *text)
{
    add_note(writer, text, true);
}

void writer_rename_thread(struct writer *writer, thread_ref thread, const char *name, const char *command)
{
    BATCH_ADD(&writer->rows, "rename_thread", ARG_ID(thread.value), ARG_TEXT(name), ARG_TEXT(command));
}

void writer_set_method(struct writer *writer, function_ref function, const char *method)
{
    struct argument name = writer_phrase(writer, method);
    if (function.value)
        BATCH_ADD(&writer->rows, "method", ARG_ID(function.value), name);
}

size_t writer_set_excerpt(struct writer *writer, function_ref function, const struct excerpt *excerpt)
{
    AUTO_VEC byte_vec packed = excerpt_pack(excerpt);
    if (packed.count)
        BATCH_ADD(&writer->rows, "excerpt", ARG_ID(function.value), ARG_BLOB(packed.items, packed.count));
    return packed.count;
}

void writer_set_first_hit(struct writer *writer, function_ref function, uint64_t time_ns)
{
    if (function.value)
        BATCH_ADD(&writer->rows, "first_hit", ARG_ID(function.value), ARG_INT(time_ns));
}

void writer_set_uncounted(struct writer *writer, function_ref function, const char *why)
{
    struct argument reason = writer_phrase(writer, why ? why : "not watched throughout");
    BATCH_ADD(&writer->rows, "uncounted", ARG_ID(function.value), reason);
}

void writer_set_counted(struct writer *writer, function_ref function)
{
    BATCH_ADD(&writer->rows, "counted", ARG_ID(function.value));
}

void writer_set_filtered_out(struct writer *writer, function_ref function)
{
    BATCH_ADD(&writer->rows, "filtered_out", ARG_ID(function.value));
}

typedef VEC(struct map_entry) entry_vec;

static uint64_t key_of(const void *entry)
{
    return ((const struct map_entry *)entry)->key;
}

/* SQLite is several times as fast with rows in the order of their table. */
static entry_vec in_order(const struct map *map)
{
    entry_vec entries = {0};
    MAP_EACH (entry, map)
        VEC_PUSH(&entries, *entry);
    VEC_SORT_BY(&entries, key_of, NULL);
    return entries;
}

static void batch_calls(const struct map *calls, struct batch *batch)
{
    CLEANUP(map_free) struct map by_function = {0};
    AUTO_VEC entry_vec pairs = in_order(calls);
    VEC_EACH (entry, &pairs) {
        uint32_t thread = (uint32_t)(entry->key >> 32), function = (uint32_t)entry->key;
        map_put(&by_function, function)->number += entry->value.number;
        if (thread)
            BATCH_ADD(batch, "thread_calls", ARG_ID(thread), ARG_ID(function), ARG_INT(entry->value.number));
    }
    AUTO_VEC entry_vec functions = in_order(&by_function);
    VEC_EACH (entry, &functions)
        BATCH_ADD(batch, "function_calls", ARG_ID(entry->key), ARG_INT(entry->value.number));
}

static void batch_events(const struct map *events, struct batch *batch)
{
    MAP_EACH (entry, events) {
        uint32_t function = (uint32_t)(entry->key >> 32), event = (uint32_t)entry->key;
        const struct event_sum *sum = entry->value.pointer;
        if (sum->samples || sum->overhead_samples)
            BATCH_ADD(batch, "event_total", ARG_ID(event), ARG_INT(sum->samples + sum->overhead_samples),
                      ARG_INT(sum->self + sum->overhead), ARG_INT(sum->truncated_samples));
        if (function)
            BATCH_ADD(batch, "function_events", ARG_ID(function), ARG_ID(event), ARG_INT(sum->samples),
                      ARG_INT(sum->self), ARG_INT(sum->overhead_samples), ARG_INT(sum->overhead),
                      ARG_INT(sum->total_samples), ARG_INT(sum->total));
    }
}

void writer_batch_sums(const struct writer *writer, struct batch *batch)
{
    batch_calls(&writer->calls, batch);
    batch_events(&writer->events, batch);
    batch_pack(writer, batch);
    writer_batch_waits(writer, batch);
}

void writer_clear(struct writer *writer)
{
    batch_free(&writer->rows);
    MAP_EACH (entry, &writer->events)
        free(entry->value.pointer);
    map_free(&writer->events);
    map_free(&writer->calls);
    end_pack(writer);
    writer_clear_stacks(writer);
    writer_clear_hits(writer);
}
