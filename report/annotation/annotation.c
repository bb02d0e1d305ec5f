#include "report/annotation/annotator.h"
#include "store/excerpts.h"

#include <inttypes.h>

static void read_function(void *context, struct query *row)
{
    struct annotation *annotation = context;
    annotation->function = (struct annotated_function){
        .id = annotation->function.id,
        .name = row_keep(&annotation->owned, row, 0, "?"),
        .module = row_keep(&annotation->owned, row, 1, "?"),
        .module_path = row_keep(&annotation->owned, row, 2, NULL),
        .build_id = row_keep(&annotation->owned, row, 3, NULL),
        .file = row_keep(&annotation->owned, row, 4, NULL),
        .line = query_int(row, 5),
        .has_address = query_type(row, 6) != VALUE_NULL,
        .address = ELF_ADDR((uint64_t)query_int(row, 6)),
        .calls = query_int(row, 7),
        .why_uncounted = row_keep(&annotation->owned, row, 8, NULL),
        .also_inlined = query_int(row, 9),
        .has_blocks = query_int(row, 10),
        .why_no_blocks = row_keep(&annotation->owned, row, 11, NULL),
    };
}

static void read_event(void *context, struct query *row)
{
    const struct annotating *work = context;
    const struct metric *metric = work->annotator->metric;
    if (!metric->event || query_int(row, 0) != metric->event->id)
        return;
    work->annotation->function.is_filtered = query_int(row, 1);
    work->annotation->function.overhead = (double)query_int(row, 2) * metric->scale;
}

static struct error *code_from_disk(struct annotating *work)
{
    const struct annotated_function *function = &work->annotation->function;
    if (strcmp(function->module, "[kernel]") == 0)
        return error_new("the kernel's code is not recorded");
    if (strcmp(function->module, "[jit]") == 0 || strcmp(function->module, "[anon]") == 0)
        return error_new("code that is generated at run time is not recorded");
    if (!function->has_address && strcmp(function->name, PLT_NAME) != 0)
        return error_new("these addresses are in no known function");
    return error_wrap(binaries_excerpt(&work->annotator->binaries, function->module_path, function->build_id,
                                       function->has_address ? &function->address : NULL, &work->excerpt),
                      "the session does not hold its code");
}

static struct error *find_code(struct annotating *work)
{
    struct annotation *annotation = work->annotation;
    TRY(store_read_excerpt(work->annotator->store, annotation->function.id, &work->excerpt));
    annotation->origin = CODE_IN_SESSION;
    if (work->excerpt.parts.count)
        return NULL;
    AUTO_ERROR struct error *absence = code_from_disk(work);
    annotation->origin = absence ? CODE_NOWHERE : CODE_ON_DISK;
    if (absence)
        annotation->why_no_code = holdings_add(&annotation->owned, text_copy(absence->message));
    return NULL;
}

static const char *name_at(struct annotating *work, elf_addr address)
{
    const struct excerpt *excerpt = &work->excerpt;
    size_t at = VEC_PARTITION_POINT(&excerpt->labels, label, label->address.value < address.value);
    if (at == excerpt->labels.count || excerpt->labels.items[at].address.value != address.value)
        return NULL;
    return holdings_add(&work->annotation->owned, label_spell(&excerpt->labels.items[at]));
}

static void list_part(struct annotating *work, const struct excerpt_part *part)
{
    struct annotation *annotation = work->annotation;
    const uint8_t *bytes = holdings_add(&annotation->owned, alloc_copy(part->bytes, part->size));
    for (uint32_t offset = 0; offset < part->size;) {
        elf_addr address = elf_plus(part->start, offset);
        struct instruction_outline outline =
            instruction_outline(bytes + offset, part->size - offset, address);
        struct annotated_instruction instruction = {
            .address = address,
            .bytes = bytes + offset,
            .size = outline.size,
            .flow = outline.flow,
            .is_cold = part->is_cold,
            .has_target = outline.has_target,
            .is_direct = outline.is_direct,
            .target = outline.target,
            .target_name = outline.has_target ? name_at(work, outline.target) : NULL};
        instruction.text = holdings_add(
            &annotation->owned, disassembler_spell(work->annotator->disassembler, instruction.bytes,
                                                   instruction.size, address, &instruction.is_decoded));
        VEC_PUSH(&annotation->instructions, instruction);
        offset += outline.size;
    }
}

static size_t count_up_to(const struct annotation *annotation, uint64_t address)
{
    return VEC_PARTITION_POINT(&annotation->instructions, each, each->address.value <= address);
}

/* NULL if none holds the address. */
static struct annotated_instruction *instruction_at(const struct annotation *annotation, uint64_t address)
{
    size_t count = count_up_to(annotation, address);
    struct annotated_instruction *last = count ? &annotation->instructions.items[count - 1] : NULL;
    return last && (last->address.value == address || address - last->address.value < last->size) ? last
                                                                                                  : NULL;
}

struct annotated_instruction *annotation_instruction_for(struct annotation *annotation, uint64_t address)
{
    if (!instruction_at(annotation, address))
        VEC_INSERT(&annotation->instructions, count_up_to(annotation, address),
                   (struct annotated_instruction){.address = ELF_ADDR(address)});
    return instruction_at(annotation, address);
}

