/* Divides the code into parts, by what symbols, FDEs and the ELF header claim.
 *
 * Every function gets a trap in a live process, so a claim must be believable. An FDE is a compiler's or an
 * author's word that there are instructions. A symbol alone is not: assembly marks tables as functions, and
 * leaves functions without a type or a size. So the code behind a lone symbol is followed, which also gives
 * the missing size, and what stays unclear is left for the scan to settle. */
#include "image/x86_64/code.h"

/* All that is claimed about one address. */
struct claim {
    uint64_t address;
    const struct symbol *symbol;
    const struct frame *frame;
    uint64_t plt_end;
    bool is_started; /* by the kernel or the loader */
};

typedef VEC(struct claim) claim_vec;

static void claim_pointers(struct image *image, claim_vec *claims, uint64_t address, uint64_t size)
{
    if (!address || binary_range(&image->binary, address, size).failed)
        return;
    for (uint64_t offset = 0; offset + sizeof(uint64_t) <= size; offset += sizeof(uint64_t))
        VEC_PUSH(claims, (struct claim){image_pointer_at(image, address + offset), .is_started = true});
}

static void claim_started(struct image *image, claim_vec *claims)
{
    const struct binary *binary = &image->binary;
    /* Old linkers give every library an entry point, at whatever comes first in its text. */
    if (binary_segment(binary, PT_INTERP) || !binary_dynamic(binary, DT_NEEDED))
        VEC_PUSH(claims, (struct claim){binary->header.e_entry, .is_started = true});
    VEC_PUSH(claims, (struct claim){binary_dynamic(binary, DT_INIT), .is_started = true});
    VEC_PUSH(claims, (struct claim){binary_dynamic(binary, DT_FINI), .is_started = true});
    claim_pointers(image, claims, binary_dynamic(binary, DT_INIT_ARRAY),
                   binary_dynamic(binary, DT_INIT_ARRAYSZ));
    claim_pointers(image, claims, binary_dynamic(binary, DT_FINI_ARRAY),
                   binary_dynamic(binary, DT_FINI_ARRAYSZ));
}

static void claim_sections(struct image *image, claim_vec *claims)
{
    bool is_static = !binary_segment(&image->binary, PT_DYNAMIC);
    VEC_EACH (section, &image->binary.sections) {
        const char *name = binary_section_name(&image->binary, section);
        if (strcmp(name, ".plt") == 0 || strncmp(name, ".plt.", strlen(".plt.")) == 0 ||
            strcmp(name, ".iplt") == 0)
            VEC_PUSH(claims,
                     (struct claim){section->sh_addr, .plt_end = section->sh_addr + section->sh_size});
        else if (is_static && (strcmp(name, ".init") == 0 || strcmp(name, ".fini") == 0))
            VEC_PUSH(claims, (struct claim){section->sh_addr, .is_started = true});
        else if (is_static && (section->sh_type == SHT_INIT_ARRAY || section->sh_type == SHT_FINI_ARRAY))
            claim_pointers(image, claims, section->sh_addr, section->sh_size);
    }
}

static int compare_claims(const void *left, const void *right)
{
    return COMPARE(((const struct claim *)left)->address, ((const struct claim *)right)->address);
}

