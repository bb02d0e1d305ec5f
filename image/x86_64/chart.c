#include "image/chart.h"

#include "image/x86_64/listing.h"

#define STEPS_MAX 100000
#define OP_MOV_IMMEDIATE 0xb8
#define REX_B 0x41
#define MANY_JUMPS (CHART_OUTSIDE - 1)

/* What is known of an instruction, beside its `struct listed`. */
struct fact {
    bool is_label; /* something other than a direct jump or a return may lead here */
    bool is_case;
    bool has_table;
    uint32_t jump;  /* of a case: the index of the jump that leads here, or MANY_JUMPS */
    uint32_t block; /* once they are cut */
};

struct builder {
    struct block_reader *reader;
    const struct flow *flow;
    const struct image_function *function;
    listed_vec listing;
    struct fact *facts;
    bool has_odd_labels, jumps_blind;
    struct chart *chart;
};

/* Each step returns NULL, or why it has failed. */

static struct fact *fact_of(const struct builder *builder, const struct listed *listed)
{
    return &builder->facts[listed - builder->listing.items];
}

static bool is_own(const struct builder *builder, uint64_t address)
{
    return image_function_at(builder->reader->image, ELF_ADDR(address)) == builder->function;
}

static bool is_direct_jump(const struct listed *listed)
{
    return listed->shape.offset_size && !x86_is_call(&listed->shape);
}

static bool leaves_and_returns(const struct listed *listed)
{
    return x86_is_call(&listed->shape) || listed->shape.kind == X86_SYSCALL ||
           (listed->shape.kind == X86_TRAP && !listed->stops);
}

static struct listed *next_of(const struct builder *builder, const struct listed *listed)
{
    size_t next = (size_t)(listed - builder->listing.items) + 1;
    return next < builder->listing.count && builder->listing.items[next].at == listed_end(listed)
               ? &builder->listing.items[next]
               : NULL;
}

/* glibc jumps over a lock prefix while there is only one thread. */
static struct listed *landing_of(const struct builder *builder, uint64_t address)
{
    struct listed *target = listing_at(&builder->listing, address);
    struct listed *locked = target ? NULL : listing_at(&builder->listing, address - 1);
    return locked && *locked->code == X86_LOCK ? locked : target;
}

static const char *find_labels(struct builder *builder)
{
    VEC_EACH (listed, &builder->listing) {
        bool is_label = listed->is_landing_pad ||
                        (builder->flow && flow_has_other_arrival(builder->flow, ELF_ADDR(listed->at)));
        fact_of(builder, listed)->is_label = is_label;
        listed->begins_block |= is_label;
        for (uint64_t at = listed->at + 1; builder->flow && at < listed_end(listed); at++)
            if (flow_has_other_arrival(builder->flow, ELF_ADDR(at)))
                return "something points into the middle of one of its instructions";
    }
    return NULL;
}

static void follow_table(struct builder *builder, const struct listed *jump)
{
    AUTO_VEC target_vec targets = {0};
    switch_targets(builder->reader, &builder->listing, jump, &targets);
    fact_of(builder, jump)->has_table = targets.count > 0;
    builder->jumps_blind |= !targets.count && !listing_is_tail_call(&builder->listing, jump);
    uint32_t index = (uint32_t)(jump - builder->listing.items);
    VEC_EACH (target, &targets) {
        struct listed *listed = listing_at(&builder->listing, *target);
        struct fact *fact = fact_of(builder, listed);
        fact->jump = fact->is_case && fact->jump != index ? MANY_JUMPS : index;
        listed->begins_block = fact->is_label = fact->is_case = true;
    }
}

/* A retpoline stands for an indirect jump, and is known by calling into itself. */
static bool jumps_to_retpoline(const struct builder *builder, const struct listed *listed)
{
    if (!builder->flow || !is_direct_jump(listed) || is_own(builder, listed_target(listed)))
        return false;
    const struct image_function *target =
        image_function_at(builder->reader->image, ELF_ADDR(listed_target(listed)));
    return target && flow_is_intruded(builder->flow, target);
}

/* With -fsplit-stack, __morestack takes r10 and r11, and goes on past the `ret` that follows its call. */
static bool calls_morestack(const struct builder *builder, const struct listed *call)
{
    const struct listed *next = next_of(builder, call);
    if (!x86_is_call(&call->shape) || call == builder->listing.items || !next ||
        next->shape.kind != X86_RETURN || !next_of(builder, next))
        return false;
    const struct listed *setup = call - 1;
    uint8_t opcode = setup->code[setup->shape.opcode_at];
    unsigned low_bits =
        ((opcode & ~7) == OP_MOV_IMMEDIATE ? opcode : setup->code[setup->shape.opcode_at + 1]) & 7U;
    return (*setup->code & 0xf1) == REX_B && (low_bits == 2 || low_bits == 3);
}

