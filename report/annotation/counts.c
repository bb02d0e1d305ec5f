/* The exact counts inside a function that `record --blocks` named. */
#include "report/annotation/annotator.h"

static void read_block(void *context, struct query *row)
{
    struct annotation *annotation = context;
    uint64_t start = (uint64_t)query_int(row, 0), size = (uint64_t)query_int(row, 1);
    const struct annotated_instruction *first = annotation_instruction_for(annotation, start);
    for (size_t i = (size_t)(first - annotation->instructions.items); i < annotation->instructions.count;
         i++) {
        struct annotated_instruction *each = &annotation->instructions.items[i];
        if (each != first && each->address.value - start >= size)
            break;
        each->count = (struct exact_count){true, query_int(row, 2)};
    }
}

static void read_way(void *context, struct query *row)
{
    struct annotated_instruction *jump = annotation_instruction_for(context, (uint64_t)query_int(row, 0));
    const char *way = query_text(row, 1);
    struct exact_count count = {true, query_int(row, 3)};
    if (strcmp(way, "case") == 0)
        VEC_PUSH(&jump->cases, (struct annotated_case){ELF_ADDR((uint64_t)query_int(row, 2)), count.value});
    else
        *(strcmp(way, "taken") == 0 ? &jump->taken : &jump->not_taken) = count;
}

static void read_call_site(void *context, struct query *row)
{
    struct annotated_instruction *site = annotation_instruction_for(context, (uint64_t)query_int(row, 0));
    site->is_counted_call = true;
    site->calls = query_int(row, 1);
    site->calls_are_lower_bound = false;
    site->returns = (struct exact_count){query_type(row, 2) != VALUE_NULL, query_int(row, 2)};
}

static struct excerpt_place place_in(struct annotating *work, struct query *row)
{
    return excerpt_place_of(&work->excerpt,
                            (struct source_place){query_text(row, 0), (uint32_t)query_int(row, 1)});
}

static void read_loop(void *context, struct query *row)
{
    struct annotating *work = context;
    uint64_t address = (uint64_t)query_int(row, 2);
    annotation_instruction_for(work->annotation, address)->loop =
        (struct annotated_loop){.is_head = true, .entries = query_int(row, 3), .trips = query_int(row, 4)};
    VEC_PUSH(&work->loop_places, (struct placed_figure){place_in(work, row), (int64_t)address});
}

static void read_line(void *context, struct query *row)
{
    struct annotating *work = context;
    VEC_PUSH(&work->line_counts, (struct placed_figure){place_in(work, row), query_int(row, 2)});
}

struct error *annotating_add_counts(struct annotating *work)
{
    struct annotation *annotation = work->annotation;
    int64_t id = annotation->function.id;
    if (!annotation->function.has_blocks)
        return NULL;
    TRY(annotator_query(work->annotator, "ways", id, read_way, annotation));
    TRY(annotator_query(work->annotator, "call_sites", id, read_call_site, annotation));
    TRY(annotator_query(work->annotator, "loops", id, read_loop, work));
    TRY(annotator_query(work->annotator, "blocks", id, read_block, annotation));
    return annotator_query(work->annotator, "lines", id, read_line, work);
}
