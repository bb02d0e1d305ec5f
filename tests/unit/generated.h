/* A random library of four functions, as an ELF file that is also its own memory image:
 *
 *   helper    notes its return address and counts its own calls
 *   side      jumps into `subject`, at or after its entry
 *   subject   made of random pieces, with jumps among them
 *   finish    a ud2, which ends a run
 *
 * rcx and r15 are the fuel of loops, rbx points to the data and r12 to `helper`. */
#pragma once

#include "base/alloc.h"

#include <elf.h>
#include <stdbool.h>
#include <string.h>

enum {
    TEXT_AT = 0x1000,
    DATA_AT = 0x2000,
    LIBRARY_SIZE = 0x3000,
    PIECES_MAX = 10,
};

enum {
    HELPER,
    SIDE,
    SUBJECT,
    FINISH,
    FUNCTIONS,
};

struct data {
    uint64_t cells[16];
    uint64_t helper, return_address, helper_calls, recursive_calls;
};

#define DATA(field) ((uint32_t)(DATA_AT + offsetof(struct data, field)))

struct library {
    uint8_t bytes[LIBRARY_SIZE];
    uint32_t starts[FUNCTIONS], ends[FUNCTIONS];
    bool side_is_a_call;

    uint64_t random;
    uint32_t at;
    bool may_loop, may_push, has_pushed;
    uint32_t labels[PIECES_MAX + 1], label_count;
    struct {
        uint32_t end, size, label;
    } jumps[PIECES_MAX + 1];
    uint32_t jump_count;
};