static const char *follow_jumps(struct builder *builder)
{
    VEC_EACH (listed, &builder->listing) {
        listed->ends_block |= listed->shape.offset_size || leaves_and_returns(listed);
        if (calls_morestack(builder, listed))
            return "it was compiled with -fsplit-stack, and may go on past a return address";
        if (listed->shape.kind == X86_JUMP_INDIRECT)
            follow_table(builder, listed);
        builder->jumps_blind |= jumps_to_retpoline(builder, listed);
        if (!is_direct_jump(listed) || !is_own(builder, listed_target(listed)))
            continue;
        struct listed *target = landing_of(builder, listed_target(listed));
        if (!target || (target->at != listed_target(listed) && fact_of(builder, target)->is_label))
            return "a jump leads into the middle of one of its instructions";
        target->begins_block = true;
    }
    return NULL;
}

/* A cold part has a symbol, and so is a label, though it is reached by a direct jump. */
static bool begins_cold_part(const struct builder *builder, const struct listed *listed)
{
    const struct part *part = part_starting_at(builder->reader->image, listed->at);
    return part && part->kind == PART_COLD;
}

static const char *check_labels(struct builder *builder)
{
    VEC_EACH (listed, &builder->listing) {
        const struct fact *fact = fact_of(builder, listed);
        builder->has_odd_labels |=
            fact->is_label && !listed->is_landing_pad && !fact->is_case && !begins_cold_part(builder, listed);
    }
    if (builder->jumps_blind && builder->flow && flow_has_hidden_ways(builder->flow, builder->function))
        return "it has an indirect jump whose targets cannot all be found";
    if (builder->has_odd_labels && binary_section(&builder->reader->image->binary, "__rseq_cs"))
        return "it may hold a restartable sequence, which the kernel knows by its address";
    return NULL;
}

/* Compilers put nothing after a call that does not return, or only fill and a trap. */
static bool has_return_site(const struct builder *builder, const struct listed *call)
{
    const struct listed *next = next_of(builder, call);
    if (!x86_is_call(&call->shape))
        return next != NULL;
    while (next && next->shape.kind == X86_NOP && !next->begins_block)
        next = next_of(builder, next);
    return next && (next->shape.kind != X86_TRAP || !(next->stops || builder->function->is_go));
}

static bool runs_on(const struct builder *builder, const struct listed *listed)
{
    return leaves_and_returns(listed) ? has_return_site(builder, listed) : !listed->stops;
}

static enum chart_end end_of(const struct builder *builder, const struct listed *last)
{
    bool may_stay = fact_of(builder, last)->has_table ||
                    (builder->has_odd_labels && !listing_is_tail_call(&builder->listing, last));
    switch (last->shape.kind) {
    case X86_BRANCH:
    case X86_SHORT_BRANCH:
    case X86_XBEGIN:
        return CHART_END_BRANCH;
    case X86_CALL:
    case X86_CALL_INDIRECT:
        return CHART_END_CALL;
    case X86_JUMP_INDIRECT:
        return may_stay ? CHART_END_SWITCH : CHART_END_TAIL;
    case X86_RETURN:
        return CHART_END_RETURN;
    case X86_SYSCALL:
    case X86_TRAP:
        return last->stops ? CHART_END_TRAP : CHART_END_KERNEL;
    default:
        return CHART_END_ONWARD;
    }
}

static void add_step(struct builder *builder, const struct listed *listed, bool begins_block)
{
    struct chart *chart = builder->chart;
    if (begins_block)
        VEC_PUSH(&chart->blocks, (struct chart_block){.start = ELF_ADDR(listed->at),
                                                      .first_step = (uint32_t)chart->steps.count});
    uint32_t index = (uint32_t)chart->blocks.count - 1;
    struct chart_block *block = &chart->blocks.items[index];
    block->last = ELF_ADDR(listed->at);
    block->size += listed->shape.length;
    block->step_count++;
    block->end = end_of(builder, listed);
    VEC_PUSH(&chart->steps, (struct chart_step){ELF_ADDR(listed->at), listed->shape.length, index});
    fact_of(builder, listed)->block = index;
}

static void cut_blocks(struct builder *builder)
{
    const struct listed *previous = NULL;
    VEC_EACH (listed, &builder->listing) {
        bool is_run_into = previous && listed_end(previous) == listed->at && runs_on(builder, previous);
        if (!is_run_into && !listed->begins_block && x86_is_fill(listed->code, &listed->shape))
            continue;
        add_step(builder, listed, !is_run_into || listed->begins_block || previous->ends_block);
        previous = listed;
    }
}

static uint32_t block_of(const struct builder *builder, const struct listed *listed)
{
    return listed ? fact_of(builder, listed)->block : CHART_OUTSIDE;
}

static void add_jump(struct builder *builder, const struct listed *jump, enum chart_edge_kind kind)
{
    const struct listed *target = landing_of(builder, listed_target(jump));
    VEC_PUSH(&builder->chart->edges,
             (struct chart_edge){.from = block_of(builder, jump),
                                 .to = block_of(builder, target),
                                 .kind = kind,
                                 .skips_prefix = target && target->at != listed_target(jump)});
}

