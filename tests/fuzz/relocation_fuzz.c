/* Plans arbitrary bytes as functions, and reads the stubs and the edits back with Capstone.
 * The input is a byte of plan limits, a byte of options, and the code. */
#include "image/flow.h"
#include "image/x86_64/length.h"
#include "patcher/rewind.h"
#include "patcher/shortcut.h"
#include "patcher/x86_64/opcodes.h"
#include "tests/fuzz/code.h"

#include <capstone/capstone.h>

#define BIAS UINT64_C(0x555500000000)
#define STUB_AT (BIAS - 0x400000)
#define ROUTINE RUN_ADDR(0x7f0000000000)
#define PUSH_SIZE 6

enum option {
    IS_COMPILED = 1,
    IS_GO = 2,
    WITH_BLOCKS = 4,
    WITH_TIME = 8,
    WITH_POINTS = 16,
    IS_SHARED = 32,
    HAS_TWIN = 64,
};

struct trial {
    struct library library;
    struct image *image;
    struct planner *planner;
    const struct plan *plan;
    struct stub stub;
    bool is_edited[LIBRARY_SIZE];
};

struct decoded {
    struct x86_shape shape;
    const uint8_t *bytes;
    uint64_t end, target;
};

static void confirm_target(const struct decoded *decoded)
{
    static csh capstone;
    static cs_insn *found;
    if (!found) {
        REQUIRE(!cs_open(CS_ARCH_X86, CS_MODE_64, &capstone) &&
                !cs_option(capstone, CS_OPT_DETAIL, CS_OPT_ON));
        found = cs_malloc(capstone);
    }
    const uint8_t *code = decoded->bytes;
    size_t left = decoded->shape.length;
    uint64_t at = decoded->end - left;
    /* It cuts a target to 16 or 32 bits after a size prefix, which processors do not. */
    if (memchr(code, 0x66, decoded->shape.opcode_at) || !cs_disasm_iter(capstone, &code, &left, &at, found) ||
        left)
        return;
    const cs_x86 *detail = &found->detail->x86;
    for (const cs_x86_op *operand = detail->operands; operand < detail->operands + detail->op_count;
         operand++)
        if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP)
            REQUIRE(decoded->target == decoded->end + (uint64_t)operand->mem.disp);
        else if (operand->type == X86_OP_IMM && decoded->shape.offset_size)
            REQUIRE(decoded->target == (uint64_t)operand->imm);
}

static struct decoded decode(const uint8_t *bytes, size_t available, uint64_t address)
{
    struct decoded decoded = {.bytes = bytes};
    REQUIRE(x86_measure(bytes, available, &decoded.shape));
    decoded.end = address + decoded.shape.length;
    if (decoded.shape.offset_size || decoded.shape.rip_disp_at)
        decoded.target = x86_target(bytes, &decoded.shape, address);
    return decoded;
}

static struct decoded original_at(const struct trial *trial, elf_addr at)
{
    REQUIRE(at.value >= TEXT_AT && at.value < trial->library.at);
    return decode(trial->library.bytes + at.value, trial->library.at - at.value, BIAS + at.value);
}

static struct decoded copy_at(const struct trial *trial, uint64_t offset)
{
    REQUIRE(offset < trial->stub.size);
    return decode(trial->stub.code + offset, trial->stub.size - offset, STUB_AT + offset);
}

static bool has_mark(const struct stub *stub, uint64_t offset, uint64_t original)
{
    for (size_t i = VEC_PARTITION_POINT(&stub->marks, mark, mark->offset < offset);
         i < stub->marks.count && stub->marks.items[i].offset == offset; i++)
        if (stub->marks.items[i].original.value + BIAS == original)
            return true;
    return false;
}

/* Whether going to `address` is as good as going to `original`. */
static bool stands_for(const struct trial *trial, uint64_t address, uint64_t original)
{
    const struct site *site = trial->plan->site;
    uint64_t offset = address - STUB_AT;
    bool is_entry = original == site->function->address.value + BIAS;
    bool skips_lock = offset - 1 < trial->stub.size && trial->stub.code[offset - 1] == PREFIX_LOCK;
    return address == original || has_mark(&trial->stub, offset, original) ||
           (is_entry && has_mark(&trial->stub, offset, site->at.value + BIAS)) ||
           (skips_lock && has_mark(&trial->stub, offset - 1, original - 1));
}

