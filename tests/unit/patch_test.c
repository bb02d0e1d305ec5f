/* Runs random functions with and without their patches, and compares all that they leave behind. The
 * processor is the judge. A signal handler loads and saves the registers, and serves the lasting traps. */
#include "patcher/rewind.h"
#include "patcher/shortcut.h"
#include "tests/unit/generated.h"
#include "tests/unit/unit.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#define STATUS_FLAGS 0x8d5
#define STACK_WORDS 1024
#define RED_ZONE_WORDS 16
#define ENTRY_WORD (STACK_WORDS - 8)
#define INT3 0xcc
#define EDGES_MAX 128

/* Below 2 GiB, where a counter's address works with a GS base of 0. */
struct arena {
    uint8_t library[LIBRARY_SIZE];
    uint8_t stubs[FINISH][4 * STUB_MAX];
    uint64_t counters[FINISH];
    uint64_t passages[FINISH][EDGES_MAX];
    uint64_t stack[STACK_WORDS];
};

struct outcome {
    greg_t registers[NGREG];
    struct data data;
    uint64_t stack[STACK_WORDS];
};

struct trial {
    uint64_t seed;
    bool is_compiled; /* as far as the planner knows, so that it gets shortcuts and may lose unused flags */
    struct library library;
    struct image *image;
    site_vec sites;
    struct planner *planner;
    const struct plan *plans[FINISH];
    struct stub stubs[FINISH];

    struct outcome start;
    greg_t *registers, outside[NGREG];
    const struct mark *interrupt_at; /* of the subject's stub, once */
    struct rewind rewind;
    bool rewound_wrongly;
    bool has_twins;
    uint64_t watermark;
};

static const int numbered[REWIND_REGISTERS] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                               REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                               REG_R12, REG_R13, REG_R14, REG_R15};

/* The signal handler has no other way to them. */
static struct arena *arena;
static struct trial trial;

static greg_t loaded(uint64_t address)
{
    return (greg_t)(arena->library + address);
}

static struct data *data(void)
{
    return (struct data *)(arena->library + DATA_AT);
}

/* What a signal handler of the program's might do between the two runs of the first instructions. */
static void disturb(struct data *memory)
{
    for (size_t i = 0; i < COUNT_OF(memory->cells); i++)
        memory->cells[i] = ~memory->cells[i];
}

static void interrupt(greg_t *registers)
{
    const struct mark *mark = TAKE(trial.interrupt_at);
    arena->stubs[SUBJECT][mark->offset] = trial.stubs[SUBJECT].code[mark->offset];
    greg_t growth = trial.rewind.stack_growth + (mark->kind == MARK_PUSHED ? 8 : 0);
    registers[REG_RSP] += growth;
    for (size_t i = 0; i < REWIND_REGISTERS; i++)
        if (trial.rewind.saved_at[i])
            memcpy(&registers[numbered[i]], (const char *)registers[REG_RSP] - trial.rewind.saved_at[i], 8);
    /* What the first run pushed is dead, and the second may take another way. */
    size_t dead = (size_t)growth / 8;
    memcpy(&arena->stack[ENTRY_WORD - dead], &trial.start.stack[ENTRY_WORD - dead], dead * 8);
    registers[REG_RIP] = loaded(trial.plans[SUBJECT]->site->at.value);
    arena->counters[SUBJECT]--;
    disturb(data());
    static const int for_unwinders[] = {REG_RSP, REG_RBX, REG_RBP, REG_R12, REG_R13, REG_R14, REG_R15};
    for (size_t i = 0; i < COUNT_OF(for_unwinders); i++)
        trial.rewound_wrongly |= registers[for_unwinders[i]] != trial.start.registers[for_unwinders[i]];
}

