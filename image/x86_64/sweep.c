/* Decodes all the code straight through, starting afresh at each part.
 *
 * A straight decode is right only where there is no data among the instructions. So each stretch must prove
 * itself: it decodes to its exact end, without an unlikely instruction, and its own jumps land on instruction
 * starts. Where that fails, a real jump may have been swallowed by a false instruction, and every byte is
 * tried as the start of one. Such guesses can only make the patcher more careful. */
#include "image/flow/scan.h"
#include "image/x86_64/code.h"

#define SYSCALL_REACH 40

struct sweep {
    const struct image *image;
    struct scan *scan;
    bool has_constants; /* the file is not position-independent, so a constant may be an address */

    uint32_t part; /* NO_INDEX between parts */
    struct span span;
    const uint8_t *code;
    size_t available; /* to the end of the segment, which lets the decoder take its fast path */
    struct part_facts facts;
    uint64_t sure_until; /* the first end of the flow: nothing before it can be data */
    bool uses_gs;
};

static uint32_t offset_of(const struct sweep *sweep, uint64_t address)
{
    return (uint32_t)(address - sweep->image->code.start);
}

static void note_branch(struct sweep *sweep, const uint8_t *code, const struct x86_shape *shape,
                        uint64_t address)
{
    struct scan *scan = sweep->scan;
    uint64_t target = x86_target(code, shape, address);
    if (!span_has(sweep->image->code, target))
        return;
    if (shape->kind == X86_CALL) {
        bitset_add(sweep->part == NO_INDEX ? &scan->guessed : &scan->called, target);
        return;
    }
    if (scan->edges.count == scan->edges.capacity)
        VEC_RESERVE(&scan->edges, scan->edges.count + 1);
    scan->edges.items[scan->edges.count++] = (struct edge){
        .from = offset_of(sweep, address),
        .to = offset_of(sweep, target),
        .part = sweep->part,
        .length = shape->length,
        .offset_size = shape->offset_size,
        .is_conditional = shape->kind != X86_JUMP,
    };
}

static void note_reference(struct sweep *sweep, uint64_t address)
{
    VEC_PUSH(&sweep->scan->references, (struct reference){address, sweep->part});
}

static void note_operand(struct sweep *sweep, const uint8_t *code, const struct x86_shape *shape,
                         uint64_t address)
{
    uint64_t target = x86_target(code, shape, address);
    if (x86_is_lea(code, shape)) {
        bitset_add(&sweep->scan->taken, target);
        note_reference(sweep, target);
    } else if (sweep->part != NO_INDEX && shape->kind != X86_NOP) {
        /* A prefetch of code reads nothing. */
        bool is_prefetch = code[shape->opcode_at] == 0x0f && code[shape->opcode_at + 1] == 0x18;
        if (!is_prefetch)
            bitset_add(&sweep->scan->read, target);
    }
}

/* A constant that points into the part itself is one of its labels. */
static void note_constants(struct sweep *sweep, const uint8_t *code, const struct x86_shape *shape)
{
    uint64_t constant = x86_constant(code, shape), table = x86_indexed_table(code, shape);
    bitset_add(span_has(sweep->span, constant) ? &sweep->scan->taken : &sweep->scan->pointed, constant);
    if (table)
        note_reference(sweep, table);
}

/* Looks back over instructions that cannot branch for the one that tells which system call this is. */
static void note_syscall(struct sweep *sweep, const uint8_t *code, uint64_t address)
{
    static const uint8_t LOAD_SIXTH_ARGUMENT[5] = {0x4c, 0x8b, 0x4c, 0x24, 0x08}; /* mov 8(%rsp), %r9 */
    for (uint8_t distance = 1; distance <= SYSCALL_REACH && distance <= address - sweep->span.start;
         distance++) {
        const uint8_t *before = code - distance;
        struct x86_shape shape;
        if (!bitset_has(&sweep->scan->starts, address - distance))
            continue;
        if (!x86_measure(before, distance, &shape) || shape.kind != X86_PLAIN)
            return;
        struct flow_syscall site = {ELF_ADDR(address - distance), FLOW_ANY_SYSCALL, distance};
        if (*before == 0xb8)
            memcpy(&site.number, before + 1, sizeof site.number);
        if (site.number >= 0 || (distance == 5 && memcmp(before, LOAD_SIXTH_ARGUMENT, 5) == 0)) {
            VEC_PUSH(&sweep->scan->syscalls, site);
            return;
        }
    }
}

