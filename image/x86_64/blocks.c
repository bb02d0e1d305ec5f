/* Decodes straight through a function instead of following its jumps, so that code is not lost where a table
 * cannot be read. */
#include "image/x86_64/listing.h"

/* An interpreter has as many edges as the square of its opcodes, and a corrupt file any number. */
#define MAX_JUMPS 1000000

struct jump {
    uint64_t from, to;
};

struct builder {
    struct block_reader *reader;
    const struct image_function *function;
    listed_vec listing;
    VEC(struct jump) jumps; /* within the function */
    target_vec exits;       /* instructions that may leave it */
    target_vec blind;       /* indirect jumps without a table */
    struct blocks blocks;
};

struct block_reader *block_reader_open(struct image *image, struct transfers *transfers)
{
    struct block_reader *reader = NEW(struct block_reader);
    *reader = (struct block_reader){.image = image, .transfers = transfers};
    return reader;
}

void block_reader_close(struct block_reader *reader)
{
    if (!reader)
        return;
    map_free(&reader->returning);
    bitset_free(&reader->used);
    free(reader);
}

static void add_jump(struct builder *builder, uint64_t from, uint64_t to)
{
    struct listed *target = listing_at(&builder->listing, to);
    builder->blocks.is_doubtful |= !target || builder->jumps.count == MAX_JUMPS;
    /* glibc jumps over a lock prefix while there is only one thread. */
    target = target ? target : listing_at(&builder->listing, to - 1);
    if (!target || (target->at != to && *target->code != X86_LOCK) || builder->jumps.count == MAX_JUMPS)
        return;
    target->begins_block = true;
    VEC_PUSH(&builder->jumps, (struct jump){from, target->at});
}

static void follow_indirect(struct builder *builder, const struct listed *jump)
{
    AUTO_VEC target_vec targets = {0};
    if (builder->jumps.count < MAX_JUMPS)
        switch_targets(builder->reader, &builder->listing, jump, &targets);
    VEC_EACH (target, &targets)
        add_jump(builder, jump->at, *target);
    target_vec *others = listing_is_tail_call(&builder->listing, jump) ? &builder->exits : &builder->blind;
    if (!targets.count)
        VEC_PUSH(others, jump->at);
}

static void follow(struct builder *builder, struct listed *listed)
{
    if (listed->shape.kind == X86_JUMP_INDIRECT) {
        follow_indirect(builder, listed);
    } else if (listed->shape.kind == X86_RETURN) {
        VEC_PUSH(&builder->exits, listed->at);
    } else if (listed->shape.offset_size && !x86_is_call(&listed->shape)) {
        listed->ends_block = true;
        if (image_function_at(builder->reader->image, ELF_ADDR(listed_target(listed))) == builder->function)
            add_jump(builder, listed->at, listed_target(listed));
        else
            VEC_PUSH(&builder->exits, listed->at);
    }
}

static void follow_transfers(struct builder *builder)
{
    VEC_EACH (transfer, transfers_of(builder->reader->transfers, builder->function)) {
        struct listed *listed = listing_at(&builder->listing, transfer->at.value);
        if (listed && transfer->kind == TRANSFER_CALL && !transfer_may_return(builder->reader, transfer))
            listed->stops = listed->ends_block = true;
    }
}

static bool runs_into(const struct listed *listed, const struct listed *next)
{
    return !listed->stops && listed_end(listed) == next->at;
}

/* Drops the fill that nothing runs. Code that nothing is seen to reach is what the blind jumps are for. */
static void find_beginnings(struct builder *builder, target_vec *unreached)
{
    size_t kept = 0;
    VEC_EACH (listed, &builder->listing) {
        const struct listed *previous = kept ? &builder->listing.items[kept - 1] : NULL;
        bool is_run_into = previous && runs_into(previous, listed);
        if (!is_run_into && !listed->begins_block) {
            if (x86_is_fill(listed->code, &listed->shape))
                continue;
            /* A compiler puts a trap or a jump after a call that it does not know to be the last. */
            if (!previous || !x86_is_call(&previous->shape) || !listed->stops)
                VEC_PUSH(unreached, listed->at);
        }
        listed->begins_block |= !is_run_into || previous->ends_block;
        builder->listing.items[kept++] = *listed;
    }
    builder->listing.count = kept;
}

static void guess_blind_jumps(struct builder *builder, const target_vec *unreached)
{
    VEC_EACH (jump, &builder->blind) {
        builder->blocks.is_doubtful |= unreached->count != 0;
        if (!unreached->count)
            VEC_PUSH(&builder->exits, *jump);
        for (size_t i = 0; i < unreached->count && builder->jumps.count < MAX_JUMPS; i++)
            add_jump(builder, *jump, unreached->items[i]);
    }
}

static void cut_blocks(struct builder *builder)
{
    struct blocks *blocks = &builder->blocks;
    VEC_EACH (listed, &builder->listing) {
        if (listed->begins_block || !blocks->all.count) {
            if (blocks->all.count && runs_into(listed - 1, listed))
                VEC_PUSH(&builder->jumps, (struct jump){listed[-1].at, listed->at});
            VEC_PUSH(&blocks->all,
                     (struct block){.start = ELF_ADDR(listed->at), .is_landing_pad = listed->is_landing_pad});
        }
        struct block *block = &blocks->all.items[blocks->all.count - 1];
        block->size += listed->shape.length;
        block->instructions++;
    }
}

static uint32_t index_at(const struct blocks *blocks, uint64_t address)
{
    return (uint32_t)(blocks_at(blocks, ELF_ADDR(address)) - blocks->all.items);
}

static int compare_jumps(const void *left, const void *right)
{
    const struct jump *a = left, *b = right;
    return a->from != b->from ? COMPARE(a->from, b->from) : COMPARE(a->to, b->to);
}

static void link_blocks(struct builder *builder)
{
    struct blocks *blocks = &builder->blocks;
    VEC_SORT(&builder->jumps, compare_jumps);
    VEC_EACH (jump, &builder->jumps) {
        if (jump > builder->jumps.items && compare_jumps(jump - 1, jump) == 0)
            continue;
        struct block *from = &blocks->all.items[index_at(blocks, jump->from)];
        if (!from->successor_count++)
            from->first_successor = (uint32_t)blocks->successors.count;
        VEC_PUSH(&blocks->successors, index_at(blocks, jump->to));
    }
    VEC_EACH (exit, &builder->exits)
        blocks->all.items[index_at(blocks, *exit)].leaves = true;
    blocks->entry = index_at(blocks, builder->function->address.value);
}

static void builder_free(struct builder *builder)
{
    VEC_FREE(&builder->listing);
    VEC_FREE(&builder->jumps);
    VEC_FREE(&builder->exits);
    VEC_FREE(&builder->blind);
}

struct blocks blocks_read(struct block_reader *reader, const struct image_function *function)
{
    CLEANUP(builder_free) struct builder builder = {.reader = reader, .function = function};
    builder.blocks.is_doubtful = !listing_read(reader, function, &builder.listing);
    struct listed *entry = listing_at(&builder.listing, function->address.value);
    if (!entry)
        return builder.blocks;
    entry->begins_block = true;
    builder.blocks.instructions = (uint32_t)builder.listing.count;
    VEC_EACH (listed, &builder.listing)
        follow(&builder, listed);
    follow_transfers(&builder);
    AUTO_VEC target_vec unreached = {0};
    find_beginnings(&builder, &unreached);
    guess_blind_jumps(&builder, &unreached);
    cut_blocks(&builder);
    link_blocks(&builder);
    blocks_mark_loops(&builder.blocks);
    return builder.blocks;
}
