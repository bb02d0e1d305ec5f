/* Reads a probe, compiles it into a stub and runs that. Its hits are compared with a plain reading of the
 * text. */
#include "patcher/stub.h"
#include "tests/fuzz/code.h"

#include <ctype.h>

#define ARGUMENTS 6
#define ROUNDS 24
#define CODE "\x48\x89\xf8\x90\x90\x90\xc3" /* mov rax, rdi; a static probe and two more no-ops; ret */
#define USDT_AT (TEXT_AT + 3)

/* Below 2 GiB, where a counter's address works with a GS base of 0. */
struct arena {
    uint8_t library[LIBRARY_SIZE];
    uint8_t stub[4 * STUB_MAX];
    uint64_t counters[64];
};

/* The routine gets their number in ecx, and the values on the stack. */
static __attribute__((used)) volatile uint64_t hits, hit_values[1 + PROBE_VALUES_MAX];
void record_hit(void);
__asm__(".pushsection .text\n"
        "record_hit: incq hits(%rip)\n"
        "    lea hit_values(%rip), %rdx\n"
        "1:  mov (%rsp,%rcx,8), %rax\n"
        "    mov %rax, (%rdx,%rcx,8)\n"
        "    dec %ecx\n"
        "    jns 1b\n"
        "    ret\n"
        ".popsection");

static const int16_t cells[] = {-3, 0, 7, INT16_MIN};

static const struct usdt static_probe = {
    .provider = "app",
    .name = "query__start",
    .at = {USDT_AT},
    .argument_count = 5,
    .arguments = {{.kind = OPERAND_REGISTER, .size = 4, .is_signed = true, .base = 7},
                  {.kind = OPERAND_REGISTER, .size = 8, .is_signed = true, .base = 6},
                  {.kind = OPERAND_REGISTER, .size = 1, .is_high_byte = true, .base = 2},
                  {.kind = OPERAND_CONSTANT, .size = 2, .value = 40000},
                  {.kind = OPERAND_MEMORY,
                   .size = 2,
                   .is_signed = true,
                   .base = 8,
                   .index = 1,
                   .scale = 2,
                   .value = -2}}};

struct call {
    const struct probe *probe;
    uint64_t arguments[ARGUMENTS];
    const char *at;
    size_t next_test;
};

static uint64_t source_value(const struct call *call, uint8_t source)
{
    const uint64_t *arguments = call->arguments;
    if (call->probe->kind != PROBE_USDT)
        return arguments[source == PROBE_RETVAL ? 0 : source];
    const int64_t values[] = {(int32_t)arguments[0], (int64_t)arguments[1], (uint8_t)(arguments[2] >> 8),
                              40000, cells[arguments[3]]};
    return (uint64_t)values[source];
}

static uint64_t value_of(const struct call *call, const struct probe_term *term)
{
    if (term->source == PROBE_CONSTANT)
        return (uint64_t)term->constant;
    unsigned unused = term->size ? 64U - 8U * term->size : 0;
    uint64_t high = source_value(call, term->source) << unused;
    return term->is_signed ? (uint64_t)((int64_t)high >> unused) : high >> unused;
}

static bool test_holds(const struct call *call, const struct probe_test *test)
{
    uint64_t left = value_of(call, &test->left), right = value_of(call, &test->right);
    int order = test->is_unsigned ? COMPARE(left, right) : COMPARE((int64_t)left, (int64_t)right);
    const bool outcomes[] = {
        [COMPARE_EQUAL] = order == 0,   [COMPARE_UNEQUAL] = order != 0,  [COMPARE_LESS] = (order < 0),
        [COMPARE_AT_MOST] = order <= 0, [COMPARE_GREATER] = (order > 0), [COMPARE_AT_LEAST] = order >= 0};
    return outcomes[test->comparison];
}

/* Up to a closing parenthesis or the end. Of a text that is known to be right, only the signs matter. */
static bool text_holds(struct call *call)
{
    bool any = false, all = true;
    for (char sign; (sign = *call->at) && (call->at++, sign != ')');) {
        if (sign == '(') {
            all &= text_holds(call);
        } else if (strchr("<>=!", sign)) {
            call->at += *call->at == '=';
            REQUIRE(call->next_test < call->probe->test_count);
            all &= test_holds(call, &call->probe->tests[call->next_test++]);
        } else if (sign == '|' || sign == 'o') {
            any |= all;
            all = true;
            call->at++;
        }
    }
    return any || all;
}