static void note_instruction(struct sweep *sweep, const uint8_t *code, const struct x86_shape *shape,
                             uint64_t address)
{
    if (shape->offset_size)
        note_branch(sweep, code, shape, address);
    else if (shape->rip_disp_at)
        note_operand(sweep, code, shape, address);
    if (sweep->has_constants && shape->length >= 5)
        note_constants(sweep, code, shape);
    if (shape->kind == X86_SYSCALL)
        note_syscall(sweep, code, address);
    sweep->facts.jumps_blind |= shape->kind == X86_JUMP_INDIRECT && !shape->rip_disp_at;
    sweep->uses_gs |= shape->uses_gs;
}

/* Most instructions have nothing to note, and one test for that is easier to predict than many. */
static bool is_dull(const struct sweep *sweep, const struct x86_shape *shape)
{
    return !(shape->kind | shape->rip_disp_at | shape->uses_gs |
             (sweep->has_constants & (shape->length >= 5)));
}

/* False at the first thing that is no sensible instruction. */
static bool decode_span(struct sweep *sweep)
{
    struct scan *scan = sweep->scan;
    struct bitset starts = scan->starts; /* a copy stays in registers */
    uint64_t lull = 0;                   /* where the flow ended, while nothing but fill has followed */
    struct x86_shape shape;
    for (uint64_t address = sweep->span.start; address < sweep->span.end; address += shape.length) {
        size_t offset = address - sweep->span.start;
        const uint8_t *code = sweep->code + offset;
        if (!x86_measure(code, sweep->available - offset, &shape) ||
            shape.length > sweep->span.end - address || x86_is_unlikely(code, &shape))
            return false;
        bitset_add(&starts, address);
        if (!lull && is_dull(sweep, &shape)) {
            sweep->facts.ends_badly = false;
            continue;
        }
        if (x86_is_fill(code, &shape))
            continue;
        if (lull)
            VEC_PUSH(&scan->lulls, (struct span){lull, address});
        note_instruction(sweep, code, &shape, address);
        lull = x86_ends_flow(code, &shape) ? address + shape.length : 0;
        if (lull && !sweep->sure_until)
            sweep->sure_until = lull;
        sweep->facts.ends_badly = x86_is_call(&shape) || (lull && shape.kind == X86_TRAP);
    }
    if (lull && lull < sweep->span.end)
        VEC_PUSH(&scan->lulls, (struct span){lull, sweep->span.end});
    sweep->facts.ends_dead = lull != 0;
    return true;
}

static bool own_jumps_land_well(const struct sweep *sweep, size_t first_edge)
{
    const struct scan *scan = sweep->scan;
    for (size_t i = first_edge; i < scan->edges.count; i++) {
        uint64_t target = sweep->image->code.start + scan->edges.items[i].to;
        if (!span_has(sweep->span, target) || bitset_has(&scan->starts, target))
            continue;
        if (sweep->code[target - 1 - sweep->span.start] != 0xf0) /* old code jumps over a lock prefix */
            return false;
    }
    return true;
}

/* Jumps from between the parts are only guesses: nobody vouches that those bytes are code. */
static void keep_edges(struct sweep *sweep, size_t first_edge)
{
    struct scan *scan = sweep->scan;
    size_t kept = first_edge;
    for (size_t i = first_edge; i < scan->edges.count; i++) {
        struct edge edge = scan->edges.items[i];
        uint64_t target = sweep->image->code.start + edge.to;
        bitset_add(sweep->part == NO_INDEX ? &scan->guessed : &scan->landed, target);
        bool is_deep = span_has(sweep->span, target) && target - sweep->span.start > FLOW_REACH;
        if (sweep->part != NO_INDEX && !is_deep)
            scan->edges.items[kept++] = edge;
    }
    scan->edges.count = kept;
}

