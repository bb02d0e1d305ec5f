/* .eh_frame, read for what it says about code: where each FDE starts and ends, what the stack looks like at
 * its first instruction, and where exceptions land. libdw would give each of these only through a full
 * unwinding state per address, which is too slow for every function of a large program. */
#include "base/sort.h"
#include "image/internal.h"
#include "image/x86_64/abi.h"

#include <dwarf.h>

/* A cursor that knows its ELF address, for pointers that are relative to themselves. */
struct reader {
    struct cursor bytes;
    uint64_t address; /* of bytes.start */
};

/* As much of the unwinding rules as tells a fresh call from anything else. */
struct rules {
    uint64_t cfa_register;
    int64_t cfa_offset;
    bool return_is_usual, return_is_undefined;
    bool is_unusual; /* a register is saved, or something is computed */
};

struct cie {
    uint8_t pointer_encoding, lsda_encoding;
    bool has_augmentation, is_signal;
    int64_t data_alignment;
    uint64_t return_column;
    struct rules rules;
};

static struct reader reader_split(struct reader *reader, uint64_t size)
{
    uint64_t address = reader->address + cursor_offset(&reader->bytes);
    return (struct reader){cursor_split(&reader->bytes, size), address};
}

static uint64_t read_number(struct cursor *bytes, uint8_t encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(bytes);
    case DW_EH_PE_uleb128:
        return cursor_uleb(bytes);
    case DW_EH_PE_sleb128:
        return (uint64_t)cursor_sleb(bytes);
    case DW_EH_PE_udata2:
        return cursor_u16(bytes);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)cursor_u16(bytes);
    case DW_EH_PE_udata4:
        return cursor_u32(bytes);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(bytes);
    default:
        cursor_fail(bytes);
        return 0;
    }
}

static uint64_t read_pointer(struct reader *reader, uint8_t encoding)
{
    if (encoding == DW_EH_PE_omit)
        return 0;
    uint64_t here = reader->address + cursor_offset(&reader->bytes);
    uint64_t number = read_number(&reader->bytes, encoding);
    switch (encoding & 0x70) {
    case DW_EH_PE_absptr:
        return number;
    case DW_EH_PE_pcrel:
        return number ? here + number : 0;
    case DW_EH_PE_datarel: /* only .eh_frame_hdr uses it, and means its own start */
        return reader->address + number;
    default:
        cursor_fail(&reader->bytes);
        return 0;
    }
}

static void note_saved(const struct cie *cie, struct rules *rules, uint64_t column, uint64_t factor)
{
    if (column != cie->return_column) {
        rules->is_unusual = true;
        return;
    }
    rules->return_is_usual = factor * (uint64_t)cie->data_alignment == (uint64_t)-RETURN_ADDRESS_BYTES;
    rules->return_is_undefined = false;
}

/* False once the rules for the first instruction are complete. */
static bool apply_rule(const struct cie *cie, struct cursor *program, struct rules *rules)
{
    uint8_t operation = cursor_u8(program);
    switch (operation) {
    case DW_CFA_advance_loc + 1 ... DW_CFA_advance_loc + 0x3f:
        return false;
    case DW_CFA_advance_loc1:
        return cursor_u8(program) == 0;
    case DW_CFA_advance_loc2:
        return cursor_u16(program) == 0;
    case DW_CFA_advance_loc4:
        return cursor_u32(program) == 0;
    case DW_CFA_offset ... DW_CFA_offset + 0x3f:
        note_saved(cie, rules, operation & 0x3fU, cursor_uleb(program));
        return true;
    case DW_CFA_def_cfa:
        rules->cfa_register = cursor_uleb(program);
        rules->cfa_offset = (int64_t)cursor_uleb(program);
        return true;
    case DW_CFA_def_cfa_register:
        rules->cfa_register = cursor_uleb(program);
        return true;
    case DW_CFA_def_cfa_offset:
        rules->cfa_offset = (int64_t)cursor_uleb(program);
        return true;
    case DW_CFA_undefined:
        rules->return_is_undefined |= cursor_uleb(program) == cie->return_column;
        return true;
    case DW_CFA_same_value:
    case DW_CFA_GNU_args_size:
        cursor_uleb(program);
        return true;
    case DW_CFA_nop:
    case DW_CFA_advance_loc:
    case DW_CFA_remember_state:
    case DW_CFA_restore ... DW_CFA_restore + 0x3f:
        return true;
    default:
        rules->is_unusual = true;
        return false;
    }
}

