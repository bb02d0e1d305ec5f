#include "image/transfers.h"

#include "image/cfi.h"
#include "image/flow/scan.h"
#include "image/x86_64/abi.h"
#include "image/x86_64/code.h"
#include "image/x86_64/operands.h"

#define PLT_INSTRUCTIONS 3
#define PREFIX_NOTRACK 0x3e

struct transfers {
    struct image *image;
    struct cfi *cfi;
    bool has_cold;
    VEC(const struct part *) cold; /* by function */
    struct map found;              /* by entry: a transfer_vec */
};

struct transfers *transfers_open(struct image *image)
{
    struct transfers *transfers = NEW(struct transfers);
    *transfers = (struct transfers){.image = image, .cfi = cfi_open(image)};
    return transfers;
}

void transfers_close(struct transfers *transfers)
{
    if (!transfers)
        return;
    MAP_EACH (entry, &transfers->found) {
        VEC_FREE((transfer_vec *)entry->value.pointer);
        free(entry->value.pointer);
    }
    map_free(&transfers->found);
    VEC_FREE(&transfers->cold);
    cfi_close(transfers->cfi);
    free(transfers);
}

static int compare_owners(const void *left, const void *right)
{
    const struct part *a = *(const struct part *const *)left, *b = *(const struct part *const *)right;
    return a->function != b->function ? COMPARE(a->function, b->function) : COMPARE(a, b);
}

void transfers_spans(struct transfers *transfers, const struct image_function *function, span_vec *spans)
{
    const struct image *image = transfers->image;
    if (!transfers->has_cold) {
        VEC_EACH (part, &image->parts)
            if (part->kind == PART_COLD && part->function != NO_INDEX)
                VEC_PUSH(&transfers->cold, part);
        VEC_SORT(&transfers->cold, compare_owners);
        transfers->has_cold = true;
    }
    VEC_PUSH(spans, (struct span){function->address.value, function->address.value + function->size});
    uint32_t index = (uint32_t)(function - image->functions.items);
    for (size_t i = VEC_PARTITION_POINT(&transfers->cold, part, (*part)->function < index);
         i < transfers->cold.count && transfers->cold.items[i]->function == index; i++)
        VEC_PUSH(spans, transfers->cold.items[i]->span);
}

const char *symbol_of_slot(struct image *image, uint64_t slot)
{
    const struct relocation *relocation = relocation_at(image, slot);
    if (!relocation || !relocation->is_resolver)
        return relocation ? relocation_symbol(image, relocation) : NULL;
    size_t count = 0;
    const struct symbol *symbols = symbols_at(image, relocation->value, &count);
    for (size_t i = 0; i < count; i++)
        if (symbols[i].kind == SYMBOL_IFUNC)
            return symbols[i].name;
    return NULL;
}

const char *symbol_of_plt(struct image *image, uint64_t address)
{
    struct x86_shape shape;
    size_t available = 0;
    for (int i = 0; i < PLT_INSTRUCTIONS; i++, address += shape.length) {
        const uint8_t *code = image_bytes(image, ELF_ADDR(address), &available);
        if (!code || !x86_measure(code, available, &shape))
            return NULL;
        if (shape.kind == X86_JUMP_INDIRECT)
            return shape.rip_disp_at ? symbol_of_slot(image, x86_target(code, &shape, address)) : NULL;
    }
    return NULL;
}

/* The linker may leave a function of this very file in the GOT, as it does for most of Rust's calls. */
const struct image_function *function_of_slot(struct image *image, uint64_t slot)
{
    const struct relocation *relocation = relocation_at(image, slot);
    const Elf64_Shdr *got = binary_section(&image->binary, ".got");
    if (!got || slot - got->sh_addr >= got->sh_size || (relocation && relocation->is_resolver))
        return NULL;
    uint64_t target = image_pointer_at(image, slot);
    const struct image_function *function = image_function_at(image, ELF_ADDR(target));
    return function && function->address.value == target ? function : NULL;
}

static void aim_by_slot(struct image *image, uint64_t slot, struct transfer *transfer)
{
    transfer->symbol = symbol_of_slot(image, slot);
    transfer->function = transfer->symbol ? NULL : function_of_slot(image, slot);
}

