#include "report/annotation/annotator.h"

#include "base/embed.h"
#include "base/sort.h"

EMBED(annotation_sql, "report/annotation/queries.sql");

struct weighing {
    struct annotator *annotator;
    struct weight *of_stack;
    uint32_t *place_of_frame; /* in `sampled`, plus 1 */
    struct map last_stack;    /* by function: the last one that was seen to have it */
};

static void weigh_sample(void *context, const struct stored_stack *stack, int64_t thread_id, int64_t period)
{
    (void)thread_id;
    const struct weighing *weighing = context;
    const struct annotator *annotator = weighing->annotator;
    weight_add(&weighing->of_stack[stack - annotator->table.stacks.items],
               (struct weight){.count = 1, .amount = (double)period * annotator->metric->scale});
}

static struct sampled_frame *sampled_frame_of(struct weighing *weighing, uint32_t frame)
{
    struct annotator *annotator = weighing->annotator;
    if (!weighing->place_of_frame[frame]) {
        VEC_PUSH(&annotator->sampled, (struct sampled_frame){.frame = &annotator->table.frames.items[frame]});
        weighing->place_of_frame[frame] = (uint32_t)annotator->sampled.count;
    }
    return &annotator->sampled.items[weighing->place_of_frame[frame] - 1];
}

static void weigh_frames(struct weighing *weighing, struct stored_stack *stack, struct weight weight)
{
    const struct stack_table *table = &weighing->annotator->table;
    const struct stored_frame *inner = NULL;
    for (uint32_t depth = 0; depth < stack->leaf.count + stack->callers.count; depth++) {
        uint32_t index =
            table->members
                .items[depth < stack->leaf.count ? stack->leaf.start + depth
                                                 : stack->callers.start + depth - stack->leaf.count];
        const struct stored_frame *frame = &table->frames.items[index];
        union map_value *last = map_put(&weighing->last_stack, (uint64_t)frame->function_id);
        if (last->pointer != stack) {
            struct sampled_frame *sampled = sampled_frame_of(weighing, index);
            weight_add(!inner               ? &sampled->self
                       : inner->address < 0 ? &sampled->in_kernel
                                            : &sampled->called,
                       weight);
        }
        last->pointer = stack;
        inner = frame;
    }
}

static uint64_t function_of(const void *sampled)
{
    return (uint64_t)((const struct sampled_frame *)sampled)->frame->function_id;
}

static struct error *read_samples(struct annotator *annotator)
{
    const struct metric *metric = annotator->metric;
    struct stack_table *table = &annotator->table;
    TRY(stack_table_load(annotator->store, metric->profile->session.id, DETAIL_ALL, table));
    AUTO_FREE struct weight *of_stack = alloc_zeroed(table->stacks.count + 1, sizeof *of_stack);
    AUTO_FREE uint32_t *place_of_frame = alloc_zeroed(table->frames.count + 1, sizeof *place_of_frame);
    struct weighing weighing = {
        .annotator = annotator, .of_stack = of_stack, .place_of_frame = place_of_frame};
    TRY(stack_table_visit_samples(annotator->store, table, metric->event->id, weigh_sample, &weighing));
    for (size_t i = 0; i < table->stacks.count; i++)
        if (of_stack[i].count)
            weigh_frames(&weighing, &table->stacks.items[i], of_stack[i]);
    map_free(&weighing.last_stack);
    VEC_SORT_BY(&annotator->sampled, function_of, NULL);
    return NULL;
}

struct error *annotator_open(struct store *store, const struct metric *metric,
                             const struct annotator_options *options, struct annotator **annotator)
{
    AUTO_ANNOTATOR struct annotator *opened = NEW(struct annotator);
    *opened = (struct annotator){.store = store,
                                 .metric = metric,
                                 .sources = {.folders = options->folders, .database = store_name(store)},
                                 .binaries.elsewhere = options->binary};
    TRY(disassembler_open(options->syntax, &opened->disassembler));
    if (metric->event)
        TRY(read_samples(opened));
    *annotator = TAKE(opened);
    return NULL;
}

void annotator_cleanup(struct annotator **annotator)
{
    if (!*annotator)
        return;
    disassembler_close((*annotator)->disassembler);
    sources_free(&(*annotator)->sources);
    binaries_free(&(*annotator)->binaries);
    stack_table_free(&(*annotator)->table);
    VEC_FREE(&(*annotator)->sampled);
    free(*annotator);
}

struct error *annotator_query(const struct annotator *annotator, const char *name, int64_t id,
                              row_reader *read, void *context)
{
    return queries_read_from(annotator->store, annotation_sql, name, id, read, context);
}
