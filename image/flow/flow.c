/* Turns the scan into answers. The patcher overwrites padding and may aim a listed jump elsewhere, so both
 * come only from parts that are surely all instructions and may be touched. What other parts seem to do is
 * reported as an arrival, which can only keep a patch away. */
#include "image/flow/cache.h"
#include "image/flow/scan.h"
#include "image/x86_64/code.h"

struct builder {
    const struct image *image;
    const struct scan *scan;
    struct flow *flow;
    VEC(uint64_t) reentries;
    uint8_t *oddities; /* by function */
};

static void note_oddity(const struct builder *builder, const struct part *part, uint8_t kind)
{
    if (part && part->function != NO_INDEX)
        builder->oddities[part->function] |= kind;
}

static const struct part_facts *facts_of(const struct builder *builder, const struct part *part)
{
    return &builder->scan->facts[part - builder->image->parts.items];
}

static bool is_touchable(const struct builder *builder, const struct part *part)
{
    return !facts_of(builder, part)->is_unsound && !part->why_untouchable;
}

static bool is_plain_code(const struct builder *builder, const struct part *part)
{
    return is_touchable(builder, part) && !facts_of(builder, part)->has_labels && part->kind != PART_PLT;
}

/* A number that would land in the middle of an instruction is no address. */
static void gather_arrivals(const struct builder *builder)
{
    const struct scan *scan = builder->scan;
    struct bitset *arrivals = &builder->flow->arrivals;
    for (uint64_t i = 0; i <= arrivals->size / 64; i++) {
        uint64_t sure =
            scan->called.words[i] | scan->taken.words[i] | scan->read.words[i] | scan->certain.words[i];
        arrivals->words[i] =
            sure | ((scan->pointed.words[i] | scan->guessed.words[i]) & scan->starts.words[i]);
    }
}

static void add_edge(struct builder *builder, const struct edge *edge, const struct image_function *nearest)
{
    const struct image *image = builder->image;
    const struct part *source = &image->parts.items[edge->part];
    uint64_t to = image->code.start + edge->to;
    bool is_at_entry = to == nearest->address.value;
    const struct part *landing = span_has(source->span, to) ? source : part_at(image, to);
    bool from_inside = landing && source->function != NO_INDEX && landing->function == source->function;
    if (is_at_entry && !from_inside)
        return;
    if (edge->length && is_plain_code(builder, source))
        VEC_PUSH(&builder->flow->jumps,
                 (struct flow_jump){ELF_ADDR(image->code.start + edge->from), ELF_ADDR(to), edge->length,
                                    edge->offset_size, from_inside});
    else if (is_at_entry)
        VEC_PUSH(&builder->reentries, to);
    else
        bitset_add(&builder->flow->arrivals, to);
}

static void gather_jumps(struct builder *builder)
{
    const struct image *image = builder->image;
    size_t after = 0; /* the first function beyond the target */
    VEC_EACH (edge, &builder->scan->edges) {
        uint64_t to = image->code.start + edge->to;
        while (after < image->functions.count && image->functions.items[after].address.value <= to)
            after++;
        if (after && to - image->functions.items[after - 1].address.value <= FLOW_REACH)
            add_edge(builder, edge, &image->functions.items[after - 1]);
    }
}

/* Fill that nothing falls into is dead up to the first byte that something leads to. */
static void add_padding(const struct builder *builder, struct span fill, bool may_not_run)
{
    struct flow *flow = builder->flow;
    fill.end = bitset_next(&builder->scan->landed, fill.start, fill.end);
    fill.end = bitset_next(&flow->arrivals, fill.start, fill.end);
    if (fill.start >= fill.end)
        return;
    struct flow_padding *last = flow->padding.count ? &flow->padding.items[flow->padding.count - 1] : NULL;
    if (last && last->start.value + last->size == fill.start && last->may_not_run == may_not_run)
        last->size += (uint32_t)(fill.end - fill.start);
    else
        VEC_PUSH(&flow->padding,
                 (struct flow_padding){ELF_ADDR(fill.start), (uint32_t)(fill.end - fill.start), may_not_run});
}

static bool is_entered(const struct builder *builder, uint64_t start, uint64_t end)
{
    return bitset_any(&builder->scan->landed, start, end) || bitset_any(&builder->flow->arrivals, start, end);
}