struct transfer transfers_guess(struct transfers *transfers, const struct transfer *transfer)
{
    struct transfer guess = *transfer;
    if (transfer->slot.value)
        aim_by_slot(transfers->image, transfer->slot.value, &guess);
    const struct image_function *held = image_function_at(transfers->image, transfer->held);
    if (held && held->address.value == transfer->held.value)
        guess.function = held;
    return guess;
}

/* False for a place that is no way into another function. */
static bool aim(struct image *image, const struct image_function *from, uint64_t target,
                struct transfer *transfer)
{
    const struct part *part = part_at(image, target);
    if (part && part->kind == PART_PLT) {
        transfer->symbol = symbol_of_plt(image, target);
        return true;
    }
    const struct image_function *function = image_function_at(image, ELF_ADDR(target));
    if (function && function->address.value == target)
        transfer->function = function;
    return transfer->kind == TRANSFER_CALL || (transfer->function && function != from);
}

/* A tail call has taken its frame down. A switch has not, or adds its table's offset to a base. */
static bool may_be_tail_call(struct transfers *transfers, const uint8_t *code, elf_addr at, bool follows_add)
{
    const struct cfi_row *row = cfi_row_at(transfers->cfi, at);
    return !follows_add && *code != PREFIX_NOTRACK &&
           (!row || (row->cfa.kind == CFI_REGISTER && row->cfa.base == DWARF_STACK_POINTER &&
                     row->cfa.offset == RETURN_ADDRESS_BYTES));
}

/* What a register was last given: a word's contents, or an address. Either may be 0. */
struct load {
    uint64_t slot, address;
};

struct reader {
    struct transfers *transfers;
    const struct image_function *function;
    transfer_vec *found;
    bool follows_add;
    struct load loaded[X86_REGISTERS + 1];
};

static void note_load(struct reader *reader, const uint8_t *code, const struct x86_shape *shape, elf_addr at)
{
    uint8_t opcode = code[shape->opcode_at];
    if (opcode != X86_MOV_TO_REG && opcode != X86_MOV_TO_RM && opcode != X86_LEA)
        return;
    struct x86_operands operands = x86_operands(code, shape);
    uint64_t target = shape->rip_disp_at ? x86_target(code, shape, at.value) : 0;
    if (opcode != X86_MOV_TO_RM)
        reader->loaded[operands.reg] =
            opcode == X86_LEA ? (struct load){.address = target} : (struct load){.slot = target};
    else if (!operands.is_memory)
        reader->loaded[operands.base] = reader->loaded[operands.reg];
}

static void read_instruction(struct reader *reader, const uint8_t *code, const struct x86_shape *shape,
                             elf_addr at)
{
    struct image *image = reader->transfers->image;
    struct transfer transfer = {
        .kind = x86_is_call(shape) ? TRANSFER_CALL : TRANSFER_JUMP, .length = shape->length, .at = at};
    bool counts = shape->kind == X86_RETURN;
    if (counts) {
        transfer.kind = TRANSFER_RETURN;
    } else if (shape->offset_size) {
        counts = aim(image, reader->function, x86_target(code, shape, at.value), &transfer);
    } else if (shape->kind == X86_CALL_INDIRECT || shape->kind == X86_JUMP_INDIRECT) {
        struct x86_operands operands = x86_operands(code, shape);
        if (shape->rip_disp_at) {
            aim_by_slot(image, x86_target(code, shape, at.value), &transfer);
        } else if (!operands.is_memory) {
            transfer.slot = ELF_ADDR(reader->loaded[operands.base].slot);
            transfer.held = ELF_ADDR(reader->loaded[operands.base].address);
        }
        counts = transfer.kind == TRANSFER_CALL || !transfer_is_blind(&transfer) ||
                 may_be_tail_call(reader->transfers, code, at, reader->follows_add);
    }
    if (counts)
        VEC_PUSH(reader->found, transfer);
    note_load(reader, code, shape, at);
    reader->follows_add = code[shape->opcode_at] == X86_ADD_TO_RM && shape->length == 3;
}