static void link_jumps(struct annotation *annotation)
{
    VEC_EACH (jump, &annotation->instructions) {
        struct annotated_instruction *landing = jump->flow == FLOW_JUMP && jump->is_direct
                                                    ? instruction_at(annotation, jump->target.value)
                                                    : NULL;
        jump->is_target_inside = landing != NULL;
        if (landing)
            landing->is_jump_target = true;
    }
}

/* A caller's frame has the address after its call, unless a signal or a fault took control away. */
static void add_callee_weight(struct annotation *annotation, uint64_t address, enum instruction_flow way_out,
                              struct weight weight)
{
    if (!weight.count)
        return;
    struct annotated_instruction *before = instruction_at(annotation, address - 1);
    bool has_left = before && before->flow == way_out && before->address.value + before->size == address;
    weight_add(&(has_left ? before : annotation_instruction_for(annotation, address))->weight.callees,
               weight);
}

static void add_samples(struct annotating *work)
{
    struct annotation *annotation = work->annotation;
    const sampled_frame_vec *all = &work->annotator->sampled;
    int64_t id = annotation->function.id;
    size_t first = VEC_PARTITION_POINT(all, each, each->frame->function_id < id);
    work->sampled.count = VEC_PARTITION_POINT(all, each, each->frame->function_id <= id) - first;
    work->sampled.items = work->sampled.count ? all->items + first : NULL;
    VEC_EACH (sampled, &work->sampled) {
        uint64_t address = (uint64_t)sampled->frame->address;
        if (sampled->self.count)
            weight_add(&annotation_instruction_for(annotation, address)->weight.self, sampled->self);
        add_callee_weight(annotation, address, FLOW_CALL, sampled->called);
        add_callee_weight(annotation, address, FLOW_SYSCALL, sampled->in_kernel);
    }
    VEC_EACH (instruction, &annotation->instructions)
        annotated_weight_add(&annotation->weight, instruction->weight);
}

static void read_call(void *context, struct query *row)
{
    const struct annotating *work = context;
    struct annotation *annotation = work->annotation;
    const struct annotated_call call = {.callee_id = query_int(row, 1),
                                        .callee = row_keep(&annotation->owned, row, 2, "?"),
                                        .module = row_keep(&annotation->owned, row, 3, "?"),
                                        .calls = query_int(row, 4),
                                        .is_lower_bound = query_int(row, 5),
                                        .is_roundabout = query_int(row, 6)};
    if (query_type(row, 0) == VALUE_NULL) {
        VEC_PUSH(&annotation->unplaced_calls, call);
        return;
    }
    struct annotated_instruction *site = annotation_instruction_for(annotation, (uint64_t)query_int(row, 0));
    VEC_PUSH(&site->callees, call);
    if (!call.is_roundabout)
        site->calls = saturated_sum(site->calls, call.calls);
    /* A pointer may also have led to what was not selected. */
    bool has_one_callee = site->is_direct || site->target_name;
    bool may_be_its_own = call.is_roundabout && !query_int(row, 7);
    site->calls_are_lower_bound |= (call.is_lower_bound && !call.is_roundabout) || may_be_its_own ||
                                   (!has_one_callee && work->annotator->metric->profile->session.selection);
}

static void put_entry_first(struct annotation *annotation)
{
    size_t count = annotation->instructions.count;
    size_t before = VEC_PARTITION_POINT(&annotation->instructions, each,
                                        each->address.value < annotation->function.address.value);
    if (!before)
        return;
    struct annotated_instruction *all = annotation->instructions.items;
    AUTO_FREE struct annotated_instruction *moved = alloc_copy(all, before * sizeof *all);
    memmove(all, all + before, (count - before) * sizeof *all);
    memcpy(all + count - before, moved, before * sizeof *all);
}

static void annotating_free(struct annotating *work)
{
    excerpt_free(&work->excerpt);
    VEC_FREE(&work->line_counts);
    VEC_FREE(&work->loop_places);
}

struct error *annotation_load(struct annotator *annotator, int64_t function_id, struct annotation *annotation)
{
    CLEANUP(annotating_free) struct annotating work = {.annotator = annotator, .annotation = annotation};
    *annotation = (struct annotation){.function.id = function_id};
    TRY(annotator_query(annotator, "function", function_id, read_function, annotation));
    if (!annotation->function.name)
        return error_new("the session has no function with the id %" PRId64, function_id);
    TRY(annotator_query(annotator, "events", function_id, read_event, &work));
    TRY(find_code(&work));
    VEC_EACH (part, &work.excerpt.parts)
        list_part(&work, part);
    link_jumps(annotation);
    add_samples(&work);
    TRY(annotator_query(annotator, "calls", function_id, read_call, &work));
    TRY(annotating_add_counts(&work));
    TRY(timed_function_load(annotator->store, function_id, &annotation->timing));
    annotating_add_lines(&work);
    put_entry_first(annotation);
    return NULL;
}

void annotation_free(struct annotation *annotation)
{
    VEC_EACH (instruction, &annotation->instructions) {
        VEC_FREE(&instruction->callees);
        VEC_FREE(&instruction->cases);
    }
    timed_function_free(&annotation->timing);
    holdings_free(&annotation->owned);
    VEC_FREE(&annotation->files);
    VEC_FREE(&annotation->lines);
    VEC_FREE(&annotation->instructions);
    VEC_FREE(&annotation->unplaced_calls);
}
