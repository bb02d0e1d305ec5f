/* What follows from a graph's edges alone. A block is in a loop if it is on a cycle, which is found by
 * Kosaraju's two searches. Unlike dominators, that also holds for loops with several ways in. */
#include "image/blocks.h"

#define NO_BLOCK UINT32_MAX

typedef VEC(uint32_t) index_vec;

enum visit {
    VISIT_NOT_YET,
    VISIT_OPEN,
    VISIT_DONE,
    VISIT_GATHERED,
};

struct mark {
    enum visit visit;
    uint32_t followed;   /* how many of its successors */
    uint32_t last_inlet; /* of its list in `inlets` */
};

/* An edge, seen from where it ends. */
struct inlet {
    uint32_t from, previous;
};

struct search {
    struct blocks *blocks;
    struct mark *marks;
    VEC(struct inlet) inlets;
    index_vec stack, finished;
};

void blocks_free(struct blocks *blocks)
{
    VEC_FREE(&blocks->all);
    VEC_FREE(&blocks->successors);
}

const struct block *blocks_at(const struct blocks *blocks, elf_addr address)
{
    size_t index =
        VEC_PARTITION_POINT(&blocks->all, block, block->start.value + block->size <= address.value);
    const struct block *block = index < blocks->all.count ? &blocks->all.items[index] : NULL;
    return block && block->start.value <= address.value ? block : NULL;
}

uint32_t blocks_loops(const struct blocks *blocks)
{
    uint32_t loops = 0;
    VEC_EACH (block, &blocks->all)
        loops += block->heads_loop;
    return loops;
}

uint32_t blocks_complexity(const struct blocks *blocks)
{
    uint32_t complexity = 1;
    VEC_EACH (block, &blocks->all)
        if (block->successor_count)
            complexity += block->successor_count + block->leaves - 1;
    return complexity;
}

static void open_block(struct search *search, uint32_t index)
{
    if (search->marks[index].visit != VISIT_NOT_YET)
        return;
    search->marks[index].visit = VISIT_OPEN;
    VEC_PUSH(&search->stack, index);
}

static void search_forward(struct search *search, uint32_t root)
{
    struct blocks *blocks = search->blocks;
    for (open_block(search, root); search->stack.count;) {
        uint32_t from = search->stack.items[search->stack.count - 1];
        const struct block *block = &blocks->all.items[from];
        if (search->marks[from].followed == block->successor_count) {
            search->marks[from].visit = VISIT_DONE;
            search->stack.count--;
            VEC_PUSH(&search->finished, from);
            continue;
        }
        uint32_t to = blocks->successors.items[block->first_successor + search->marks[from].followed++];
        VEC_PUSH(&search->inlets, (struct inlet){from, search->marks[to].last_inlet});
        search->marks[to].last_inlet = (uint32_t)search->inlets.count - 1;
        if (search->marks[to].visit == VISIT_OPEN)
            blocks->all.items[to].heads_loop = blocks->all.items[to].is_in_loop = true;
        open_block(search, to);
    }
}

/* In this order of roots, whatever leads to one and is not yet taken is on a cycle with it. */
static void gather_cycle(struct search *search, uint32_t root)
{
    if (search->marks[root].visit == VISIT_GATHERED)
        return;
    search->marks[root].visit = VISIT_GATHERED;
    VEC_PUSH(&search->stack, root);
    while (search->stack.count) {
        uint32_t inlet = search->marks[search->stack.items[--search->stack.count]].last_inlet;
        for (; inlet < search->inlets.count; inlet = search->inlets.items[inlet].previous) {
            uint32_t from = search->inlets.items[inlet].from;
            if (search->marks[from].visit == VISIT_GATHERED)
                continue;
            search->marks[from].visit = VISIT_GATHERED;
            search->blocks->all.items[from].is_in_loop = true;
            VEC_PUSH(&search->stack, from);
        }
    }
}

void blocks_mark_loops(struct blocks *blocks)
{
    if (!blocks->all.count)
        return;
    struct search search = {.blocks = blocks, .marks = alloc_zeroed(blocks->all.count, sizeof(struct mark))};
    for (size_t i = 0; i < blocks->all.count; i++)
        search.marks[i].last_inlet = NO_BLOCK;
    search_forward(&search, blocks->entry);
    for (uint32_t i = 0; i < blocks->all.count; i++)
        search_forward(&search, i);
    for (size_t i = search.finished.count; i-- > 0;)
        gather_cycle(&search, search.finished.items[i]);
    free(search.marks);
    VEC_FREE(&search.inlets);
    VEC_FREE(&search.stack);
    VEC_FREE(&search.finished);
}