static void read_span(struct reader *reader, struct span span)
{
    struct image *image = reader->transfers->image;
    const uint8_t *code = image_code(image, span);
    struct x86_shape shape;
    struct transfer last = {.kind = TRANSFER_JUMP};
    bool runs_on = false;
    for (uint64_t at = span.start; code && at < span.end; at += shape.length, code += shape.length) {
        if (!x86_measure(code, span.end - at, &shape))
            return;
        read_instruction(reader, code, &shape, ELF_ADDR(at));
        if (!x86_is_fill(code, &shape)) {
            runs_on = !x86_ends_flow(code, &shape) && !x86_is_call(&shape);
            last.at = ELF_ADDR(at);
        }
    }
    const struct span *area = image_area_at(image, span.end);
    if (runs_on && area &&
        aim(image, reader->function, code_skip_fill(image, (struct span){span.end, area->end}), &last))
        VEC_PUSH(reader->found, last);
}

static int compare_places(const void *left, const void *right)
{
    const struct transfer *a = left, *b = right;
    return a->at.value != b->at.value ? COMPARE(a->at.value, b->at.value) : COMPARE(b->length, a->length);
}

const transfer_vec *transfers_of(struct transfers *transfers, const struct image_function *function)
{
    union map_value *slot = map_put(&transfers->found, function->address.value);
    if (slot->pointer)
        return slot->pointer;
    struct reader reader = {
        .transfers = transfers, .function = function, .found = slot->pointer = NEW(transfer_vec)};
    AUTO_VEC span_vec spans = {0};
    transfers_spans(transfers, function, &spans);
    VEC_EACH (span, &spans)
        read_span(&reader, *span);
    VEC_SORT(reader.found, compare_places);
    return reader.found;
}

bool transfers_is_in_cycle(struct transfers *transfers, const struct image_function *function,
                           const struct transfer *jump)
{
    CLEANUP(map_free) struct map seen = {0};
    AUTO_VEC VEC(const struct transfer *) ahead = {0};
    VEC_PUSH(&ahead, jump);
    while (ahead.count) {
        const struct transfer *step = ahead.items[--ahead.count];
        if (step != jump && step->kind == TRANSFER_JUMP && transfer_is_blind(step))
            return true;
        if (step->kind != TRANSFER_JUMP || !step->function ||
            map_put(&seen, step->function->address.value)->number++)
            continue;
        if (step->function == function)
            return true;
        const transfer_vec *next = transfers_of(transfers, step->function);
        VEC_EACH (transfer, next)
            VEC_PUSH(&ahead, transfer);
    }
    return false;
}

void transfers_find_jumpers(struct transfers *transfers, const struct image_function *function,
                            image_function_vec *jumpers)
{
    struct image *image = transfers->image;
    const struct scan *scan = image_scan(image);
    uint64_t to = function->address.value - image->code.start;
    for (size_t i = VEC_PARTITION_POINT(&scan->edges, edge, edge->to < to);
         i < scan->edges.count && scan->edges.items[i].to == to; i++) {
        const struct image_function *from =
            image_function_at(image, ELF_ADDR(image->code.start + scan->edges.items[i].from));
        if (from && from != function)
            VEC_PUSH(jumpers, from);
    }
}

bool transfers_may_point_to(struct transfers *transfers, const struct image_function *function)
{
    uint64_t address = function->address.value;
    size_t count = 0;
    const struct symbol *symbols = symbols_at(transfers->image, address, &count);
    for (size_t i = 0; i < count; i++)
        if (symbols[i].is_exported)
            return true;
    const struct scan *scan = image_scan(transfers->image);
    return function->is_go || bitset_has(&scan->taken, address) || bitset_has(&scan->pointed, address);
}

bool transfer_leads_to(const struct transfer *transfer, struct image *image,
                       const struct image_function *function)
{
    if (!transfer->symbol)
        return transfer->function == function;
    const char *name = NULL;
    for (size_t i = 0; (name = image_function_alias(image, function, i)); i++)
        if (strcmp(name, transfer->symbol) == 0)
            return true;
    return false;
}
