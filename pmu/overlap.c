#include "pmu/overlap.h"

bool overlap_is_echo(struct overlap *overlap, const struct record *record, uint32_t event)
{
    union map_value *thread = map_put(&overlap->threads, (uint64_t)record->writer);
    if (!thread->pointer)
        thread->pointer = NEW(struct map);
    union map_value *heard = map_put(thread->pointer, (uint64_t)record->cpu << 32 | event);
    if (!heard->number)
        heard->number = record->id;
    if (record->type == RECORD_EXIT)
        VEC_PUSH(&overlap->exited, record->writer);
    return heard->number != record->id;
}

static void forget_streams(struct map *streams)
{
    if (streams)
        map_free(streams);
    free(streams);
}

/* A thread's id will be used again. But the pass that finds its exit may have left a ring before its last
 * records came, so it is forgotten one pass later. */
void overlap_end_pass(struct overlap *overlap)
{
    VEC_EACH (tid, &overlap->exited_earlier) {
        forget_streams(map_pointer(&overlap->threads, (uint64_t)*tid));
        map_remove(&overlap->threads, (uint64_t)*tid);
    }
    VEC_FREE(&overlap->exited_earlier);
    overlap->exited_earlier = overlap->exited;
    overlap->exited = (pid_vec){0};
}

void overlap_free(struct overlap *overlap)
{
    MAP_EACH (entry, &overlap->threads)
        forget_streams(entry->value.pointer);
    map_free(&overlap->threads);
    VEC_FREE(&overlap->exited);
    VEC_FREE(&overlap->exited_earlier);
}
