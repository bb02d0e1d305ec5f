/* The table of one indirect jump. flow/tables.c only needs every place that any table may lead to; a graph
 * needs the right table and its end. So this follows the jump's register back to an address, and takes
 * entries up to the switch's own bounds check, for as long as they are instructions of the function. */
#include "image/x86_64/listing.h"
#include "image/x86_64/operands.h"

#define LOOK_BACK 12        /* instructions from the jump to its bounds check */
#define LOOK_FOR_BASE 20000 /* and to the table's address, which may be kept in a register throughout */
#define MAX_ENTRIES 65536
#define MAX_IMPOSSIBLE 16 /* at the start of a table */

struct jump_table {
    uint64_t address;
    bool has_offsets; /* of 32 bits, from the table. If not, it has addresses */
};

static uint8_t opcode_of(const struct listed *listed)
{
    return listed->code[listed->shape.opcode_at];
}

static const struct listed *before(const listed_vec *listing, const struct listed *listed)
{
    return listed > listing->items && !x86_ends_flow(listed[-1].code, &listed[-1].shape) ? listed - 1 : NULL;
}

static uint64_t entry_of(struct image *image, struct jump_table table, uint64_t index)
{
    if (!table.has_offsets)
        return image_pointer_at(image, table.address + index * sizeof(uint64_t));
    struct cursor bytes = binary_at(&image->binary, table.address + index * sizeof(int32_t));
    return table.address + (uint64_t)(int64_t)(int32_t)cursor_u32(&bytes);
}

/* An array of functions may hold this one, too. */
static bool is_case(struct image *image, const listed_vec *listing, struct jump_table table, uint64_t target)
{
    const struct image_function *function = image_function_at(image, ELF_ADDR(target));
    return listing_at(listing, target) &&
           (table.has_offsets || !function || function->address.value != target);
}

/* A case that cannot happen has no code: it points just past a part, or at whatever follows an empty one. */
static bool is_impossible_case(const struct image *image, uint64_t target)
{
    const struct part *previous = part_at(image, target - 1);
    return part_starting_at(image, target) || (previous && previous->span.end == target);
}

static bool is_table(struct image *image, const listed_vec *listing, struct jump_table table)
{
    uint64_t index = 0;
    while (index < MAX_IMPOSSIBLE && !is_case(image, listing, table, entry_of(image, table, index)) &&
           is_impossible_case(image, entry_of(image, table, index)))
        index++;
    return is_case(image, listing, table, entry_of(image, table, index));
}

/* The nearest `lea` into one of the registers, going backwards and then round from the end. */
static uint64_t find_base(struct image *image, const listed_vec *listing, const struct listed *jump,
                          unsigned registers, bool has_offsets)
{
    const struct listed *listed = jump;
    for (size_t i = 1; i < listing->count && i < LOOK_FOR_BASE; i++) {
        listed = (listed == listing->items ? listed + listing->count : listed) - 1;
        if (opcode_of(listed) == X86_LEA && listed->shape.rip_disp_at &&
            (registers >> x86_operands(listed->code, &listed->shape).reg & 1) &&
            is_table(image, listing, (struct jump_table){listed_target(listed), has_offsets}))
            return listed_target(listed);
    }
    return 0;
}

static struct jump_table find_table(struct image *image, const listed_vec *listing, const struct listed *jump)
{
    struct jump_table table = {x86_indexed_table(jump->code, &jump->shape), false};
    unsigned registers = 1U << x86_operands(jump->code, &jump->shape).base;
    const struct listed *listed = jump;
    for (int i = 0; !table.address && i < LOOK_BACK && (listed = before(listing, listed)); i++) {
        struct x86_operands operands = x86_operands(listed->code, &listed->shape);
        uint8_t opcode = opcode_of(listed);
        bool is_add = (opcode == X86_ADD_TO_RM || opcode == X86_ADD_TO_REG) && !operands.is_memory;
        bool writes_rm = opcode == X86_ADD_TO_RM || (opcode == X86_MOV_TO_RM && !operands.is_memory);
        if (!(is_add || writes_rm || opcode == X86_MOV_TO_REG) ||
            !(registers >> (writes_rm ? operands.base : operands.reg) & 1))
            continue;
        registers |= 1U << operands.base | 1U << operands.reg;
        table.has_offsets |= is_add;
        table.address = table.has_offsets ? 0 : x86_indexed_table(listed->code, &listed->shape);
    }
    if (table.address && is_table(image, listing, table))
        return table;
    table.address = find_base(image, listing, jump, registers, table.has_offsets);
    return table;
}