static bool serve_trap(greg_t *registers)
{
    greg_t at = registers[REG_RIP] - 1;
    if (trial.interrupt_at && at == (greg_t)&arena->stubs[SUBJECT][trial.interrupt_at->offset]) {
        interrupt(registers);
        return true;
    }
    elf_addr address = ELF_ADDR((uint64_t)(at - loaded(0)));
    for (size_t i = 0; i < FINISH; i++) {
        const struct replica *replica = trial.plans[i] ? trial.plans[i]->replica : NULL;
        const struct door *door = replica ? replica_door_at(replica, address) : NULL;
        if (door) {
            registers[REG_RIP] =
                (greg_t)&arena->stubs[i][trial.stubs[i].door_offsets.items[door - replica->doors.items]];
            return true;
        }
        const struct mark *jump = stub_mark_for(&trial.stubs[i], MARK_TRAPPED, address);
        if (jump || (trial.plans[i] && trial.plans[i]->site->at.value == address.value)) {
            registers[REG_RIP] = (greg_t)&arena->stubs[i][jump ? jump->offset : 0];
            return true;
        }
    }
    return false;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const size_t size = (REG_EFL + 1) * sizeof *registers;
    if (number == SIGUSR1) {
        memcpy(trial.outside, registers, size);
        memcpy(registers, trial.registers, size);
    } else if (number != SIGTRAP || !serve_trap(registers)) {
        memcpy(trial.registers, registers, size);
        memcpy(registers, trial.outside, size);
        trial.registers[REG_EFL] &= STATUS_FLAGS;
        trial.registers[REG_TRAPNO] = number;
    }
}

static void run(struct outcome *state)
{
    *data() = state->data;
    memcpy(arena->stack, state->stack, sizeof arena->stack);
    memset(arena->counters, 0, sizeof arena->counters);
    memset(arena->passages, 0, sizeof arena->passages);
    arena->passages[SUBJECT][0] = trial.watermark;
    trial.registers = state->registers;
    raise(SIGUSR1);
    state->data = *data();
    memcpy(state->stack, arena->stack, sizeof arena->stack);
}

static void choose_start(unsigned function)
{
    uint64_t *random = &trial.library.random;
    struct outcome *start = &trial.start;
    *start = (struct outcome){.data.helper = (uint64_t)loaded(trial.library.starts[HELPER])};
    for (size_t i = 0; i < REWIND_REGISTERS; i++)
        start->registers[numbered[i]] = random_next(random) % 8 ? (greg_t)random_next(random) : 0;
    for (size_t i = 0; i < COUNT_OF(start->data.cells); i++)
        start->data.cells[i] = random_next(random);
    for (size_t i = ENTRY_WORD - RED_ZONE_WORDS; i < ENTRY_WORD; i++)
        start->stack[i] = random_next(random);
    start->stack[ENTRY_WORD] = (uint64_t)loaded(trial.library.starts[FINISH]);
    start->registers[REG_RSP] = (greg_t)&arena->stack[ENTRY_WORD];
    start->registers[REG_RIP] = loaded(trial.library.starts[function]);
    start->registers[REG_EFL] = (greg_t)(random_next(random) & STATUS_FLAGS);
    start->registers[REG_RCX] = (greg_t)(random_next(random) % 4);
    start->registers[REG_R15] = (greg_t)(random_next(random) % 6);
    start->registers[REG_RBX] = (greg_t)data();
    start->registers[REG_R12] = (greg_t)start->data.helper;
}

static void check(bool holds, const char *what)
{
    if (holds)
        return;
    const struct plan *plan = trial.plans[SUBJECT];
    print_error("seed %" PRIu64 ", method %s, the subject is ", trial.seed,
                method_name(plan ? plan->method : METHOD_NONE));
    for (uint32_t at = trial.library.starts[SUBJECT]; at < trial.library.ends[SUBJECT]; at++)
        print_error("%02x ", trial.library.bytes[at]);
    fail_msg("\nwrong: %s", what);
}

/* A ud2 may have moved to the stub. The controller reports its fault at the original. */
static void place_fault(struct outcome *state)
{
    uint64_t offset = (uint64_t)(state->registers[REG_RIP] - (greg_t)arena->stubs[SUBJECT]);
    const struct mark *mark = stub_mark_at(&trial.stubs[SUBJECT], offset);
    if (mark && mark->kind == MARK_MOVED)
        state->registers[REG_RIP] = loaded(mark->original.value);
}

static void check_run(const struct outcome *expected)
{
    struct outcome got = trial.start;
    run(&got);
    place_fault(&got);
    check(expected->registers[REG_TRAPNO] == SIGILL, "the generator, whose code must end at a ud2");
    if (trial.is_compiled)
        got.registers[REG_EFL] = expected->registers[REG_EFL];
    check(got.registers[REG_EFL] == expected->registers[REG_EFL], "flags");
    check(!memcmp(got.registers, expected->registers, sizeof got.registers), "registers");
    check(!memcmp(&got.data, &expected->data, sizeof got.data), "data or a return address");
    bool saves_flags =
        trial.plans[SUBJECT] && (trial.plans[SUBJECT]->keeps_flags || trial.plans[SUBJECT]->site->details);
    size_t first = saves_flags ? ENTRY_WORD - RED_ZONE_WORDS : 0;
    check(!memcmp(got.stack + first, expected->stack + first, (STACK_WORDS - first) * 8), "the stack");
}

