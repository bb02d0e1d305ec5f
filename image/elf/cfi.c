/* libdw runs an FDE's program anew for every question, so each answer is kept, in a form that is quick to
 * apply. */
#include "image/cfi.h"

#include "base/alloc.h"
#include "base/map.h"
#include "image/x86_64/abi.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#define BARE_START_BYTES 80

struct cfi {
    struct image *image;
    Dwarf_CFI *eh_frame;
    Dwarf *dwarf; /* for .debug_frame, which Go and code without exceptions have instead */
    bool has_tried_eh_frame, has_tried_dwarf;
    struct map rows; /* by address; NULL where there is none */
};

struct cfi *cfi_open(struct image *image)
{
    struct cfi *cfi = NEW(struct cfi);
    cfi->image = image;
    return cfi;
}

static void rule_free(struct cfi_rule *rule)
{
    if (rule->op_count)
        free(rule->ops);
}

void cfi_close(struct cfi *cfi)
{
    if (!cfi)
        return;
    MAP_EACH (entry, &cfi->rows) {
        struct cfi_row *row = entry->value.pointer;
        for (size_t i = 0; row && i <= row->count; i++)
            rule_free(i < row->count ? &row->rules[i] : &row->cfa);
        free(row);
    }
    map_free(&cfi->rows);
    dwarf_cfi_end(cfi->eh_frame);
    free(cfi);
}

/* The caller frees it. */
static Dwarf_Frame *find_frame(struct cfi *cfi, elf_addr address)
{
    Dwarf_Frame *frame = NULL;
    if (!cfi->has_tried_eh_frame)
        cfi->eh_frame = dwarf_getcfi_elf(image_elf(cfi->image));
    cfi->has_tried_eh_frame = true;
    if (cfi->eh_frame && dwarf_cfi_addrframe(cfi->eh_frame, address.value, &frame) == 0)
        return frame;
    if (!cfi->has_tried_dwarf && image_has_dwarf(cfi->image, "debug_frame"))
        cfi->dwarf = image_dwarf(cfi->image);
    cfi->has_tried_dwarf = true;
    Dwarf_CFI *debug_frame = cfi->dwarf ? dwarf_getcfi(cfi->dwarf) : NULL;
    return debug_frame && dwarf_cfi_addrframe(debug_frame, address.value, &frame) == 0 ? frame : NULL;
}

static struct cfi_rule expression_rule(const Dwarf_Op *ops, size_t count, bool is_value)
{
    return (struct cfi_rule){.kind = is_value ? CFI_EXPRESSION : CFI_SAVED_AT_EXPRESSION,
                             .op_count = (uint16_t)count,
                             .ops = alloc_copy(ops, count * sizeof *ops)};
}

static struct cfi_rule cfa_rule(const Dwarf_Op *ops, size_t count)
{
    if (count == 1 && ops[0].atom == DW_OP_bregx && ops[0].number < DWARF_REGISTERS)
        return (struct cfi_rule){
            .kind = CFI_REGISTER, .base = (uint8_t)ops[0].number, .offset = (int64_t)ops[0].number2};
    return expression_rule(ops, count, true);
}

static struct cfi_rule register_rule(const Dwarf_Op *ops, size_t count)
{
    if (count == 1 && ops[0].atom == DW_OP_regx && ops[0].number < DWARF_REGISTERS)
        return (struct cfi_rule){.kind = CFI_REGISTER, .base = (uint8_t)ops[0].number};
    if (ops[0].atom == DW_OP_call_frame_cfa &&
        (count == 1 || (count == 2 && ops[1].atom == DW_OP_plus_uconst)))
        return (struct cfi_rule){.kind = CFI_SAVED, .offset = count == 2 ? (int64_t)ops[1].number : 0};
    return expression_rule(ops, count, ops[count - 1].atom == DW_OP_stack_value);
}

static bool is_just_cfa(const Dwarf_Op *ops, size_t count)
{
    return count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_stack_value;
}

/* "Undefined" is believed of the return address only: libdw says it of rbx wherever the FDE is silent. */
static void add_register(struct cfi_row *row, Dwarf_Frame *frame, int number, uint8_t target)
{
    Dwarf_Op room[3], *ops = NULL;
    size_t count = 0;
    if (dwarf_frame_register(frame, number, room, &ops, &count) != 0 || count > UINT16_MAX)
        return;
    if (!count) {
        row->is_outermost |= ops && target == DWARF_RETURN_ADDRESS;
    } else if (target != DWARF_STACK_POINTER || !is_just_cfa(ops, count)) {
        row->rules[row->count] = register_rule(ops, count);
        row->rules[row->count++].target = target;
    }
}

/* The dynamic loader's first instructions have no FDE, nor have those of some other C libraries. */
static bool is_bare_start(struct cfi *cfi, elf_addr address)
{
    const Elf64_Ehdr *header = elf64_getehdr(image_elf(cfi->image));
    if (!header || !header->e_entry || address.value - header->e_entry >= BARE_START_BYTES)
        return false;
    AUTO_FREE Dwarf_Frame *frame = find_frame(cfi, ELF_ADDR(header->e_entry));
    return !frame;
}

static struct cfi_row *read_row(struct cfi *cfi, elf_addr address)
{
    AUTO_FREE Dwarf_Frame *frame = find_frame(cfi, address);
    if (!frame && is_bare_start(cfi, address))
        return alloc_copy(&(struct cfi_row){.is_outermost = true}, sizeof(struct cfi_row));
    Dwarf_Op *ops = NULL;
    size_t count = 0;
    if (!frame || dwarf_frame_cfa(frame, &ops, &count) != 0 || !count || count > UINT16_MAX)
        return NULL;
    struct cfi_row *row = alloc_zeroed(1, sizeof *row + DWARF_REGISTERS * sizeof *row->rules);
    row->cfa = cfa_rule(ops, count);
    int return_address = dwarf_frame_info(frame, NULL, NULL, &row->is_signal);
    for (uint8_t target = 0; target < DWARF_REGISTERS; target++)
        add_register(row, frame, target == DWARF_RETURN_ADDRESS ? return_address : target, target);
    return alloc_resize(row, 1, sizeof *row + row->count * sizeof *row->rules);
}

const struct cfi_row *cfi_row_at(struct cfi *cfi, elf_addr address)
{
    const union map_value *known = map_find(&cfi->rows, address.value);
    if (known)
        return known->pointer;
    struct cfi_row *row = read_row(cfi, address);
    return map_put(&cfi->rows, address.value)->pointer = row;
}