static bool may_return(const struct builder *builder, const struct listed *call)
{
    const transfer_vec *transfers = transfers_of(builder->reader->transfers, builder->function);
    size_t index = VEC_PARTITION_POINT(transfers, transfer, transfer->at.value < call->at);
    return index == transfers->count || transfers->items[index].at.value != call->at ||
           transfer_may_return(builder->reader, &transfers->items[index]);
}

/* Where a call returns to a label, the two ways in cannot be told apart, and are one edge. */
static void link_block(struct builder *builder, const struct chart_block *block)
{
    const struct listed *last = listing_at(&builder->listing, block->last.value),
                        *next = next_of(builder, last);
    struct chart_edge onward = {
        .from = block_of(builder, last), .to = block_of(builder, next), .kind = CHART_ONWARD};
    if (is_direct_jump(last))
        add_jump(builder, last, block->end == CHART_END_BRANCH ? CHART_TAKEN : CHART_ONWARD);
    if (block->end == CHART_END_TAIL) {
        onward.to = CHART_OUTSIDE;
    } else if (!runs_on(builder, last) || (leaves_and_returns(last) && fact_of(builder, next)->is_label)) {
        return;
    } else if (leaves_and_returns(last)) {
        onward.kind = CHART_RETURN;
        onward.is_unlikely = !may_return(builder, last);
    } else if (block->end == CHART_END_BRANCH) {
        onward.kind = CHART_NOT_TAKEN;
    }
    VEC_PUSH(&builder->chart->edges, onward);
}

static void link_labels(struct builder *builder)
{
    VEC_EACH (listed, &builder->listing) {
        const struct fact *fact = fact_of(builder, listed);
        bool has_one_jump = fact->is_case && fact->jump != MANY_JUMPS && !builder->jumps_blind;
        if (fact->is_label)
            VEC_PUSH(
                &builder->chart->edges,
                (struct chart_edge){.from = has_one_jump ? builder->facts[fact->jump].block : CHART_OUTSIDE,
                                    .to = fact->block,
                                    .kind = listed->is_landing_pad ? CHART_LANDING : CHART_CASE});
    }
}

static const char *check_flow(const struct flow *flow, const struct image_function *function)
{
    if (flow && !flow_is_all_code(flow, function))
        return "it may hold data among its instructions";
    return flow && flow_is_intruded(flow, function) ? "other code jumps or calls into the middle of it"
                                                    : NULL;
}

static const char *survey(struct builder *builder)
{
    if (!listing_read(builder->reader, builder->function, &builder->listing) ||
        !listing_at(&builder->listing, builder->function->address.value))
        return "some of its bytes cannot be decoded";
    if (builder->listing.count > STEPS_MAX)
        return "it has more than 100,000 instructions";
    listing_at(&builder->listing, builder->function->address.value)->begins_block = true;
    builder->facts = alloc_zeroed(builder->listing.count, sizeof *builder->facts);
    const char *why = find_labels(builder);
    why = why ? why : follow_jumps(builder);
    return why ? why : check_labels(builder);
}

static void builder_free(struct builder *builder)
{
    VEC_FREE(&builder->listing);
    free(builder->facts);
}

const char *chart_read(struct block_reader *reader, const struct flow *flow,
                       const struct image_function *function, struct chart *chart)
{
    CLEANUP(builder_free)
    struct builder builder = {.reader = reader, .flow = flow, .function = function, .chart = chart};
    const char *why = check_flow(flow, function);
    why = why ? why : survey(&builder);
    if (why)
        return why;
    cut_blocks(&builder);
    uint32_t entry = block_of(&builder, listing_at(&builder.listing, function->address.value));
    VEC_PUSH(&chart->edges, (struct chart_edge){.from = CHART_OUTSIDE, .to = entry, .kind = CHART_ENTRY});
    VEC_EACH (block, &chart->blocks)
        link_block(&builder, block);
    link_labels(&builder);
    return NULL;
}

void chart_free(struct chart *chart)
{
    VEC_FREE(&chart->blocks);
    VEC_FREE(&chart->edges);
    VEC_FREE(&chart->steps);
}

uint32_t chart_step_at(const struct chart *chart, elf_addr address)
{
    size_t index = VEC_PARTITION_POINT(&chart->steps, step, step->at.value + step->length <= address.value);
    return index < chart->steps.count && chart->steps.items[index].at.value <= address.value ? (uint32_t)index
                                                                                             : CHART_OUTSIDE;
}

elf_addr chart_next_address(const struct image *image, elf_addr address)
{
    size_t available = 0;
    const uint8_t *code = image_bytes(image, address, &available);
    struct x86_shape shape;
    return elf_plus(address, code && x86_measure(code, available, &shape) ? shape.length : 1);
}
