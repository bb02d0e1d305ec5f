/* Frames, stacks and the waits in them. migrations/1.sql says how stacks are laid out.
 *
 * Most programs soon stop showing new stacks, but a recursive one never does. So past a limit the writer
 * forgets them all, and a stack that comes again is stored again, under a new id. */
#include "store/writer/private.h"

#define MEMORY_LIMIT ((size_t)32 << 20)

static byte_vec encode(const struct writer_stacks *stacks, const frame_ref *frames, size_t count)
{
    byte_vec codes = {0};
    for (size_t i = 0; i < count; i++) {
        const struct known_frame *frame = &stacks->frames.items[frames[i].value - 1];
        for (uint32_t scope = 0; scope < frame->scope_count; scope++)
            bytes_put_frame_code(&codes, frame->first_scope + scope);
    }
    return codes;
}

static void add_scope(struct writer *writer, const struct frame_row *frame, const struct scope_row *scope)
{
    AUTO_VEC byte_vec code = {0};
    bytes_put_frame_code(&code, ++writer->stacks.scope_count);
    struct argument inlined = writer_phrase(writer, scope->inlined);
    struct argument file = writer_phrase(writer, scope->file);
    BATCH_ADD(&writer->rows, "frame", ARG_SESSION, ARG_BLOB(code.items, code.count),
              ARG_ID(frame->function.value), ARG_INT(frame->address.value), inlined, file,
              ARG_INT_IF(scope->line, scope->line));
}

frame_ref writer_add_frame(struct writer *writer, const struct frame_row *frame)
{
    struct writer_stacks *stacks = &writer->stacks;
    uint32_t before = stacks->scope_count;
    for (size_t i = 0; i < frame->scope_count; i++)
        add_scope(writer, frame, &frame->scopes[i]);
    if (frame->scope_count == 0)
        add_scope(writer, frame, &(struct scope_row){0});
    VEC_PUSH(&stacks->frames,
             (struct known_frame){frame->function, before + 1, stacks->scope_count - before});
    return (frame_ref){(uint32_t)stacks->frames.count};
}

static void add_chain(struct writer *writer, const frame_ref *callers, size_t count)
{
    struct stack_memory *memory = &writer->stacks.memory;
    VEC_PUSH(&memory->chains, (struct known_chain){(uint32_t)memory->callers.count, (uint32_t)count});
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&memory->callers, callers[i]);
    AUTO_VEC byte_vec codes = encode(&writer->stacks, callers, count);
    BATCH_ADD(&writer->rows, "chain", ARG_ID(writer->stacks.forgotten_chains + memory->chains.count),
              ARG_BLOB(codes.items, codes.count));
}