/* SplitMix64 */
static inline uint64_t random_next(uint64_t *state)
{
    uint64_t value = *state += UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

static inline uint32_t below(struct library *out, size_t limit)
{
    return (uint32_t)(random_next(&out->random) % limit);
}

static inline void emit(struct library *out, const void *bytes, size_t size)
{
    memcpy(out->bytes + out->at, bytes, size);
    out->at += (uint32_t)size;
}

#define EMIT(out, text) emit(out, text, sizeof(text) - 1)

static inline void emit_byte(struct library *out, uint32_t byte)
{
    out->bytes[out->at++] = (uint8_t)byte;
}

/* A four-byte offset to `target`, in an instruction that has `rest` more bytes. */
static inline void emit_offset(struct library *out, uint32_t target, uint32_t rest)
{
    uint32_t offset = target - (out->at + 4 + rest);
    emit(out, &offset, sizeof offset);
}

#define EMIT_RELATIVE(out, head, target, tail) \
    (EMIT(out, head), emit_offset(out, target, sizeof(tail) - 1), EMIT(out, tail))

static inline void emit_label_offset(struct library *out, uint32_t size, uint32_t label)
{
    out->at += size;
    out->jumps[out->jump_count].end = out->at;
    out->jumps[out->jump_count].size = size;
    out->jumps[out->jump_count++].label = label;
}

static inline void emit_one_of(struct library *out, const char *const *choices, size_t count)
{
    const char *choice = choices[below(out, count)];
    emit(out, choice, strlen(choice));
}

static inline void emit_plain(struct library *out)
{
    static const char *const choices[] = {
        "\x90",                 /* nop */
        "\x99",                 /* cdq */
        "\x96",                 /* xchg esi, eax */
        "\x9f",                 /* lahf */
        "\xf5",                 /* cmc */
        "\xb0\x01",             /* mov al, 1 */
        "\xb4\x02",             /* mov ah, 2 */
        "\x30\xc0",             /* xor al, al */
        "\x31\xc0",             /* xor eax, eax */
        "\x31\xf6",             /* xor esi, esi */
        "\x31\xf0",             /* xor eax, esi */
        "\x89\xc2",             /* mov edx, eax */
        "\x89\xf8",             /* mov eax, edi */
        "\x89\xfd",             /* mov ebp, edi */
        "\x85\xff",             /* test edi, edi */
        "\x11\xd0",             /* adc eax, edx */
        "\xff\xc6",             /* inc esi */
        "\x8b\x03",             /* mov eax, [rbx] */
        "\x3b\x3b",             /* cmp edi, [rbx] */
        "\x85\x3b",             /* test [rbx], edi */
        "\x89\x3b",             /* mov [rbx], edi */
        "\x0f\x94\xc0",         /* sete al */
        "\x0f\x4c\xc7",         /* cmovl eax, edi */
        "\x0f\xb6\xf0",         /* movzx esi, al */
        "\x48\x63\xff",         /* movsxd rdi, edi */
        "\x8d\x04\x37",         /* lea eax, [rdi+rsi] */
        "\x48\x89\xe5",         /* mov rbp, rsp */
        "\x48\x83\xc7\x07",     /* add rdi, 7 */
        "\xf0\x0f\xc1\x3b",     /* lock xadd [rbx], edi */
        "\xba\x01\x02\x03\x04", /* mov edx, imm32 */
    };
    if (below(out, 32))
        emit_one_of(out, choices, COUNT_OF(choices));
    else /* fld1; fldz; fcmove st0, st1; fistp dword [rbx+64]; fstp st0 */
        EMIT(out, "\xd9\xe8\xd9\xee\xda\xc9\xdb\x5b\x40\xdd\xd8");
}

static inline void emit_stack_use(struct library *out)
{
    static const char *const red_zone[] = {"\x8b\x44\x24\xf8", "\x48\x89\x7c\x24\xf0", "\x8b\x54\x24\xe0"};
    static const char *const pushes[] = {"\x55", "\x50", "\x53", "\x57", "\x41\x55", "\x48\x83\xec\x08"};
    /* A loop of pushes would bring what was below the red zone into it. */
    if (out->may_push && (out->may_loop || below(out, 4))) {
        emit_one_of(out, pushes, COUNT_OF(pushes));
        out->has_pushed = true;
    } else if (below(out, 4)) {
        emit_one_of(out, red_zone, COUNT_OF(red_zone));
    } else {
        EMIT(out, "\x9c\x58"); /* pushfq; pop rax */
    }
}

static inline void emit_relative_operand(struct library *out)
{
    uint32_t cell = DATA_AT + 8 * below(out, 4);
    switch (below(out, 7)) {
    case 0:
        EMIT_RELATIVE(out, "\x48\x8b\x05", cell, ""); /* mov rax, [cell] */
        break;
    case 1:
        EMIT_RELATIVE(out, "\x48\x8d\x35", cell, ""); /* lea rsi, [cell] */
        break;
    case 2:
        EMIT_RELATIVE(out, "\x80\x3d", cell, "\x40"); /* cmp byte [cell], imm8 */
        break;
    case 3:
        EMIT_RELATIVE(out, "\x66\xc7\x05", cell, "\x11\x22"); /* mov word [cell], imm16 */
        break;
    case 4:
        EMIT_RELATIVE(out, "\x48\x81\x05", cell, "\x11\x22\x33\x44"); /* add qword [cell], imm32 */
        break;
    case 5:
        EMIT_RELATIVE(out, "\xf6\x05", cell, "\x81"); /* test byte [cell], imm8 */
        break;
    default:
        EMIT_RELATIVE(out, "\x66\x0f\x70\x05", DATA_AT, "\x1b"); /* pshufd xmm0, [cells], imm8 */
        EMIT(out, "\x66\x48\x0f\x7e\xc0");                       /* movq rax, xmm0 */
    }
}

/* Each leaves its result in memory or rax, where it is compared. */
static inline void emit_vector(struct library *out)
{
    uint32_t choice = __builtin_cpu_supports("avx512bw") ? below(out, 5) : 0;
    if (!__builtin_cpu_supports("avx2")) {
        emit_relative_operand(out);
    } else if (choice == 0) {
        EMIT_RELATIVE(out, "\xc4\xe2\x7d\x5a\x05", DATA_AT, ""); /* vbroadcasti128 ymm0, [cells] */
        EMIT(out, "\xc5\xfe\x7f\x43\x40");                       /* vmovdqu [rbx+64], ymm0 */
    } else if (choice == 1) {
        EMIT_RELATIVE(out, "\x62\xe3\x7d\x40\x25\x05", DATA_AT, "\x55"); /* vpternlogd zmm16: not [cells] */
        EMIT(out, "\x62\xe1\xfe\x48\x7f\x43\x01");                       /* vmovdqu64 [rbx+64], zmm16 */
    } else if (choice == 2) {
        EMIT(out, "\x62\xe2\x7d\x48\x7a\xc7");                           /* vpbroadcastb zmm16, edi */
        EMIT_RELATIVE(out, "\x62\xf3\x7d\x40\x3e\x0d", DATA_AT, "\x01"); /* vpcmpltub k1, zmm16, [cells] */
        EMIT(out, "\xc4\xe1\xfb\x93\xc1");                               /* kmovq rax, k1 */
    } else if (choice == 3) {
        EMIT_RELATIVE(out, "\xc4\xe1\xf8\x90\x0d", DATA_AT, ""); /* kmovq k1, [cells] */
        EMIT(out, "\xc5\xfb\x93\xc1");                           /* kmovd eax, k1 */
    } else {
        EMIT(out, "\x62\xf1\x76\x78\x2a\xcf"); /* vcvtsi2ss xmm1, xmm1, {rz-sae}, edi */
        EMIT(out, "\xc5\xf9\x7e\xc8");         /* vmovd eax, xmm1 */
    }
}

static inline void emit_call(struct library *out)
{
    static const char *const indirect[] = {"\x41\xff\xd4", "\x3e\x41\xff\xd4", "\x4c\x89\xe0\xff\xd0",
                                           "\x41\x54\xff\x14\x24\x58"};
    switch (below(out, 7)) {
    case 0:
        EMIT_RELATIVE(out, "\xe8", out->starts[HELPER], "");
        break;
    case 1:
        EMIT_RELATIVE(out, "\x67\xe8", out->starts[HELPER], ""); /* as the linker relaxes -fno-plt */
        break;
    case 2:
        EMIT_RELATIVE(out, "\x66\x66\x48\xe8", out->starts[HELPER], ""); /* as for __tls_get_addr */
        break;
    case 3:
        EMIT_RELATIVE(out, "\xff\x15", DATA(helper), "");
        break;
    case 4:
        EMIT(out, "\xe8\0\0\0\0\x5a"); /* call the next instruction; pop rdx */
        break;
    default:
        emit_one_of(out, indirect, COUNT_OF(indirect));
    }
}

/* jcc or jmp, short or long, and now and then with a prefix that changes nothing. */
static inline void emit_jump(struct library *out, bool is_conditional, uint32_t condition, uint32_t label)
{
    if (!below(out, 8))
        emit_byte(out, is_conditional && below(out, 2) ? 0x3e : 0xf2);
    bool is_short = below(out, 3);
    if (is_conditional && !is_short)
        emit_byte(out, 0x0f);
    emit_byte(out, is_conditional ? (is_short ? 0x70 : 0x80) | condition : is_short ? 0xeb : 0xe9);
    emit_label_offset(out, is_short ? 1 : 4, label);
}

static inline void emit_forward_jump(struct library *out, uint32_t label)
{
    if (below(out, 5)) {
        emit_jump(out, below(out, 8), below(out, 16), label);
        return;
    }
    if (below(out, 2))
        emit_byte(out, 0x67);
    emit_byte(out, 0xe3); /* jrcxz or jecxz */
    emit_label_offset(out, 1, label);
}

static inline void emit_fill(struct library *out, uint32_t size)
{
    memset(out->bytes + out->at, below(out, 2) ? 0x90 : 0xcc, size);
    out->at += size;
}

static inline void emit_backward_jump(struct library *out, uint32_t label)
{
    uint32_t choice = below(out, 6);
    if (choice == 0) {
        EMIT(out, "\xe3\x02"); /* jrcxz over loopne, loope or loop */
        emit_byte(out, 0xe0 + below(out, 3));
        emit_label_offset(out, 1, label);
        return;
    }
    EMIT(out, "\x49\xff\xcf"); /* dec r15 */
    if (choice > 2) {
        emit_jump(out, true, 0xf, label);
        return;
    }
    EMIT(out, "\x7e\0"); /* jle over the rest */
    uint32_t origin = out->at;
    if (choice == 1 && out->may_push) {
        EMIT_RELATIVE(out, "\x48\xff\x05", DATA(recursive_calls), "");
        EMIT_RELATIVE(out, "\xe8", out->starts[SUBJECT], "");
        out->has_pushed = true;
    } else {
        emit_jump(out, false, 0, label);
        emit_fill(out, below(out, 8));
    }
    out->bytes[origin - 1] = (uint8_t)(out->at - origin);
}

static inline void emit_piece(struct library *out, uint32_t index, uint32_t count)
{
    uint32_t choice = below(out, 20);
    if (choice < 3 && out->may_loop)
        emit_backward_jump(out, below(out, (index < 3 ? index : 3) + 1));
    else if (choice < 10)
        emit_plain(out);
    else if (choice < 13)
        emit_stack_use(out);
    else if (choice < 15)
        emit_relative_operand(out);
    else if (choice < 16)
        emit_vector(out);
    else if (choice < 17)
        emit_call(out);
    else
        emit_forward_jump(out, index + 1 + below(out, count - index));
}

/* False if a short jump does not reach. */
static inline bool resolve_jumps(struct library *out)
{
    for (uint32_t i = 0; i < out->jump_count; i++) {
        int32_t offset = (int32_t)(out->labels[out->jumps[i].label] - out->jumps[i].end);
        if (out->jumps[i].size == 1 && offset != (int8_t)offset)
            return false;
        memcpy(out->bytes + out->jumps[i].end - out->jumps[i].size, &offset, out->jumps[i].size);
    }
    return true;
}

static inline void emit_subject(struct library *out)
{
    bool has_endbr = !below(out, 4);
    uint32_t count = below(out, below(out, 4) ? PIECES_MAX : 3);
    for (uint32_t index = 0; index < count + has_endbr; index++) {
        out->labels[out->label_count++] = out->at;
        if (has_endbr && index == 0)
            EMIT(out, "\xf3\x0f\x1e\xfa");
        else if (index == has_endbr && !below(out, 16))
            EMIT_RELATIVE(out, "\x48\x8d\x47\x01\xe8", out->starts[HELPER], ""); /* lea rax, [rdi+1]; call */
        else
            emit_piece(out, index, count + has_endbr);
    }
    out->labels[out->label_count++] = out->at;
    if (out->has_pushed)
        EMIT(out, "\x0f\x0b");
    else
        EMIT(out, "\xc3");
    uint32_t landing = below(out, 6) ? 0 : below(out, out->label_count);
    out->side_is_a_call = landing <= has_endbr;
    uint32_t offset = out->labels[landing] - out->ends[SIDE];
    memcpy(out->bytes + out->ends[SIDE] - sizeof offset, &offset, sizeof offset);
}

static inline void emit_function(struct library *out, unsigned which)
{
    out->starts[which] = out->at;
    if (which == HELPER) {
        EMIT_RELATIVE(out, "\x48\x83\x05", DATA(helper_calls), "\x01");
        EMIT_RELATIVE(out, "\x4c\x8b\x1c\x24\x4c\x89\x1d", DATA(return_address), "");
        EMIT(out, "\xc3");
    } else if (which == SIDE) {
        EMIT(out, "\x39\xf7\xe9\0\0\0\0"); /* cmp edi, esi; jmp */
    } else if (which == SUBJECT) {
        emit_subject(out);
    } else {
        EMIT(out, "\x0f\x0b");
    }
    out->ends[which] = out->at;
}

static inline void emit_headers(struct library *out)
{
    static const char names[] = "\0.text\0helper\0side\0subject\0finish";
    static const uint32_t name_at[FUNCTIONS] = {7, 14, 19, 27};
    struct headers {
        Elf64_Ehdr file;
        Elf64_Phdr segments[2];
        Elf64_Shdr sections[4];
        Elf64_Sym symbols[FUNCTIONS + 1];
        char names[sizeof names];
    } all = {
        .file = {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                 .e_type = ET_DYN,
                 .e_machine = EM_X86_64,
                 .e_version = EV_CURRENT,
                 .e_phoff = offsetof(struct headers, segments),
                 .e_shoff = offsetof(struct headers, sections),
                 .e_ehsize = sizeof(Elf64_Ehdr),
                 .e_phentsize = sizeof(Elf64_Phdr),
                 .e_phnum = 2,
                 .e_shentsize = sizeof(Elf64_Shdr),
                 .e_shnum = 4,
                 .e_shstrndx = 3},
    };
    uint64_t size = out->at - TEXT_AT;
    all.segments[0] = (Elf64_Phdr){PT_LOAD, PF_R | PF_X, TEXT_AT, TEXT_AT, 0, size, size, 0x1000};
    all.segments[1] = (Elf64_Phdr){PT_LOAD, PF_R | PF_W, DATA_AT, DATA_AT, 0, 0x1000, 0x1000, 0x1000};
    all.sections[1] =
        (Elf64_Shdr){1, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, TEXT_AT, TEXT_AT, size, 0, 0, 1, 0};
    all.sections[2] =
        (Elf64_Shdr){0, SHT_SYMTAB,       0, 0, offsetof(struct headers, symbols), sizeof all.symbols, 3, 1,
                     8, sizeof(Elf64_Sym)};
    all.sections[3] =
        (Elf64_Shdr){0, SHT_STRTAB, 0, 0, offsetof(struct headers, names), sizeof names, 0, 0, 1, 0};
    for (unsigned i = 0; i < FUNCTIONS; i++)
        all.symbols[i + 1] = (Elf64_Sym){name_at[i],     ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, 1,
                                         out->starts[i], out->ends[i] - out->starts[i]};
    memcpy(all.names, names, sizeof names);
    memcpy(out->bytes, &all, sizeof all);
}

static inline void library_generate(struct library *out, uint64_t seed, bool may_loop)
{
    do {
        *out = (struct library){.random = seed, .at = TEXT_AT};
        out->may_loop = may_loop && below(out, 3);
        out->may_push = below(out, 2);
        bool is_tight = !below(out, 3);
        for (unsigned which = 0; which < FUNCTIONS; which++) {
            emit_function(out, which);
            emit_fill(out, is_tight ? 0 : below(out, 14));
        }
        seed = out->random;
    } while (!resolve_jumps(out));
    emit_headers(out);
}