static void check_counts(const struct outcome *expected, unsigned entered)
{
    const uint64_t calls[FINISH] = {
        [HELPER] = expected->data.helper_calls,
        [SIDE] = entered == SIDE,
        [SUBJECT] = expected->data.recursive_calls + (entered == SUBJECT || trial.library.side_is_a_call),
    };
    for (size_t i = 0; i < FINISH; i++)
        check(!trial.plans[i] || arena->counters[i] == calls[i], "a count");
}

static void plan_function(size_t which, unsigned limits)
{
    const struct image_function *function =
        image_function_at(trial.image, ELF_ADDR(trial.library.starts[which]));
    const struct site *site = function ? sites_at(&trial.sites, site_address(trial.image, function)) : NULL;
    const struct plan *plan = site ? planner_plan(trial.planner, site, limits) : NULL;
    if (!plan || plan->method == METHOD_NONE)
        return;
    struct stub_place place = {
        .bias = (uint64_t)loaded(0),
        .start = RUN_ADDR((uint64_t)arena->stubs[which]),
        .counter = (uint32_t)(uintptr_t)&arena->counters[which],
        .shared = trial.seed % 2,
        .replica = {.counters = (uint32_t)(uintptr_t)arena->passages[which], .has_twin = trial.has_twins}};
    trial.plans[which] = plan;
    check(stub_build(trial.planner, plan, &place, &trial.stubs[which]), "no stub");
    check(!(limits & LIMIT_REAL_CALLS) || !plan->imitates_call, "a call under a shadow stack");
    if (plan->may_relay)
        shortcut_relay(trial.image, plan, place.bias, place.start, &trial.stubs[which],
                       &trial.stubs[which].edits);
}

static void plan_direct_calls(size_t which)
{
    AUTO_VEC direct_call_vec calls = {0};
    if (trial.plans[which])
        shortcut_find_calls(trial.planner, trial.plans[which], &calls);
    VEC_EACH (call, &calls)
        for (size_t i = 0; i < FINISH; i++)
            if (trial.plans[i] && trial.plans[i]->site == call->callee &&
                shortcut_may_lead_to(trial.plans[i]))
                VEC_PUSH(&trial.stubs[FINISH - 1].edits, shortcut_call(trial.image, call, (uint64_t)loaded(0),
                                                                       RUN_ADDR((uint64_t)arena->stubs[i])));
}

static void end_trial(void)
{
    for (size_t i = 0; i < FINISH; i++)
        stub_free(&trial.stubs[i]);
    planner_free(trial.planner);
    VEC_FREE(&trial.sites);
    image_close(trial.image);
    memset(&trial, 0, sizeof trial);
}

static void begin_trial(uint64_t seed, bool may_loop, unsigned limits, uint8_t details)
{
    end_trial();
    trial.seed = seed;
    library_generate(&trial.library, seed, may_loop);
    memcpy(arena->library, trial.library.bytes, LIBRARY_SIZE);
    assert_null(image_open_memory(trial.library.bytes, LIBRARY_SIZE, "generated", &trial.image));
    size_t count = 0;
    struct image_function *functions = (struct image_function *)image_functions(trial.image, &count);
    trial.is_compiled = may_loop && seed % 3 == 0;
    for (size_t i = 0; i < count; i++)
        functions[i].has_unwind = trial.is_compiled;
    sites_find(trial.image, &(struct selection){0}, 0, &trial.sites);
    VEC_EACH (site, &trial.sites)
        site->details = details;
    trial.has_twins = seed % 5 < 2;
    assert_null(planner_create(trial.image, &trial.sites, &trial.planner));
    for (size_t which = 0; which < FINISH; which++)
        plan_function(which, limits);
    for (size_t which = 0; which < FINISH; which++)
        plan_direct_calls(which);
}