static struct rules first_rules(const struct cie *cie, struct cursor program)
{
    struct rules rules = cie->rules;
    while (cursor_left(&program) && apply_rule(cie, &program, &rules))
        continue;
    return rules;
}

static enum frame_start classify_start(const struct cie *cie, struct cursor program)
{
    struct rules rules = first_rules(cie, program);
    if (cie->is_signal)
        return FRAME_SIGNAL;
    if (rules.return_is_undefined)
        return FRAME_OUTERMOST;
    bool is_fresh = rules.cfa_register == DWARF_STACK_POINTER && rules.cfa_offset == RETURN_ADDRESS_BYTES;
    return is_fresh && rules.return_is_usual && !rules.is_unusual ? FRAME_CALLED : FRAME_MIDWAY;
}

/* A CIE or an FDE, from after its length. */
static struct reader read_record(struct reader *reader)
{
    uint64_t size = cursor_u32(&reader->bytes);
    return reader_split(reader, size == UINT32_MAX ? cursor_u64(&reader->bytes) : size);
}

static bool read_augmentation(const char *letters, struct cursor data, struct cie *cie)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            cie->pointer_encoding = cursor_u8(&data);
        else if (*letters == 'L')
            cie->lsda_encoding = cursor_u8(&data);
        else if (*letters == 'P')
            read_number(&data, cursor_u8(&data));
        else if (*letters == 'S')
            cie->is_signal = true;
        else
            return false;
    }
    return !data.failed;
}

static bool read_cie(const struct binary *binary, uint64_t address, struct cie *cie)
{
    struct cursor bytes = read_record(&(struct reader){binary_at(binary, address), address}).bytes;
    if (cursor_u32(&bytes) != 0)
        return false;
    uint8_t version = cursor_u8(&bytes);
    const char *letters = cursor_string(&bytes);
    *cie = (struct cie){.lsda_encoding = DW_EH_PE_omit, .has_augmentation = *letters == 'z'};
    cursor_uleb(&bytes); /* the code alignment */
    cie->data_alignment = cursor_sleb(&bytes);
    cie->return_column = version == 1 ? cursor_u8(&bytes) : cursor_uleb(&bytes);
    if (*letters && !(cie->has_augmentation &&
                      read_augmentation(letters + 1, cursor_split(&bytes, cursor_uleb(&bytes)), cie)))
        return false;
    cie->rules = first_rules(cie, bytes);
    return !bytes.failed && (version == 1 || version == 3);
}

struct parser {
    struct image *image;
    uint64_t cie_address; /* of the latest one, which the next FDE most likely shares */
    struct cie cie;
    bool cie_is_valid;
    uint64_t previous;
};

static void read_fde(struct parser *parser, struct reader record)
{
    uint32_t distance = cursor_u32(&record.bytes);
    if (distance == 0)
        return;
    const struct cie *cie = &parser->cie;
    if (record.address - distance != parser->cie_address) {
        parser->cie_address = record.address - distance;
        parser->cie_is_valid = read_cie(&parser->image->binary, parser->cie_address, &parser->cie);
    }
    if (!parser->cie_is_valid)
        return;
    struct frame frame = {.span.start = read_pointer(&record, cie->pointer_encoding),
                          .previous = parser->previous};
    uint64_t size = read_number(&record.bytes, cie->pointer_encoding);
    if (cie->has_augmentation) {
        struct reader data = reader_split(&record, cursor_uleb(&record.bytes));
        frame.lsda = read_pointer(&data, cie->lsda_encoding);
    }
    const struct span *area = image_area_at(parser->image, frame.span.start);
    if (record.bytes.failed || !area || size == 0 || size > area->end - frame.span.start)
        return;
    frame.span.end = frame.span.start + size;
    frame.start = classify_start(cie, record.bytes);
    parser->previous = frame.span.start;
    VEC_PUSH(&parser->image->frames, frame);
}