/* N + 1 for `cmp $N, ...`; clang without optimisation has `sub`. Otherwise 0. */
static uint64_t limit_of(const struct listed *listed)
{
    uint8_t opcode = opcode_of(listed), last = listed->code[listed->shape.length - 1];
    unsigned operation = x86_operands(listed->code, &listed->shape).reg & 7U;
    bool compares = operation == 7 || operation == 5, is_short = *listed->code == 0x66;
    if (opcode == 0x3c || (opcode == 0x80 && compares) || (opcode == 0x83 && compares && last <= INT8_MAX))
        return last + UINT64_C(1);
    if (opcode != 0x3d && opcode != 0x2d && !(opcode == 0x81 && compares))
        return 0;
    uint32_t number = x86_last_four(listed->code, &listed->shape);
    return (is_short ? number >> 16 : number) + UINT64_C(1);
}

/* How many entries the `ja` before the jump lets through, or 0. */
static uint64_t find_bound(const listed_vec *listing, const struct listed *jump)
{
    const struct listed *listed = jump;
    bool is_checked = false;
    for (int i = 0; i < LOOK_BACK && (listed = before(listing, listed)); i++) {
        if (listed->shape.kind == X86_BRANCH) {
            const uint8_t *opcode = listed->code + listed->shape.opcode_at;
            if (is_checked || (*opcode != 0x77 && opcode[*opcode == 0x0f] != 0x87))
                return 0;
            is_checked = true;
        } else if (is_checked && opcode_of(listed) != X86_MOV_TO_RM && opcode_of(listed) != X86_MOV_TO_REG) {
            return limit_of(listed);
        }
    }
    return 0;
}

static void note_tables(const struct image *image, struct span span, struct bitset *tables)
{
    const uint8_t *code = image_code(image, span);
    struct x86_shape shape;
    for (uint64_t at = span.start; code && at < span.end && x86_measure(code, span.end - at, &shape);
         at += shape.length, code += shape.length)
        bitset_add(tables,
                   shape.rip_disp_at ? x86_target(code, &shape, at) : x86_indexed_table(code, &shape));
}

/* Without a check, a table ends at the latest at the next address that any code uses. */
static uint64_t room_of(struct block_reader *reader, struct jump_table table)
{
    const struct image *image = reader->image;
    if (!reader->used.words) {
        uint64_t start = image->binary.loads.items[0].p_vaddr;
        uint64_t size = segment_span(&image->binary.loads.items[image->binary.loads.count - 1]).end - start;
        reader->used = bitset_new(start, start + (size < INT32_MAX ? size : INT32_MAX));
        VEC_EACH (part, &image->parts)
            if (part->function != NO_INDEX)
                note_tables(image, part->span, &reader->used);
    }
    uint64_t width = table.has_offsets ? sizeof(int32_t) : sizeof(uint64_t);
    return (bitset_next(&reader->used, table.address + 1, table.address + MAX_ENTRIES * width) -
            table.address) /
           width;
}

void switch_targets(struct block_reader *reader, const listed_vec *listing, const struct listed *jump,
                    target_vec *targets)
{
    struct image *image = reader->image;
    struct jump_table table =
        jump->shape.rip_disp_at ? (struct jump_table){0} : find_table(image, listing, jump);
    if (!table.address)
        return;
    uint64_t bound = find_bound(listing, jump);
    if (!bound || bound > MAX_ENTRIES)
        bound = room_of(reader, table);
    for (uint64_t i = 0; i < bound; i++) {
        uint64_t target = entry_of(image, table, i);
        if (is_case(image, listing, table, target))
            VEC_PUSH(targets, target);
        else if (!is_impossible_case(image, target))
            return;
    }
}