static uint64_t lower(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* Merges the three sorted lists into one claim per address. */
static claim_vec gather_claims(struct image *image)
{
    AUTO_VEC claim_vec others = {0};
    claim_started(image, &others);
    claim_sections(image, &others);
    VEC_SORT(&others, compare_claims);

    claim_vec claims = {0};
    for (size_t symbol = 0, frame = 0, other = 0;;) {
        uint64_t at_symbol =
            symbol < image->symbols.count ? image->symbols.items[symbol].address : UINT64_MAX;
        uint64_t at_frame = frame < image->frames.count ? image->frames.items[frame].span.start : UINT64_MAX;
        uint64_t at_other = other < others.count ? others.items[other].address : UINT64_MAX;
        uint64_t address = lower(at_symbol, lower(at_frame, at_other));
        if (address == UINT64_MAX)
            return claims;
        bool is_repeated = claims.count && claims.items[claims.count - 1].address == address;
        if (!is_repeated)
            VEC_PUSH(&claims, (struct claim){.address = address});
        struct claim *claim = &claims.items[claims.count - 1];
        if (at_symbol == address) {
            claim->symbol = claim->symbol ? claim->symbol : &image->symbols.items[symbol];
            symbol++;
        } else if (at_frame == address) {
            claim->frame = claim->frame ? claim->frame : &image->frames.items[frame];
            frame++;
        } else {
            claim->is_started |= others.items[other].is_started && address != 0;
            claim->plt_end = claim->plt_end ? claim->plt_end : others.items[other].plt_end;
            other++;
        }
    }
}

static bool is_typed_function(const struct symbol *symbol)
{
    return symbol && (symbol->kind == SYMBOL_FUNCTION || symbol->kind == SYMBOL_IFUNC);
}

/* Whether it ends the code before it. A local label may well be inside. */
static bool is_boundary(const struct claim *claim)
{
    const struct symbol *symbol = claim->symbol;
    return claim->frame || claim->plt_end || claim->is_started ||
           (symbol && (symbol->kind != SYMBOL_LABEL || symbol->unit == 0));
}

static struct part *last_part(const struct image *image)
{
    return image->parts.count ? &image->parts.items[image->parts.count - 1] : NULL;
}

static void describe_framed(const struct image *image, const struct claim *claim, struct part *part)
{
    part->span.end = claim->frame->span.end;
    if (is_typed_function(claim->symbol) && claim->symbol->size)
        part->span.end = claim->address + claim->symbol->size;
    if (is_typed_function(claim->symbol) || claim->is_started)
        return;
    if (!claim->symbol && code_is_plt(image, part->span))
        part->kind = PART_PLT;
    else if (claim->frame->start == FRAME_SIGNAL)
        part->kind = PART_OTHER;
    else if (claim->frame->start != FRAME_CALLED)
        part->doubt = DOUBT_COLD_UNLESS_CALLED;
    else if (!claim->symbol)
        part->doubt = DOUBT_MAY_BE_COLD;
}

/* Code that is reached only through a table is as long as it decodes, less the fill at its end. */
static uint64_t extend_blindly(const struct image *image, uint64_t end, uint64_t limit)
{
    for (;;) {
        uint64_t start = code_skip_fill(image, (struct span){end, limit});
        if (start == limit)
            return end;
        struct walk walk = code_walk(image, (struct span){start, limit});
        if (!walk.is_code || walk.is_empty || walk.falls_off)
            return end;
        end = walk.end;
    }
}

/* False if there is nothing here but a marker. `limit` is where the next thing starts. */
static bool describe_unframed(const struct image *image, const struct claim *claim, uint64_t limit,
                              struct part *part)
{
    const struct symbol *symbol = claim->symbol;
    uint32_t size = symbol ? symbol->size : 0;
    part->span.end = claim->address + size;
    if (symbol && symbol->is_go)
        return size != 0;
    if (symbol && symbol->kind == SYMBOL_DATA) {
        part->kind = PART_DATA;
        return size != 0;
    }
    /* Other symbols may lie inside, but a wild size must not make each of them walk the whole file. */
    if (size)
        limit = lower(lower(part->span.end, limit + PAGE_BYTES), image_area_at(image, claim->address)->end);
    struct walk walk = code_walk(image, (struct span){claim->address, limit});
    bool is_typed = is_typed_function(symbol) || claim->is_started;
    bool is_local_label = !is_typed && symbol && symbol->unit != 0;
    if (!size && (walk.is_empty || (!walk.is_code && !is_typed) || (is_local_label && walk.hops_out)))
        return false;
    /* Where functions have no names, a jump ahead may just as well lead to another one. */
    if (!symbol)
        part->span.end = walk.near_end;
    else if (!size && walk.is_code)
        part->span.end = walk.jumps_blind ? extend_blindly(image, walk.end, limit) : walk.end;
    else if (!size)
        part->span.end = limit;

    bool is_whole =
        walk.is_code && !walk.falls_off && code_leads_to(image, claim->address, lower(part->span.end, limit));
    if (!is_typed || !(is_whole || (walk.is_code && claim->is_started)))
        part->doubt = DOUBT_MAY_BE_DATA;
    return true;
}

/* Whether a claim inside the latest part starts a new one. Labels and further FDEs, such as that of the child
 * in clone, do not. Hand-written functions do nest, but never in the middle of an instruction. */
static bool splits(const struct image *image, const struct part *outer, const struct claim *claim)
{
    if (outer->kind == PART_PLT || outer->kind == PART_DATA)
        return outer->kind == PART_DATA && claim->frame;
    if (!is_typed_function(claim->symbol))
        return false;
    return claim->frame || claim->symbol->is_go || code_leads_to(image, outer->span.start, claim->address);
}

/* glibc ends the FDE of clone before the system call, where the stack becomes ambiguous. */
static void extend_over_syscall(const struct image *image, struct part *part, uint64_t limit)
{
    if (part->span.end >= limit || !code_is_syscall(image, part->span.end))
        return;
    struct walk walk = code_walk(image, (struct span){part->span.end, limit});
    if (walk.is_code)
        part->span.end = walk.end;
}

/* The loader does not read a full symbol table, so a program runs however wrong that is. */
static bool may_be_misplaced(const struct image *image, const struct part *part, const struct span *area)
{
    if (part->kind != PART_FUNCTION || part->doubt != DOUBT_NONE || part->frame || !part->symbol ||
        part->symbol->is_exported || part_is_go(part))
        return false;
    const struct part *last = last_part(image);
    return code_straddles(image, last && last->span.start >= area->start ? last->span.start : area->start,
                          part->span.start);
}

static void add_part(struct image *image, const struct claim *claim, uint64_t next_boundary)
{
    const struct span *area = image_area_at(image, claim->address);
    struct part *outer = last_part(image);
    if (outer && outer->span.end <= claim->address)
        outer = NULL;
    if (!area || (outer && !splits(image, outer, claim)))
        return;

    uint64_t limit = lower(next_boundary, area->end);
    struct part part = {.span.start = claim->address,
                        .symbol = claim->symbol,
                        .frame = claim->frame,
                        .parent = NO_INDEX,
                        .function = NO_INDEX};
    if (claim->plt_end) {
        part.kind = PART_PLT;
        part.span.end = claim->plt_end;
    } else if (claim->frame) {
        describe_framed(image, claim, &part);
        extend_over_syscall(image, &part, limit);
    } else if (!(claim->symbol || claim->is_started) || !describe_unframed(image, claim, limit, &part)) {
        return;
    }
    if (part.span.end <= part.span.start)
        return;
    if (!claim->is_started && may_be_misplaced(image, &part, area))
        part.doubt = DOUBT_MAY_BE_MISPLACED;
    if (outer) {
        part.span.end =
            outer->span.end > part.span.end && outer->kind != PART_DATA ? outer->span.end : part.span.end;
        outer->span.end = claim->address;
    }
    part.span.end = lower(part.span.end, area->end);
    VEC_PUSH(&image->parts, part);
}

/* Assembly may open an FDE and only then align the function. Even if the no-ops are the function's own, every
 * call passes the address after them. */
static void skip_alignment(const struct image *image, struct frame *frame)
{
    size_t names;
    uint64_t start = frame->span.start,
             aligned = (start + FUNCTION_ALIGNMENT - 1) & ~(FUNCTION_ALIGNMENT - 1);
    bool is_last = frame + 1 == image->frames.items + image->frames.count;
    if (aligned == start || aligned >= frame->span.end || (!is_last && frame[1].span.start <= aligned) ||
        frame->start != FRAME_CALLED || frame->lsda || symbols_at(image, start, &names))
        return;
    if (code_skip_fill(image, (struct span){start, aligned}) == aligned)
        frame->span.start = aligned;
}

void parts_build(struct image *image)
{
    VEC_EACH (frame, &image->frames)
        skip_alignment(image, frame);

    AUTO_VEC claim_vec claims = gather_claims(image);
    size_t next = 0;
    for (size_t i = 0; i < claims.count; i++) {
        while (next < claims.count && (next <= i || !is_boundary(&claims.items[next])))
            next++;
        add_part(image, &claims.items[i], next < claims.count ? claims.items[next].address : UINT64_MAX);
    }
}

struct part *part_at(const struct image *image, uint64_t address)
{
    size_t index = VEC_PARTITION_POINT(&image->parts, part, part->span.end <= address);
    struct part *part = index < image->parts.count ? &image->parts.items[index] : NULL;
    return part && part->span.start <= address ? part : NULL;
}

struct part *part_starting_at(const struct image *image, uint64_t address)
{
    struct part *part = part_at(image, address);
    return part && part->span.start == address ? part : NULL;
}