void sweep_guess_jumps(const struct image *image, struct scan *scan, struct span span)
{
    const uint8_t *code = image_code(image, span);
    const struct part *part = part_at(image, span.start);
    bitset_add_range(&scan->starts, span.start, span.end);
    for (uint64_t address = span.start; address < span.end; address++, code++) {
        bool may_branch = (*code & 0xf0) == 0x70 || (*code & 0xf0) == 0xe0 || *code == 0x0f;
        struct x86_shape shape;
        if (!may_branch || !x86_measure(code, span.end - address, &shape) || !shape.offset_size)
            continue;
        uint64_t target = x86_target(code, &shape, address);
        bitset_add(&scan->guessed, target);
        if (part && target == part->span.start && shape.kind != X86_CALL)
            VEC_PUSH(&scan->reentries, target);
    }
}

static struct sweep sweep_span(const struct image *image, struct scan *scan, struct span span, uint32_t part)
{
    struct cursor bytes = binary_at(&image->binary, span.start);
    struct sweep sweep = {image, scan,     image->binary.header.e_type == ET_EXEC, part,
                          span,  bytes.at, .available = cursor_left(&bytes)};
    size_t edges = scan->edges.count, lulls = scan->lulls.count, syscalls = scan->syscalls.count;
    sweep.facts.is_unsound = !decode_span(&sweep) || !own_jumps_land_well(&sweep, edges);
    keep_edges(&sweep, edges);
    if (sweep.facts.is_unsound || part == NO_INDEX) {
        scan->lulls.count = lulls;
        scan->syscalls.count = syscalls;
    }
    if (sweep.facts.is_unsound) {
        sweep.facts.ends_dead = sweep.facts.ends_badly = false;
        bool starts_well = part != NO_INDEX && sweep.sure_until;
        sweep_guess_jumps(image, scan, (struct span){starts_well ? sweep.sure_until : span.start, span.end});
    }
    return sweep;
}

static void sweep_gap(const struct image *image, struct scan *scan, struct span gap)
{
    uint64_t fill_end = code_skip_fill(image, gap);
    bitset_add_range(&scan->starts, gap.start, fill_end);
    if (fill_end == gap.end)
        return;
    struct sweep sweep = sweep_span(image, scan, (struct span){fill_end, gap.end}, NO_INDEX);
    /* The letter e is a GS prefix, so text must not count; but code with data after it must. */
    scan->uses_gs |= sweep.uses_gs && sweep.sure_until;
}

static void sweep_part(const struct image *image, struct scan *scan, uint32_t index)
{
    const struct part *part = &image->parts.items[index];
    if (part->kind == PART_DATA) {
        scan->facts[index].is_unsound = true;
        return;
    }
    struct sweep sweep = sweep_span(image, scan, part->span, index);
    /* A compiler's function that ends in a call has called one that does not return. */
    if (!sweep.facts.is_unsound && ((part->frame && sweep.facts.ends_badly) || part_is_go(part)))
        sweep.facts.ends_dead = true;
    scan->facts[index] = sweep.facts;
    scan->uses_gs |= sweep.uses_gs && (!sweep.facts.is_unsound || part->doubt != DOUBT_MAY_BE_DATA);

    /* Every goroutine returns to byte 1 of runtime.goexit, which is a no-op and a call. */
    if (part_is_go(part) && part->span.end - part->span.start > 1 && memcmp(sweep.code, "\x90\xe8", 2) == 0)
        bitset_add(&scan->certain, part->span.start + 1);
}

void sweep_code(const struct image *image, struct scan *scan)
{
    uint32_t index = 0;
    VEC_EACH (area, &image->areas) {
        uint64_t address = area->start;
        for (; index < image->parts.count && image->parts.items[index].span.start < area->end; index++) {
            sweep_gap(image, scan, (struct span){address, image->parts.items[index].span.start});
            sweep_part(image, scan, index);
            address = image->parts.items[index].span.end;
        }
        sweep_gap(image, scan, (struct span){address, area->end});
    }
}