/* No word of a condition has an "if" in it. */
static bool should_hit(struct call *call)
{
    if (!call->probe->test_count)
        return true;
    for (const char *at = call->probe->text; (at = strstr(at, "if"));)
        call->at = at += 2;
    bool holds = text_holds(call);
    REQUIRE(call->next_test == call->probe->test_count);
    return holds;
}

/* Mostly next to the condition's numbers. */
static void choose_arguments(struct call *call, uint64_t *random)
{
    const struct probe *probe = call->probe;
    for (size_t i = 0; i < ARGUMENTS; i++) {
        uint64_t dice = random_next(random);
        uint64_t near =
            probe->test_count ? (uint64_t)probe->tests[dice % probe->test_count].right.constant : 0;
        call->arguments[i] = dice >> 62 ? near + (dice >> 32) % 3 - 1 : random_next(random);
    }
    if (probe->kind == PROBE_USDT) {
        call->arguments[3] %= COUNT_OF(cells);
        call->arguments[4] = (uintptr_t)(cells + 1);
    }
}

static void check_calls(const struct probe *probe, const uint8_t *entry, bool is_there)
{
    uint64_t (*function)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t) =
        (typeof(function))entry;
    uint64_t random = 0;
    for (unsigned round = 0; round < ROUNDS; round++) {
        struct call call = {.probe = probe};
        choose_arguments(&call, &random);
        const uint64_t *with = call.arguments;
        hits = 0;
        REQUIRE(function(with[0], with[1], with[2], with[3], with[4], with[5]) == with[0]);
        REQUIRE(hits == (is_there && should_hit(&call)));
        for (size_t i = 0; hits && i < probe->value_count; i++)
            REQUIRE(hit_values[1 + i] == value_of(&call, &probe->values[i]));
    }
}

static struct arena *the_arena(void)
{
    static struct arena *arena;
    if (!arena)
        arena = mmap(NULL, sizeof *arena, PROT_READ | PROT_WRITE | PROT_EXEC,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
    REQUIRE(arena != MAP_FAILED);
    return arena;
}

static void compile_and_run(const user_probe_vec *probes)
{
    static struct library library;
    const struct probe *probe = probes->items;
    struct arena *arena = the_arena();
    AUTO_IMAGE struct image *image = image_of_code(&library, (const uint8_t *)CODE, strlen(CODE));
    VEC_PUSH((usdt_vec *)image_usdts(image), static_probe);
    AUTO_VEC site_vec sites = {0};
    sites_find(image, &(struct selection){0}, 0, &sites);
    sites.items->probes = 1;
    sites.items->details = probe->kind == PROBE_ENTRY ? 0 : DETAIL_POINTS;
    struct planner *planner = NULL;
    REQUIRE(!planner_create(image, &sites, &planner));
    const struct stub_place place = {.bias = (uintptr_t)arena->library,
                                     .start = RUN_ADDR((uintptr_t)arena->stub),
                                     .counter = (uint32_t)(uintptr_t)arena->counters,
                                     .probes = {probes, RUN_ADDR((uintptr_t)record_hit), 1}};
    AUTO_STUB struct stub stub = {0};
    REQUIRE(stub_build(planner, planner_plan(planner, sites.items, 0), &place, &stub) &&
            stub.size <= sizeof arena->stub);
    memcpy(arena->library, library.bytes, LIBRARY_SIZE);
    memcpy(arena->stub, stub.code, stub.size);
    check_calls(probe, arena->stub,
                probe->kind != PROBE_USDT ||
                    (probe_names_usdt(probe, &static_probe) && !probe_why_unreadable(probe, &static_probe)));
    planner_free(planner);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = fuzz_text(data, size);
    struct probe probe;
    AUTO_ERROR struct error *error = probe_parse(text, &probe);
    if (error) {
        size_t lines = 1;
        for (const char *at = error->message; *at; at++)
            lines += iscntrl((unsigned char)*at) != 0;
        REQUIRE(lines == 3 && error->message[strlen(error->message) - 1] == '^');
        return 0;
    }
    CLEANUP(probes_free) user_probe_vec probes = {0};
    VEC_PUSH(&probes, probe);
    compile_and_run(&probes);
    return 0;
}