/* With `expected`, the code is also run after each edit. */
static void make_edits(const struct outcome *expected)
{
    for (size_t which = 0; which < FINISH; which++)
        VEC_EACH (edit, &trial.stubs[which].edits) {
            void *code = (void *)edit->address.value;
            check(edit->length <= EDIT_MAX && !memcmp(code, edit->before, edit->length), "edits overlap");
            memcpy(code, edit->after, edit->length);
            if (expected)
                check_run(expected);
        }
}

static void run_original(struct outcome *state)
{
    memcpy(arena->library, trial.library.bytes, DATA_AT);
    for (size_t which = 0; which < FINISH; which++)
        if (trial.stubs[which].size)
            memcpy(arena->stubs[which], trial.stubs[which].code, trial.stubs[which].size);
    run(state);
}

static uint64_t seeds(void)
{
    const char *wanted = getenv("TRIPLINE_TEST_SEEDS");
    return wanted ? strtoull(wanted, NULL, 10) : 2500;
}

/* cmocka sets its own handlers before each test. */
static void catch_signals(void)
{
    static const int numbers[] = {SIGUSR1, SIGTRAP, SIGILL, SIGSEGV, SIGBUS};
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        assert_int_equal(sigaction(numbers[i], &action, NULL), 0);
}

struct coverage {
    uint64_t methods[METHOD_NONE + 1], redirects[REDIRECT_TRAP + 1], calls, saved_flags, relays, direct_calls;
};

static struct coverage compare_patched_with_original(unsigned limits)
{
    struct coverage seen = {0};
    catch_signals();
    for (uint64_t seed = 0; seed < seeds(); seed++) {
        begin_trial(seed, true, limits, 0);
        for (unsigned round = 0; round < 3; round++) {
            unsigned entered = round == 1 ? SIDE : SUBJECT;
            choose_start(entered);
            struct outcome expected = trial.start;
            run_original(&expected);
            make_edits(round == 0 ? &expected : NULL);
            check_run(&expected);
            check_counts(&expected, entered);
        }
        const struct plan *plan = trial.plans[SUBJECT];
        seen.methods[plan ? plan->method : METHOD_NONE]++;
        for (size_t i = 0; plan && i < plan->redirect_count; i++)
            seen.redirects[plan->redirects[i].kind]++;
        seen.calls += plan && plan->imitates_call;
        seen.relays += plan && plan->may_relay;
        VEC_EACH (edit, &trial.stubs[FINISH - 1].edits)
            seen.direct_calls += edit->phase == PHASE_CALLER;
        seen.saved_flags += plan && plan->keeps_flags;
    }
    return seen;
}

static void patched_code_does_the_same_after_each_edit_and_counts_exactly(UNUSED_STATE)
{
    struct coverage seen = compare_patched_with_original(0);
    for (enum method method = 0; method < METHOD_NONE; method++)
        assert_true(seen.methods[method] >= 5);
    for (size_t kind = 0; kind < COUNT_OF(seen.redirects); kind++)
        assert_true(seen.redirects[kind] >= 5);
    assert_true(seen.calls >= 5 && seen.saved_flags >= 5 && seen.relays >= 5 && seen.direct_calls >= 5);
    assert_true(seen.methods[METHOD_NONE] < seeds() / 100);
}

static void so_it_does_under_every_limit(UNUSED_STATE)
{
    struct coverage seen = compare_patched_with_original(LIMIT_NARROW | LIMIT_REAL_CALLS | LIMIT_UNATTENDED);
    assert_true(seen.methods[METHOD_JUMP] >= 5 && seen.methods[METHOD_HOP] >= 5);
    assert_int_equal(seen.methods[METHOD_WIDE], 0);
}

/* Within a phase, any order must do. */
static void shuffle_edits(edit_vec *edits)
{
    for (size_t done = 0; done < edits->count; done++) {
        struct edit *next = &edits->items[done + below(&trial.library, edits->count - done)];
        for (struct edit *edit = edits->items + done; edit != edits->items + edits->count; edit++)
            next = edit->phase < next->phase ? edit : next;
        struct edit chosen = *next;
        *next = edits->items[done];
        edits->items[done] = chosen;
    }
}