/* Code that nothing is known to reach is reached in some unknown way, as is any block of a function that
 * computes with its labels. False if control may run through the fill and off the end of the part. */
static bool add_lull(const struct builder *builder, const struct part *part, struct span lull)
{
    bool is_last = lull.end == part->span.end;
    bool is_explained = is_last || is_entered(builder, lull.start, lull.end + 1);
    if (!is_explained)
        note_oddity(builder, part, ODD_HIDDEN_WAYS);
    if (is_explained && is_plain_code(builder, part))
        add_padding(builder, lull, false);
    else if (!is_last)
        bitset_add(&builder->flow->arrivals, lull.end);
    return !is_last || !is_entered(builder, lull.start, lull.end);
}

/* What lies between two sections belongs to nobody. */
static uint64_t skip_zeroes_between_sections(const struct image *image, const struct span *area)
{
    const struct span *next = area + 1;
    if (next == image->areas.items + image->areas.count || next->start - area->end >= PAGE_BYTES)
        return area->end;
    VEC_EACH (section, &image->binary.sections)
        if ((section->sh_flags & SHF_ALLOC) && section->sh_addr >= area->end &&
            section->sh_addr < next->start)
            return area->end;
    struct cursor bytes = binary_range(&image->binary, area->end - 1, next->start - area->end + 1);
    cursor_skip(&bytes, 1);
    uint64_t end = area->end;
    for (uint8_t byte; cursor_left(&bytes) && ((byte = cursor_u8(&bytes)) == 0 || byte == X86_INT3);)
        end++;
    return end == next->start ? end : area->end;
}

static void add_fill_after(const struct builder *builder, const struct part *part)
{
    const struct image *image = builder->image;
    const struct span *area = image_area_at(image, part->span.start);
    const struct part *next = part + 1;
    bool is_last = next == image->parts.items + image->parts.count || next->span.start >= area->end;
    struct span gap = {part->span.end, is_last ? area->end : next->span.start};
    uint64_t end = code_skip_fill(image, gap);
    if (end < gap.end) {
        /* Something unknown follows, and it may itself begin with bytes that look like fill. */
        uint64_t aligned = (gap.start + FUNCTION_ALIGNMENT - 1) & ~(FUNCTION_ALIGNMENT - 1);
        end = end >= aligned ? aligned : gap.start;
    } else if (is_last) {
        end = skip_zeroes_between_sections(image, area);
    }
    add_padding(builder, (struct span){gap.start, end}, part_is_go(part));
}

static void gather_padding(const struct builder *builder)
{
    const span_vec *lulls = &builder->scan->lulls;
    size_t next = 0;
    VEC_EACH (part, &builder->image->parts) {
        bool ends_dead = facts_of(builder, part)->ends_dead;
        for (; next < lulls->count && lulls->items[next].start < part->span.end; next++)
            ends_dead &= add_lull(builder, part, lulls->items[next]);
        if (ends_dead && is_touchable(builder, part))
            add_fill_after(builder, part);
    }
}

/* At an entry the question is another: whether the function itself gets there by a way that is not listed. */
static void settle_entries(const struct builder *builder)
{
    struct bitset *arrivals = &builder->flow->arrivals;
    VEC_EACH (function, &builder->image->functions)
        bitset_remove(arrivals, function->address.value);
    VEC_EACH (entry, &builder->reentries)
        bitset_add(arrivals, *entry);
    VEC_EACH (entry, &builder->scan->reentries)
        bitset_add(arrivals, *entry);
}

static bool is_entry_of(const struct part *part, uint64_t address)
{
    return part->kind == PART_FUNCTION && part->span.start == address;
}

static void note_intrusions(const struct builder *builder)
{
    const struct image *image = builder->image;
    VEC_EACH (edge, &builder->scan->edges) {
        const struct part *source = &image->parts.items[edge->part];
        uint64_t to = image->code.start + edge->to;
        const struct part *landing = edge->length && !span_has(source->span, to) ? part_at(image, to) : NULL;
        if (landing && landing->function != source->function && !is_entry_of(landing, to))
            note_oddity(builder, landing, ODD_INTRUDED);
    }
}