/* .eh_frame_hdr says where .eh_frame starts, and its search table where the last FDE is. */
static struct reader locate_by_header(const struct binary *binary)
{
    const Elf64_Phdr *segment = binary_segment(binary, PT_GNU_EH_FRAME);
    if (!segment)
        return (struct reader){cursor_over(NULL, 0), 0};
    struct reader header = {binary_range(binary, segment->p_vaddr, segment->p_filesz), segment->p_vaddr};
    cursor_skip(&header.bytes, 1); /* the version */
    uint8_t start_encoding = cursor_u8(&header.bytes), count_encoding = cursor_u8(&header.bytes);
    uint8_t table_encoding = cursor_u8(&header.bytes);
    uint64_t start = read_pointer(&header, start_encoding), last = 0;
    uint64_t count = table_encoding == DW_EH_PE_omit ? 0 : read_pointer(&header, count_encoding);
    for (uint64_t i = 0; i < count && !header.bytes.failed; i++) {
        read_pointer(&header, table_encoding);
        uint64_t fde = read_pointer(&header, table_encoding);
        last = fde > last ? fde : last;
    }
    if (header.bytes.failed || last < start)
        return (struct reader){cursor_over(NULL, 0), 0};
    struct reader record = read_record(&(struct reader){binary_at(binary, last), last});
    return (struct reader){binary_range(binary, start, record.address + cursor_left(&record.bytes) - start),
                           start};
}

static uint64_t start_of(const void *frame)
{
    return ((const struct frame *)frame)->span.start;
}

static int compare_frames(const void *left, const void *right)
{
    const struct frame *a = left, *b = right;
    return a->span.start != b->span.start ? COMPARE(a->span.start, b->span.start)
                                          : COMPARE(b->span.end, a->span.end);
}

void frames_read(struct image *image)
{
    const Elf64_Shdr *section = binary_section(&image->binary, ".eh_frame");
    struct reader reader =
        section ? (struct reader){binary_section_bytes(&image->binary, section), section->sh_addr}
                : locate_by_header(&image->binary);
    struct parser parser = {.image = image};
    while (cursor_left(&reader.bytes))
        read_fde(&parser, read_record(&reader));
    VEC_SORT_BY(&image->frames, start_of, compare_frames);
}

void frame_each_landing_pad(const struct image *image, const struct frame *frame,
                            void (*visit)(void *context, uint64_t address), void *context)
{
    if (!frame->lsda)
        return;
    struct reader lsda = {binary_at(&image->binary, frame->lsda), frame->lsda};
    uint8_t base_encoding = cursor_u8(&lsda.bytes);
    uint64_t base = base_encoding == DW_EH_PE_omit ? frame->span.start : read_pointer(&lsda, base_encoding);
    if (cursor_u8(&lsda.bytes) != DW_EH_PE_omit)
        cursor_uleb(&lsda.bytes); /* where the table of types is */
    uint8_t encoding = cursor_u8(&lsda.bytes);
    struct cursor sites = cursor_split(&lsda.bytes, cursor_uleb(&lsda.bytes));
    /* Call sites do not overlap, so there cannot be more of them than bytes. */
    for (uint64_t left = frame->span.end - frame->span.start; left && cursor_left(&sites); left--) {
        read_number(&sites, encoding);
        read_number(&sites, encoding);
        uint64_t pad = read_number(&sites, encoding);
        cursor_uleb(&sites); /* the action */
        if (pad)
            visit(context, base + pad);
    }
}