/* What goes into a block comes out of it. */
static void check_passages(const struct outcome *expected)
{
    const struct chart *chart = &trial.plans[SUBJECT]->replica->chart;
    uint64_t helper_returns = 0;
    for (uint32_t block = 0; block < chart->blocks.count; block++) {
        uint64_t in = 0, out = 0;
        VEC_EACH (edge, &chart->edges) {
            size_t index = (size_t)(edge - chart->edges.items);
            uint64_t count = index ? arena->passages[SUBJECT][index] : arena->counters[SUBJECT];
            in += edge->to == block ? count : 0;
            out += edge->from == block ? count : 0;
        }
        enum chart_end end = chart->blocks.items[block].end;
        check(in == out || (end != CHART_END_ONWARD && end != CHART_END_BRANCH), "a block's edges");
        helper_returns += end == CHART_END_CALL ? in : 0;
    }
    check(helper_returns == expected->data.helper_calls + expected->data.recursive_calls, "the call sites");
}

static void a_replica_does_the_same_after_each_door_and_counts_every_edge(UNUSED_STATE)
{
    uint64_t replicas = 0, lengths[EDIT_MAX] = {0}, late_doors = 0;
    catch_signals();
    for (uint64_t seed = 0; seed < seeds(); seed++) {
        begin_trial(seed, true, seed % 7 ? 0 : LIMIT_NARROW, DETAIL_BLOCKS);
        const struct replica *replica = trial.plans[SUBJECT] ? trial.plans[SUBJECT]->replica : NULL;
        if (!replica)
            continue;
        shuffle_edits(&trial.stubs[SUBJECT].edits);
        for (unsigned round = 0; round < 3; round++) {
            choose_start(SUBJECT);
            struct outcome expected = trial.start;
            run_original(&expected);
            trial.watermark = round; /* before the entry's door, this sends calls to the twin */
            make_edits(&expected);
            check_counts(&expected, SUBJECT);
            check_passages(&expected);
        }
        replicas++;
        VEC_EACH (door, &replica->doors) {
            lengths[door->length]++;
            late_doors += door->round > 1;
        }
    }
    assert_true(replicas >= seeds() / 5);
    assert_true(lengths[1] >= 5 && lengths[2] >= 5 && lengths[5] >= 5 && late_doors >= 5);
}

/* Returns whether control came to the mark. */
static bool check_rewinding_at(const struct mark *mark)
{
    choose_start(SUBJECT);
    struct outcome probe = trial.start, expected = trial.start;
    disturb(&expected.data);
    run_original(&expected);
    make_edits(NULL);
    arena->stubs[SUBJECT][mark->offset] = INT3;
    trial.interrupt_at = mark;
    run(&probe);
    if (trial.interrupt_at) {
        arena->stubs[SUBJECT][mark->offset] = trial.stubs[SUBJECT].code[mark->offset];
        trial.interrupt_at = NULL;
        return false;
    }
    arena->stubs[SUBJECT][mark->offset] = INT3;
    trial.interrupt_at = mark;
    check_run(&expected);
    check_counts(&expected, SUBJECT);
    check(!trial.rewound_wrongly, "a register that unwinders need");
    return true;
}

static void a_rewound_thread_is_as_if_it_had_not_yet_entered(UNUSED_STATE)
{
    uint64_t undone = 0;
    catch_signals();
    for (uint64_t seed = 0; seed < 3 * seeds(); seed++) {
        begin_trial(seed, false, 0, 0);
        VEC_EACH (mark, &trial.stubs[SUBJECT].marks)
            if ((mark->kind == MARK_MOVED || mark->kind == MARK_PUSHED) &&
                rewind_find(trial.planner, trial.plans[SUBJECT], mark->original, &trial.rewind))
                undone += check_rewinding_at(mark) && trial.rewind.stack_growth;
    }
    assert_true(undone >= seeds() / 20);
}

static int set_up(UNUSED_STATE)
{
    static char signal_stack[1 << 16];
    arena = mmap(NULL, sizeof *arena, PROT_READ | PROT_WRITE | PROT_EXEC,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
    return arena == MAP_FAILED ||
           sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
}

static int tear_down(UNUSED_STATE)
{
    end_trial();
    return munmap(arena, sizeof *arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patched_code_does_the_same_after_each_edit_and_counts_exactly),
        cmocka_unit_test(so_it_does_under_every_limit),
        cmocka_unit_test(a_replica_does_the_same_after_each_door_and_counts_every_edge),
        cmocka_unit_test(a_rewound_thread_is_as_if_it_had_not_yet_entered),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