static void gather_oddities(const struct builder *builder)
{
    const struct image *image = builder->image;
    note_intrusions(builder);
    VEC_EACH (part, &image->parts) {
        if (!is_touchable(builder, part))
            note_oddity(builder, part, ODD_MAY_HOLD_DATA);
        if (facts_of(builder, part)->has_labels)
            note_oddity(builder, part, ODD_HIDDEN_WAYS);
        if (bitset_any(&builder->scan->called, part->span.start + (part->kind == PART_FUNCTION),
                       part->span.end))
            note_oddity(builder, part, ODD_INTRUDED);
    }
    for (size_t i = 0; i < image->functions.count; i++)
        if (builder->oddities[i])
            VEC_PUSH(&builder->flow->oddities,
                     (struct flow_oddity){image->functions.items[i].address.value, builder->oddities[i]});
}

const struct flow *image_flow(struct image *image)
{
    if (image->flow)
        return image->flow;
    if ((image->flow = flow_recall(image))) {
        scan_free(TAKE(image->scan));
        return image->flow;
    }
    AUTO_FREE uint8_t *oddities = alloc_zeroed(image->functions.count + 1, sizeof *oddities);
    struct builder builder = {
        .image = image, .scan = image_scan(image), .flow = NEW(struct flow), .oddities = oddities};
    builder.flow->arrivals = bitset_new(image->code.start, image->code.end);
    builder.flow->uses_gs = builder.scan->uses_gs;
    gather_arrivals(&builder);
    gather_jumps(&builder);
    gather_padding(&builder);
    settle_entries(&builder);
    VEC_EACH (site, &builder.scan->syscalls)
        if (is_touchable(&builder, part_at(image, site->before.value)))
            VEC_PUSH(&builder.flow->syscalls, *site);
    gather_oddities(&builder);
    VEC_FREE(&builder.reentries);
    scan_free(TAKE(image->scan));
    flow_keep(image, builder.flow);
    return image->flow = builder.flow;
}

void flow_free(struct flow *flow)
{
    if (!flow)
        return;
    VEC_FREE(&flow->jumps);
    VEC_FREE(&flow->padding);
    VEC_FREE(&flow->syscalls);
    VEC_FREE(&flow->oddities);
    bitset_free(&flow->arrivals);
    free(flow);
}

const struct flow_jump *flow_jumps_into(const struct flow *flow, elf_addr start, elf_addr end, size_t *count)
{
    size_t first = VEC_PARTITION_POINT(&flow->jumps, jump, jump->to.value < start.value);
    size_t after = VEC_PARTITION_POINT(&flow->jumps, jump, jump->to.value < end.value);
    *count = after > first ? after - first : 0;
    return *count ? &flow->jumps.items[first] : NULL;
}

const struct flow_padding *flow_padding_in(const struct flow *flow, elf_addr start, elf_addr end,
                                           size_t *count)
{
    size_t first =
        VEC_PARTITION_POINT(&flow->padding, padding, padding->start.value + padding->size <= start.value);
    size_t after = VEC_PARTITION_POINT(&flow->padding, padding, padding->start.value < end.value);
    *count = after > first ? after - first : 0;
    return *count ? &flow->padding.items[first] : NULL;
}

const struct flow_syscall *flow_syscalls(const struct flow *flow, size_t *count)
{
    *count = flow->syscalls.count;
    return flow->syscalls.items;
}

bool flow_has_other_arrival(const struct flow *flow, elf_addr address)
{
    return bitset_has(&flow->arrivals, address.value);
}

static bool is_odd(const struct flow *flow, const struct image_function *function, uint64_t kind)
{
    size_t index = VEC_PARTITION_POINT(&flow->oddities, oddity, oddity->entry < function->address.value);
    return index < flow->oddities.count && flow->oddities.items[index].entry == function->address.value &&
           (flow->oddities.items[index].kinds & kind);
}

bool flow_is_all_code(const struct flow *flow, const struct image_function *function)
{
    return !is_odd(flow, function, ODD_MAY_HOLD_DATA);
}

bool flow_is_intruded(const struct flow *flow, const struct image_function *function)
{
    return is_odd(flow, function, ODD_INTRUDED);
}

bool flow_has_hidden_ways(const struct flow *flow, const struct image_function *function)
{
    return is_odd(flow, function, ODD_HIDDEN_WAYS);
}

bool flow_uses_gs(const struct flow *flow)
{
    return flow->uses_gs;
}
