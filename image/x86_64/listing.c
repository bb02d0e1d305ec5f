#include "image/x86_64/listing.h"

#define OP_POP 0x58

static bool decode(const struct image *image, struct span span, listed_vec *listing)
{
    struct listed listed = {.at = span.start, .code = image_code(image, span)};
    for (; listed.code && listed.at < span.end; listed.at += listed.shape.length) {
        if (!x86_measure(listed.code, span.end - listed.at, &listed.shape))
            break;
        listed.stops = listed.ends_block = x86_ends_flow(listed.code, &listed.shape);
        VEC_PUSH(listing, listed);
        listed.code += listed.shape.length;
    }
    return listed.at >= span.end;
}

static void add_landing_pad(void *context, uint64_t address)
{
    struct listed *listed = listing_at(context, address);
    if (listed)
        listed->begins_block = listed->is_landing_pad = true;
}

bool listing_read(struct block_reader *reader, const struct image_function *function, listed_vec *listing)
{
    AUTO_VEC span_vec spans = {0};
    transfers_spans(reader->transfers, function, &spans);
    VEC_SORT(&spans, span_compare);
    bool is_whole = true;
    VEC_EACH (span, &spans)
        is_whole &= decode(reader->image, *span, listing);
    VEC_EACH (span, &spans) {
        const struct part *part = part_starting_at(reader->image, span->start);
        if (part && part->frame)
            frame_each_landing_pad(reader->image, part->frame, add_landing_pad, listing);
    }
    return is_whole;
}

bool listing_is_tail_call(const listed_vec *listing, const struct listed *jump)
{
    bool follows_pop = jump > listing->items && (jump[-1].code[jump[-1].shape.opcode_at] & ~7) == OP_POP;
    return jump->shape.rip_disp_at || follows_pop;
}