static bool goes_on(const struct decoded *decoded)
{
    enum x86_kind kind = decoded->shape.kind;
    return kind != X86_JUMP && kind != X86_JUMP_INDIRECT && kind != X86_RETURN && kind != X86_TRAP;
}

/* `flipped` are the bits of the ModRM byte that differ. */
static void check_same(const struct decoded *original, const struct decoded *copy, uint8_t flipped)
{
    const struct x86_shape *shape = &original->shape;
    REQUIRE(copy->shape.length == shape->length && copy->target == original->target);
    for (unsigned i = 0; i < shape->length; i++)
        if (!shape->rip_disp_at || i - shape->rip_disp_at >= sizeof(int32_t))
            REQUIRE(copy->bytes[i] == (original->bytes[i] ^ (i == shape->opcode_at + 1U ? flipped : 0)));
}

static void check_call(const struct trial *trial, const struct mark *mark, const struct decoded *call)
{
    const struct mark *last = trial->stub.marks.items + trial->stub.marks.count - 1;
    while (mark->kind != MARK_PUSHED || copy_at(trial, mark->offset).shape.kind == X86_PLAIN)
        REQUIRE(mark++ < last);
    struct decoded push = copy_at(trial, mark->offset - PUSH_SIZE), jump = copy_at(trial, mark->offset);
    REQUIRE(memcmp(push.bytes, "\xff\x35", 2) == 0 &&
            push.target - STUB_AT + sizeof call->end <= trial->stub.size);
    REQUIRE(memcmp(trial->stub.code + (push.target - STUB_AT), &call->end, sizeof call->end) == 0);
    if (call->shape.kind == X86_CALL)
        REQUIRE(jump.shape.kind == X86_JUMP && jump.target == call->target);
    else
        check_same(call, &jump, 0x30);
}

static unsigned condition_of(const struct decoded *branch)
{
    return branch->bytes[branch->shape.length - branch->shape.offset_size - 1] & 0x0f;
}

static void check_fork(const struct trial *trial, const struct decoded *original, struct decoded copy)
{
    REQUIRE(copy.shape.kind == original->shape.kind);
    uint64_t taken = copy.target, passed = copy.end;
    if (copy.shape.kind == X86_SHORT_BRANCH) {
        REQUIRE(memcmp(copy.bytes, original->bytes, copy.shape.length - 1U) == 0);
        taken = copy_at(trial, taken - STUB_AT).target;
        passed = copy_at(trial, passed - STUB_AT).target;
    } else if (copy.shape.kind == X86_BRANCH && condition_of(&copy) != condition_of(original)) {
        REQUIRE(condition_of(&copy) == (condition_of(original) ^ 1));
        taken = copy.end;
        passed = copy.target;
    }
    REQUIRE(stands_for(trial, taken, original->target) && stands_for(trial, passed, original->end));
}

static void check_moved(const struct trial *trial, const struct mark *mark)
{
    struct decoded original = original_at(trial, mark->original), copy = copy_at(trial, mark->offset);
    confirm_target(&original);
    confirm_target(&copy);
    if (original.shape.kind == X86_CALL || original.shape.kind == X86_CALL_INDIRECT) {
        check_call(trial, mark, &original);
    } else if (original.shape.kind == X86_JUMP) {
        REQUIRE(
            stands_for(trial, trial->plan->replica ? STUB_AT + mark->offset : copy.target, original.target));
    } else if (original.shape.offset_size) {
        check_fork(trial, &original, copy);
    } else {
        check_same(&original, &copy, 0);
        /* What follows a system call in a replica is a door. */
        if (goes_on(&original) && original.shape.kind != X86_SYSCALL)
            REQUIRE(stands_for(trial, copy.end, original.end));
    }
}

/* Instructions lead from each mark exactly to the next, unless they jump. A hop steps over an address. */
static void check_decodes(const struct trial *trial, uint64_t start, uint64_t end)
{
    while (start < end) {
        struct decoded decoded = copy_at(trial, start);
        bool is_hop = decoded.bytes[0] == OP_HOP;
        start = (is_hop ? decoded.target : decoded.end) - STUB_AT;
        if (!goes_on(&decoded) && !is_hop)
            break;
    }
    REQUIRE(start <= end);
}

