#include "image/x86_64/code.h"

#include "base/bitset.h"

/* Bounds the work for a symbol whose size nobody states. */
#define MAX_WALK (UINT64_C(1) << 20)

struct walker {
    const struct image *image;
    const uint8_t *code;
    struct span span;
    struct bitset starts, insides;
    VEC(uint64_t) pending;
    struct walk result;
};

static bool operands_make_sense(const struct image *image, const uint8_t *code, const struct x86_shape *shape,
                                uint64_t address)
{
    if (!shape->offset_size)
        return true;
    /* A call of an undefined weak function goes to address 0. */
    uint64_t target = x86_target(code, shape, address);
    return target == 0 || image_area_at(image, target) || image_area_at(image, target - 1);
}

/* Follows one run of instructions. Whatever comes after a call may be the padding or data that follows a
 * function which does not return. */
static void walk_from(struct walker *walker, uint64_t address)
{
    struct walk *result = &walker->result;
    bool after_call = false;
    while (address < walker->span.end && !bitset_has(&walker->starts, address)) {
        const uint8_t *code = walker->code + (address - walker->span.start);
        struct x86_shape shape;
        if (!x86_measure(code, walker->span.end - address, &shape) || x86_is_unlikely(code, &shape) ||
            !operands_make_sense(walker->image, code, &shape, address)) {
            result->is_code &= after_call;
            return;
        }
        bitset_add(&walker->starts, address);
        if (*code != 0xf0) /* old code jumps over a lock prefix */
            bitset_add_range(&walker->insides, address + 1, address + shape.length);
        if (shape.offset_size && span_has(walker->span, x86_target(code, &shape, address)))
            VEC_PUSH(&walker->pending, x86_target(code, &shape, address));
        else if (shape.offset_size == 1)
            result->hops_out = true;
        address += shape.length;
        if (!x86_is_fill(code, &shape)) {
            after_call = x86_is_call(&shape) || shape.kind == X86_SYSCALL;
            result->is_empty = false;
            result->end = address > result->end ? address : result->end;
        }
        result->jumps_blind |= shape.kind == X86_JUMP_INDIRECT && !shape.rip_disp_at;
        if (x86_ends_flow(code, &shape))
            return;
    }
    result->falls_off |= address == walker->span.end && !after_call;
}

static uint64_t find_near_end(const struct walker *walker)
{
    uint64_t end = walker->span.start, last = walker->result.end;
    struct x86_shape shape;
    for (uint64_t address = end; address < last; address += shape.length) {
        const uint8_t *code = walker->code + (address - walker->span.start);
        if (!x86_measure(code, last - address, &shape))
            break;
        if (x86_is_fill(code, &shape))
            continue;
        if (!bitset_has(&walker->starts, address))
            break;
        end = address + shape.length;
    }
    return end;
}

struct walk code_walk(const struct image *image, struct span span)
{
    if (span.end - span.start > MAX_WALK)
        span.end = span.start + MAX_WALK;
    struct walker walker = {
        .image = image,
        .code = image_code(image, span),
        .span = span,
        .starts = bitset_new(span.start, span.end),
        .insides = bitset_new(span.start, span.end),
        .result = {.end = span.start, .is_code = true, .is_empty = true},
    };
    walk_from(&walker, span.start);
    while (walker.pending.count && walker.result.is_code)
        walk_from(&walker, walker.pending.items[--walker.pending.count]);
    for (uint64_t word = 0; word <= (walker.result.end - span.start) / 64; word++)
        if (walker.starts.words[word] & walker.insides.words[word])
            walker.result.is_code = false;
    walker.result.near_end = find_near_end(&walker);
    bitset_free(&walker.starts);
    bitset_free(&walker.insides);
    VEC_FREE(&walker.pending);
    return walker.result;
}

bool code_leads_to(const struct image *image, uint64_t start, uint64_t address)
{
    struct cursor code = binary_range(&image->binary, start, address - start);
    struct x86_shape shape;
    while (x86_measure(code.at, cursor_left(&code), &shape) && !x86_is_unlikely(code.at, &shape))
        cursor_skip(&code, shape.length);
    return !code.failed && cursor_left(&code) == 0;
}

bool code_straddles(const struct image *image, uint64_t start, uint64_t address)
{
    struct cursor code = binary_at(&image->binary, start);
    struct x86_shape shape;
    while (cursor_offset(&code) < address - start && x86_measure(code.at, cursor_left(&code), &shape))
        cursor_skip(&code, shape.length);
    return cursor_offset(&code) > address - start;
}

uint64_t code_skip_fill(const struct image *image, struct span span)
{
    struct cursor code = binary_range(&image->binary, span.start, span.end - span.start);
    struct x86_shape shape;
    while (x86_measure(code.at, cursor_left(&code), &shape) && x86_is_fill(code.at, &shape))
        cursor_skip(&code, shape.length);
    return span.start + cursor_offset(&code);
}

/* Steps over `bytes` if they come next. */
static bool accept(struct cursor *code, const char *bytes, size_t size)
{
    return cursor_left(code) >= size && memcmp(code->at, bytes, size) == 0 && cursor_take(code, size);
}

#define ACCEPT(code, bytes) accept(code, bytes, sizeof(bytes) - 1)

/* A function that only jumps through the GOT looks the same, but it has no room for a slot's fill. */
bool code_is_plt(const struct image *image, struct span span)
{
    struct cursor code = binary_range(&image->binary, span.start, span.end - span.start);
    if (cursor_left(&code) % 8 != 0)
        return false;
    if (ACCEPT(&code, "\xff\x35")) /* push GOT+8, which starts a lazy PLT */
        cursor_skip(&code, 4);
    ACCEPT(&code, "\xf3\x0f\x1e\xfa"); /* endbr64 */
    ACCEPT(&code, "\xf2");             /* bnd */
    if (!ACCEPT(&code, "\xff\x25"))
        return false;
    cursor_skip(&code, 4);
    return ACCEPT(&code, "\x66\x90") || ACCEPT(&code, "\x0f\x1f") || ACCEPT(&code, "\x66\x0f\x1f") ||
           ACCEPT(&code, "\x68");
}

bool code_is_syscall(const struct image *image, uint64_t address)
{
    struct cursor code = binary_at(&image->binary, address);
    return ACCEPT(&code, "\x0f\x05");
}

bool code_is_sigreturn(const struct image *image, uint64_t address)
{
    struct cursor code = binary_at(&image->binary, address);
    return (ACCEPT(&code, "\x48\xc7\xc0") || ACCEPT(&code, "\xb8")) && ACCEPT(&code, "\x0f\0\0\0\x0f\x05");
}

void code_each_address(struct image *image, struct span span, void (*visit)(void *context, uint64_t address),
                       void *context)
{
    struct cursor code = binary_range(&image->binary, span.start, span.end - span.start);
    struct x86_shape shape;
    for (; x86_measure(code.at, cursor_left(&code), &shape); cursor_skip(&code, shape.length)) {
        if (shape.rip_disp_at && shape.kind == X86_PLAIN) {
            uint64_t target = x86_target(code.at, &shape, span.start + cursor_offset(&code));
            visit(context, x86_is_lea(code.at, &shape) ? target : image_pointer_at(image, target));
        }
        if (image->binary.header.e_type == ET_EXEC)
            visit(context, x86_constant(code.at, &shape));
    }
}
