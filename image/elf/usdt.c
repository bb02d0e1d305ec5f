#include "image/usdt.h"

#include "image/internal.h"

#include <ctype.h>

#define NOTE_OWNER "stapsdt"

enum {
    NOTE_TYPE = 3,
    NOTE_ALIGNMENT = 4,
};

/* Spaces part the arguments, but an assembler also allows them within one: 8@(%rax, %rdx). */
static size_t argument_length(const char *text)
{
    size_t length = 0;
    for (bool is_inside = false; text[length] && (is_inside || !isspace((unsigned char)text[length]));
         length++)
        is_inside = text[length] == '(' || (is_inside && text[length] != ')');
    return length;
}

static void read_arguments(const struct image *image, struct usdt *usdt)
{
    for (const char *at = usdt->spelling; usdt->argument_count < USDT_ARGUMENTS_MAX;) {
        at += strspn(at, " \t");
        size_t length = argument_length(at);
        if (!length)
            return;
        AUTO_FREE char *argument = text_format("%.*s", (int)length, at);
        usdt->arguments[usdt->argument_count++] = usdt_operand_parse(image, argument);
        at += length;
    }
}

/* Whether the program may write there for as long as it runs. */
static bool is_writable(const struct binary *binary, uint64_t address, uint64_t size)
{
    const Elf64_Phdr *sealed = binary_segment(binary, PT_GNU_RELRO);
    if (sealed && address - sealed->p_vaddr < sealed->p_memsz)
        return false;
    VEC_EACH (load, &binary->loads)
        if (load->p_flags & PF_W && load->p_memsz >= size && address - load->p_vaddr <= load->p_memsz - size)
            return true;
    return false;
}

/* A note remembers where .stapsdt.base was, so that it still holds after a tool has moved the file's
 * addresses. One whose code the linker discarded points at no code. */
static void read_note(struct image *image, struct cursor note, const Elf64_Shdr *base)
{
    uint64_t at = cursor_u64(&note), old_base = cursor_u64(&note), semaphore = cursor_u64(&note);
    uint64_t shift = base && old_base ? base->sh_addr - old_base : 0;
    struct usdt usdt = {.at = ELF_ADDR(at + shift), .semaphore = ELF_ADDR(semaphore ? semaphore + shift : 0)};
    usdt.provider = cursor_string(&note);
    usdt.name = cursor_string(&note);
    usdt.spelling = cursor_left(&note) ? cursor_string(&note) : "";
    if (note.failed || !image_area_at(image, usdt.at.value))
        return;
    if (semaphore && !is_writable(&image->binary, usdt.semaphore.value, sizeof(uint16_t)))
        return;
    read_arguments(image, &usdt);
    VEC_PUSH(&image->usdts, usdt);
}

static void read_notes(struct image *image, struct cursor bytes)
{
    if (!cursor_left(&bytes))
        return;
    char *copy = alloc_copy(bytes.at, cursor_left(&bytes));
    VEC_PUSH(&image->texts, copy);
    struct cursor notes = cursor_over(copy, cursor_left(&bytes));
    const Elf64_Shdr *base = binary_section(&image->binary, ".stapsdt.base");
    for (struct note note; notes_next(&notes, NOTE_ALIGNMENT, &note);)
        if (note.type == NOTE_TYPE && strcmp(note.owner, NOTE_OWNER) == 0)
            read_note(image, note.bytes, base);
}

static int compare_usdts(const void *left, const void *right)
{
    const struct usdt *a = left, *b = right;
    return a->at.value != b->at.value ? COMPARE(a->at.value, b->at.value) : strcmp(a->name, b->name);
}

const usdt_vec *image_usdts(struct image *image)
{
    if (!image->has_read_usdts) {
        image->has_read_usdts = true;
        const struct binary *binary = &image->binary;
        read_notes(image, binary_section_bytes(binary, binary_section(binary, ".note.stapsdt")));
        VEC_SORT(&image->usdts, compare_usdts);
    }
    return &image->usdts;
}