static void check_marks(const struct trial *trial)
{
    const struct stub *stub = &trial->stub;
    VEC_EACH (mark, &stub->marks) {
        bool is_last = mark + 1 == stub->marks.items + stub->marks.count;
        check_decodes(trial, mark->offset, is_last ? stub->size : mark[1].offset);
        if (mark->kind == MARK_MOVED || mark->kind == MARK_TRAPPED)
            check_moved(trial, mark);
        if (mark->kind == MARK_LEAVING)
            REQUIRE(copy_at(trial, mark->offset).target == mark->original.value + BIAS);
        struct rewind rewind;
        if (mark->kind == MARK_MOVED && !trial->plan->replica &&
            rewind_find(trial->planner, trial->plan, mark->original, &rewind))
            for (size_t i = 0; i < REWIND_REGISTERS; i++)
                REQUIRE(rewind.saved_at[i] <= rewind.stack_growth);
    }
}

/* Every plan of a binary may be applied at once. */
static void claim(struct trial *trial, const struct edit *edit)
{
    uint64_t at = edit->address.value - BIAS;
    REQUIRE(edit->length && edit->length <= EDIT_MAX && at >= TEXT_AT &&
            at + edit->length <= trial->library.at);
    REQUIRE(memcmp(edit->before, trial->library.bytes + at, edit->length) == 0);
    REQUIRE(!memchr(trial->is_edited + at, true, edit->length));
    memset(trial->is_edited + at, true, edit->length);
}

static void check_edit(struct trial *trial, const struct edit *edit)
{
    claim(trial, edit);
    if (edit->length == TRAP_SIZE || edit_is_island(edit))
        return;
    struct decoded jump = decode(edit->after, edit->length, edit->address.value);
    uint64_t target = jump.target;
    VEC_EACH (island, &trial->stub.edits)
        if (edit_is_island(island) && island->address.value == jump.target)
            target = decode(island->after, island->length, jump.target).target;
    REQUIRE(jump.shape.length == edit->length && target - STUB_AT < trial->stub.size);
    if (edit->phase == PHASE_REDIRECT)
        REQUIRE(stands_for(trial, target, original_at(trial, run_to_elf(edit->address, BIAS)).target));
    else
        REQUIRE(jump.shape.kind == X86_JUMP && stands_for(trial, target, edit->address.value));
}

static bool is_dealt_with(const struct plan *plan, uint64_t jump)
{
    for (size_t i = 0; i < plan->redirect_count; i++)
        if (plan->redirects[i].from.value == jump)
            return true;
    return jump - plan->site->at.value < plan->moved;
}

/* No jump or call may land in the middle of the patch, unless it may be data. Before a watched system call,
 * one into the middle of the first instruction is taken for data. */
static void check_arrivals(const struct trial *trial)
{
    const struct plan *plan = trial->plan;
    const uint8_t *code = trial->library.bytes;
    if (plan->site->before_syscall && !plan->site->counts &&
        original_at(trial, plan->site->at).shape.length >= plan->changed)
        return;
    size_t count = 0;
    const struct image_function *functions = image_functions(trial->image, &count);
    for (size_t i = 0; i < count; i++) {
        if (!flow_is_all_code(image_flow(trial->image), &functions[i]))
            continue;
        uint64_t at = functions[i].address.value, end = at + functions[i].size;
        for (struct x86_shape shape; at < end && x86_measure(code + at, end - at, &shape); at += shape.length)
            if (shape.offset_size &&
                x86_target(code + at, &shape, at) - plan->site->at.value - 1 < plan->changed - 1U)
                REQUIRE(is_dealt_with(plan, at));
    }
}

