/* Finds the parts that a compiler split off a function, and whose they are.
 *
 * With symbols, the name says so. Without, most cold parts give themselves away by an FDE that starts with a
 * frame already built. The rest look like a function that is only ever tail-called, and losing such a
 * function would be worse than listing a cold part. So a part is taken for cold only if nothing calls it or
 * holds its address, one function alone leads there, and that function treats it as its own. It helps that
 * compilers write a cold part's FDE right after its parent's, wherever the linker then puts the code. */
#include "image/flow/scan.h"
#include "image/x86_64/code.h"

/* How many bytes of the name are the parent's, or 0 if it is no cold part's. gcc 8 and BOLT number their cold
 * parts; but so does LLVM when it moves cold code into a function that is called. */
static size_t parent_name_length(const char *name, bool *is_certain)
{
    static const struct {
        const char *suffix;
        bool is_numbered, is_certain;
    } FORMS[] = {
        {".cold", false, true}, {".cold.", true, false}, {".__part.", true, true}, {".eh", false, false}};

    size_t length = strlen(name), stem = length;
    while (stem && name[stem - 1] >= '0' && name[stem - 1] <= '9')
        stem--;
    for (size_t i = 0; i < COUNT_OF(FORMS); i++) {
        size_t size = strlen(FORMS[i].suffix);
        if (FORMS[i].is_numbered == (stem < length) && stem > size &&
            memcmp(name + stem - size, FORMS[i].suffix, size) == 0) {
            *is_certain = FORMS[i].is_certain;
            return stem - size;
        }
    }
    return 0;
}

static uint32_t index_of(const struct image *image, const struct part *part)
{
    return part ? (uint32_t)(part - image->parts.items) : NO_INDEX;
}

/* Static functions can share a name: then the neighbouring FDE decides, or else the source file. */
static uint32_t parent_by_name(const struct image *image, const struct part *cold, size_t length)
{
    const struct symbol *best = NULL;
    for (const struct symbol *symbol = NULL;
         (symbol = symbols_named(image, cold->symbol->name, length, symbol));) {
        if (cold->frame && cold->frame->previous == symbol->address) {
            best = symbol;
            break;
        }
        if (!best || symbol->unit == cold->symbol->unit ||
            (symbol->unit == 0 && best->unit != cold->symbol->unit))
            best = symbol;
    }
    return best ? index_of(image, part_starting_at(image, best->address)) : NO_INDEX;
}

void cold_find_by_name(struct image *image)
{
    VEC_EACH (part, &image->parts) {
        bool is_certain = false;
        bool is_candidate = part->kind == PART_FUNCTION && part->symbol && !part_is_go(part);
        size_t length = is_candidate ? parent_name_length(part->symbol->name, &is_certain) : 0;
        if (!length)
            continue;
        part->parent = parent_by_name(image, part, length);
        if (!is_certain && part->parent == NO_INDEX)
            continue;
        if (part->parent == NO_INDEX && part->frame)
            part->parent = index_of(image, part_starting_at(image, part->frame->previous));
        part->kind = is_certain ? PART_COLD : PART_FUNCTION;
        part->doubt = is_certain ? DOUBT_NONE : DOUBT_COLD_UNLESS_CALLED;
    }
}

/* The jumps into a part from other parts. */
struct approach {
    uint32_t source; /* one of those parts, or NO_INDEX */
    bool has_many_sources;
    bool is_conditional, is_by_table, is_into_middle;
};

static size_t first_edge_into(const struct image *image, const struct scan *scan, uint64_t address)
{
    return VEC_PARTITION_POINT(&scan->edges, edge, image->code.start + edge->to < address);
}

static struct approach approach_to(const struct image *image, const struct scan *scan,
                                   const struct part *part)
{
    struct approach approach = {.source = NO_INDEX};
    size_t end = first_edge_into(image, scan, part->span.end);
    for (size_t i = first_edge_into(image, scan, part->span.start); i < end; i++) {
        const struct edge *edge = &scan->edges.items[i];
        bool is_at_start = image->code.start + edge->to == part->span.start;
        /* A table's impossible case points just past its function, at whatever comes next. */
        if (edge->part == index_of(image, part) ||
            (!edge->length && is_at_start && image->parts.items[edge->part].span.end == part->span.start))
            continue;
        approach.has_many_sources |= approach.source != NO_INDEX && approach.source != edge->part;
        approach.source = edge->part;
        approach.is_conditional |= edge->is_conditional;
        approach.is_by_table |= !edge->length && is_at_start;
        approach.is_into_middle |= !is_at_start;
    }
    return approach;
}

static bool jumps_into_middle(const struct image *image, const struct scan *scan, const struct part *from,
                              const struct part *to)
{
    size_t end = first_edge_into(image, scan, to->span.end);
    for (size_t i = first_edge_into(image, scan, to->span.start + 1); i < end; i++)
        if (scan->edges.items[i].part == index_of(image, from))
            return true;
    return false;
}

/* The part whose FDE comes right before this one's, if the linker moved the two apart. */
static const struct part *distant_neighbour(const struct image *image, const struct part *part)
{
    const struct part *neighbour = part->frame ? part_starting_at(image, part->frame->previous) : NULL;
    return neighbour && neighbour + 1 != part ? neighbour : NULL;
}

/* Whether it is the rest of a function that another FDE interrupts, as the child's does in clone3. */
static bool resumes(const struct image *image, const struct part *part, struct approach approach)
{
    if (index_of(image, part) != approach.source + 2 || !approach.is_conditional)
        return false;
    const struct part *between = part - 1;
    return between->kind == PART_COLD && between->parent == approach.source &&
           between->span.end == part->span.start;
}

static bool looks_cold(const struct image *image, const struct scan *scan, const struct part *part,
                       struct approach approach)
{
    uint64_t start = part->span.start;
    if (approach.source == NO_INDEX || approach.has_many_sources || bitset_has(&scan->taken, start) ||
        (bitset_has(&scan->pointed, start) && !approach.is_by_table))
        return false;
    const struct part *source = &image->parts.items[approach.source];
    if (resumes(image, part, approach))
        return true;
    if (part->frame->previous != source->span.start)
        return false;
    if (jumps_into_middle(image, scan, part, source))
        return true;
    /* clang makes conditional tail calls, but it does not move the callee away. No compiler makes a tail call
     * of a function that does not return. */
    return distant_neighbour(image, part) &&
           (approach.is_conditional || approach.is_into_middle ||
            (scan->facts[index_of(image, part)].ends_badly && start % FUNCTION_ALIGNMENT != 0));
}

static void settle(struct image *image, const struct scan *scan, struct part *part)
{
    if (bitset_has(&scan->called, part->span.start))
        return;
    struct approach approach = approach_to(image, scan, part);
    if (part->doubt == DOUBT_MAY_BE_COLD && !looks_cold(image, scan, part, approach))
        return;
    if (part->parent == NO_INDEX && !approach.has_many_sources)
        part->parent = approach.source;
    /* Only exceptions may lead there, or nothing at all. */
    if (part->parent == NO_INDEX && part->frame && part->frame->start == FRAME_MIDWAY &&
        !bitset_has(&scan->taken, part->span.start))
        part->parent = index_of(image, distant_neighbour(image, part));
    part->kind = part->parent == NO_INDEX ? PART_OTHER : PART_COLD;
}

void cold_find_by_flow(struct image *image, const struct scan *scan)
{
    VEC_EACH (part, &image->parts)
        if (part->doubt == DOUBT_MAY_BE_COLD || part->doubt == DOUBT_COLD_UNLESS_CALLED)
            settle(image, scan, part);
}