/* A word at a time, as this runs for every frame of every sample. */
static uint64_t hash_frames(const frame_ref *frames, size_t count)
{
    uint64_t hash = count;
    for (size_t i = 0; i < count; i++)
        hash = ((hash << 23 | hash >> 41) ^ frames[i].value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash;
}

/* Returns an index in the memory's chains. */
static uint32_t intern_chain(struct writer *writer, const frame_ref *callers, size_t count)
{
    struct stack_memory *memory = &writer->stacks.memory;
    size_t size = count * sizeof *callers;
    /* Of two chains with one hash, the second goes under the next key. */
    for (uint64_t key = hash_frames(callers, count);; key++) {
        union map_value *slot = map_put(&memory->chain_by_hash, key);
        if (!slot->number) {
            add_chain(writer, callers, count);
            slot->number = memory->chains.count;
        }
        const struct known_chain *chain = &memory->chains.items[slot->number - 1];
        if (chain->count == count &&
            (!count || memcmp(memory->callers.items + chain->start, callers, size) == 0))
            return (uint32_t)slot->number - 1;
    }
}

static void cover_depth(struct writer *writer, const frame_ref *frames, size_t count)
{
    size_t depth = 0;
    for (size_t i = 0; i < count; i++)
        depth += writer->stacks.frames.items[frames[i].value - 1].scope_count;
    for (; writer->stacks.greatest_depth < depth; writer->stacks.greatest_depth++)
        BATCH_ADD(&writer->rows, "depth", ARG_SESSION, ARG_INT(writer->stacks.greatest_depth));
}

stack_ref writer_add_stack(struct writer *writer, const frame_ref *frames, size_t count, bool is_truncated)
{
    if (count == 0)
        return (stack_ref){0};
    struct writer_stacks *stacks = &writer->stacks;
    struct stack_memory *memory = &stacks->memory;
    uint32_t chain = intern_chain(writer, frames + 1, count - 1);
    union map_value *slot =
        map_put(&memory->stack_by_parts, (uint64_t)frames[0].value << 32 | chain << 1 | is_truncated);
    if (!slot->number) {
        VEC_PUSH(&memory->stacks, (struct known_stack){chain, is_truncated});
        slot->number = memory->stacks.count;
        cover_depth(writer, frames, count);
        AUTO_VEC byte_vec leaf = encode(stacks, frames, 1);
        BATCH_ADD(&writer->rows, "stack", ARG_ID(stacks->forgotten_stacks + slot->number),
                  ARG_BLOB(leaf.items, leaf.count), ARG_ID(stacks->forgotten_chains + chain + 1),
                  ARG_INT(is_truncated));
    }
    return (stack_ref){stacks->forgotten_stacks + (uint32_t)slot->number};
}

struct stack_parts writer_recall_stack(const struct writer *writer, stack_ref stack)
{
    const struct stack_memory *memory = &writer->stacks.memory;
    if (stack.value <= writer->stacks.forgotten_stacks)
        return (struct stack_parts){0};
    const struct known_stack *known =
        &memory->stacks.items[stack.value - writer->stacks.forgotten_stacks - 1];
    const struct known_chain *chain = &memory->chains.items[known->chain];
    return (struct stack_parts){chain->count ? memory->callers.items + chain->start : NULL, chain->count,
                                known->is_truncated};
}

void writer_add_wait(struct writer *writer, const struct wait_row *wait)
{
    if (!wait->thread.value)
        return;
    struct wait_key key = {wait->thread.value, wait->stack.value, wait->function.value,
                           (uint32_t)writer_phrase(writer, wait->reason).integer};
    bool is_new = false;
    uint32_t number = intern_bytes(&writer->wait_keys, &key, sizeof key, &is_new);
    if (is_new)
        VEC_PUSH(&writer->waits, (struct wait_sum){.key = key});
    struct wait_sum *sum = &writer->waits.items[number - 1];
    sum->waits += wait->is_first_piece;
    sum->total_ns += wait->piece_ns;
    if (wait->so_far_ns > sum->max_ns)
        sum->max_ns = wait->so_far_ns;
}

void writer_batch_waits(const struct writer *writer, struct batch *batch)
{
    VEC_EACH (sum, &writer->waits)
        BATCH_ADD(batch, "wait", ARG_ID(sum->key.thread), ARG_ID(sum->key.stack), ARG_ID(sum->key.function),
                  ARG_ID(sum->key.reason), ARG_INT(sum->waits), ARG_INT(sum->total_ns), ARG_INT(sum->max_ns));
}

static size_t memory_size(const struct stack_memory *memory)
{
    return memory->callers.count * sizeof(frame_ref) + memory->chains.count * sizeof(struct known_chain) +
           memory->stacks.count * sizeof(struct known_stack) +
           (memory->chain_by_hash.capacity + memory->stack_by_parts.capacity) * sizeof(struct map_entry);
}

static void forget_stacks(struct writer_stacks *stacks)
{
    struct stack_memory *memory = &stacks->memory;
    stacks->forgotten_chains += (uint32_t)memory->chains.count;
    stacks->forgotten_stacks += (uint32_t)memory->stacks.count;
    VEC_FREE(&memory->callers);
    VEC_FREE(&memory->chains);
    VEC_FREE(&memory->stacks);
    map_free(&memory->chain_by_hash);
    map_free(&memory->stack_by_parts);
}

void writer_clear_stacks(struct writer *writer)
{
    intern_free(&writer->wait_keys);
    VEC_FREE(&writer->waits);
    if (memory_size(&writer->stacks.memory) > MEMORY_LIMIT)
        forget_stacks(&writer->stacks);
}

void writer_free_stacks(struct writer *writer)
{
    forget_stacks(&writer->stacks);
    VEC_FREE(&writer->stacks.frames);
}