static void check_shortcuts(struct trial *trial)
{
    const struct plan *plan = trial->plan;
    AUTO_VEC edit_vec edits = {0};
    if (plan->may_relay) {
        shortcut_relay(trial->image, plan, BIAS, RUN_ADDR(STUB_AT), &trial->stub, &edits);
        const struct edit *relay = &edits.items[0], *turn = &edits.items[1];
        claim(trial, relay);
        REQUIRE(decode(turn->after, turn->length, turn->address.value).target == relay->address.value);
        REQUIRE(decode(relay->after, relay->length, relay->address.value).end ==
                BIAS + plan->site->at.value + plan->moved);
    }
    AUTO_VEC direct_call_vec calls = {0};
    shortcut_find_calls(trial->planner, plan, &calls);
    VEC_EACH (call, &calls) {
        struct edit edit = shortcut_call(trial->image, call, BIAS, RUN_ADDR(STUB_AT));
        REQUIRE(edit.length <= EDIT_MAX &&
                decode(edit.after, edit.length, edit.address.value).target == STUB_AT);
        REQUIRE(original_at(trial, call->at).target == BIAS + call->callee->function->address.value);
    }
}

static struct stub_place place_for(unsigned limits, unsigned options)
{
    static struct probe probe_list[] = {
        {.kind = PROBE_ENTRY, .value_count = 1},
        {.kind = PROBE_RETURN, .value_count = 1, .values = {{.source = PROBE_RETVAL}}}};
    static struct hook hook = {.routines = {1, 1, 1, 1}};
    static const user_probe_vec probes = {probe_list, COUNT_OF(probe_list), 0};
    static const hook_vec hooks = {&hook, 1, 0};
    return (struct stub_place){.bias = BIAS,
                               .start = RUN_ADDR(STUB_AT),
                               .shared = options & IS_SHARED,
                               .edges.routine = limits & LIMIT_EDGES ? ROUTINE : RUN_ADDR(0),
                               .replica.has_twin = options & HAS_TWIN,
                               .probes = {&probes, ROUTINE, 1},
                               .hooks = {&hooks, ROUTINE, ROUTINE}};
}

static void check_plan(struct trial *trial, struct stub_place place)
{
    const struct plan *plan = trial->plan;
    bool is_in_reach = stub_build(trial->planner, plan, &place, &trial->stub);
    REQUIRE(plan->replica || plan->site->probes || trial->stub.size <= STUB_MAX);
    AUTO_STUB struct stub far = {0};
    place.start = ROUTINE;
    stub_build(trial->planner, plan, &place, &far);
    REQUIRE(far.size == trial->stub.size);
    if (!is_in_reach)
        return;
    check_marks(trial);
    VEC_EACH (edit, &trial->stub.edits)
        check_edit(trial, edit);
    if (!plan->replica)
        check_arrivals(trial);
    check_shortcuts(trial);
}

static void find_sites(struct image *image, unsigned options, site_vec *sites)
{
    size_t count = 0;
    struct image_function *functions = (struct image_function *)image_functions(image, &count);
    for (size_t i = 0; i < count; i++) {
        functions[i].has_unwind = options & IS_COMPILED;
        functions[i].is_go = options & IS_GO;
    }
    sites_find(image, &(struct selection){0}, BIAS, sites);
    VEC_EACH (site, sites) {
        unsigned wanted = site->counts ? options : 0;
        site->details =
            (uint8_t)((wanted & WITH_BLOCKS ? DETAIL_BLOCKS : 0) | (wanted & WITH_TIME ? DETAIL_TIME : 0) |
                      (wanted & WITH_POINTS ? DETAIL_POINTS : 0));
        site->probes = wanted & WITH_POINTS ? 3 : 0;
        site->hooks = (wanted & (WITH_POINTS | IS_GO)) == WITH_POINTS;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    unsigned limits = data[0] % PLAN_LIMITS, options = data[1];
    AUTO_FREE struct trial *trial = NEW(struct trial);
    AUTO_IMAGE struct image *image = trial->image = image_of_code(&trial->library, data + 2, size - 2);
    AUTO_VEC site_vec sites = {0};
    find_sites(image, options, &sites);
    REQUIRE(!planner_create(image, &sites, &trial->planner));
    VEC_EACH (site, &sites) {
        trial->plan = planner_plan(trial->planner, site, limits);
        REQUIRE(trial->plan->method != METHOD_NONE || trial->plan->why_not);
        if (trial->plan->method != METHOD_NONE)
            check_plan(trial, place_for(limits, options));
    }
    stub_free(&trial->stub);
    planner_free(trial->planner);
    return 0;
}
