#include "tracer/front/climb.h"

#include "image/x86_64/prologue.h"
#include "tracer/naming/first_frame.h"

/* How much a routine of tripline's may have pushed since a stub called it. */
#define RUNTIME_FRAME_BYTES 160
#define ENDBR_BYTES 4

static const struct cfi_row *row_of(const struct spot *spot)
{
    return spot->module ? module_cfi_row(spot->module, ELF_ADDR(spot->address.value - spot->is_return))
                        : NULL;
}

/* Whether nothing of the function has run yet. */
static bool is_entry(const struct spot *spot, uint64_t past)
{
    const struct image_function *code = spot->place.code;
    return code && !spot->is_return && spot->address.value - code->address.value == past;
}

static bool leave_runtime(struct climber *climber)
{
    for (uint64_t depth = 0; depth < RUNTIME_FRAME_BYTES; depth += RETURN_ADDRESS_BYTES) {
        struct walk caller = climber->walk;
        walk_pop(&caller, depth);
        const struct region *piece =
            walk_by_return(&caller) ? layout_stub_at(&climber->process->layout, walk_ip(&caller)) : NULL;
        if (piece && piece->module && piece->pushed) {
            climber->walk = caller;
            climber->spot = spot_in_process(climber->locator, climber->process, walk_ip(&caller), false);
            return true;
        }
    }
    return false;
}

static bool arrive(struct climber *climber, bool is_return)
{
    climber->spot = spot_in_process(climber->locator, climber->process, walk_ip(&climber->walk), is_return);
    if (climber->spot.kind == SPOT_RUNTIME && (is_return || !leave_runtime(climber)))
        return false;
    walk_pop(&climber->walk, climber->spot.pushed);
    return climber->spot.kind != SPOT_NOWHERE && !(is_return && climber->spot.is_stub);
}

bool climber_begin(struct climber *climber, struct locator *locator, struct process *process,
                   const struct record_stack *stack, bool in_trap)
{
    *climber = (struct climber){.locator = locator,
                                .process = process,
                                .walk = walk_begin(&stack->registers, stack->bytes, stack->size)};
    if (!stack->registers.known || !arrive(climber, false))
        return false;
    /* The int3 stood for an instruction that has yet to run. */
    if (!in_trap || climber->spot.is_stub ||
        !(is_entry(&climber->spot, 1) || is_entry(&climber->spot, ENDBR_BYTES + 1)))
        return true;
    climber->walk.registers.values[DWARF_RETURN_ADDRESS]--;
    return arrive(climber, false);
}

static bool is_by_frame_pointer(const struct cfi_row *row)
{
    return row->cfa.kind == CFI_REGISTER && row->cfa.base == DWARF_FRAME_POINTER;
}

/* Of a thread that is looked at without being stopped, only the stack and instruction pointers are known. */
static void infer_frame_pointer(struct climber *climber)
{
    const struct spot *spot = &climber->spot;
    uint64_t depth = 0;
    if (!registers_have(&climber->walk.registers, DWARF_FRAME_POINTER) && spot->place.code &&
        prologue_depth(spot->module->image, spot->place.code, &depth))
        registers_set(&climber->walk.registers, DWARF_FRAME_POINTER, walk_sp(&climber->walk).value + depth);
}

/* lld writes no tables for its PLT. */
static bool has_pushed_nothing(const struct spot *spot)
{
    if (spot->place.code || spot->is_return || !spot->module || !spot->module->image)
        return is_entry(spot, 0);
    return strcmp(image_gap_name(spot->module->image, spot->address), "[plt]") == 0;
}

/* It has no tables, and takes one word of stack before its call. That is a frame only if the frame pointer
 * points at it. */
static bool is_frameless_python(const struct climber *climber)
{
    const struct walk *walk = &climber->walk;
    return climber->spot.is_python && climber->spot.is_return &&
           (!registers_have(&walk->registers, DWARF_FRAME_POINTER) ||
            walk->registers.values[DWARF_FRAME_POINTER] != walk_sp(walk).value);
}

static bool step(struct climber *climber, const struct cfi_row *row)
{
    if (is_frameless_python(climber)) {
        walk_pop(&climber->walk, RETURN_ADDRESS_BYTES);
        return walk_by_return(&climber->walk);
    }
    if (!row && has_pushed_nothing(&climber->spot))
        return walk_by_return(&climber->walk);
    if (!row || is_by_frame_pointer(row))
        infer_frame_pointer(climber);
    return row ? walk_by_row(&climber->walk, row) : walk_by_frame_pointer(&climber->walk);
}

/* Above these lies whatever was on the thread's own stack before. */
static bool has_switched_stacks(const struct spot *spot)
{
    static const char *const switchers[] = {"runtime.systemstack", "runtime.mcall", "runtime.morestack",
                                            "runtime.sigtramp"};
    const struct image_function *code = spot->place.code;
    for (size_t i = 0; code && code->is_go && code->symbol && i < COUNT_OF(switchers); i++)
        if (is_go_function(code->symbol, switchers[i]))
            return true;
    return false;
}

bool climber_go_up(struct climber *climber)
{
    const struct cfi_row *row = row_of(&climber->spot);
    struct climber caller = *climber;
    if ((row && row->is_outermost) || has_switched_stacks(&climber->spot) || !step(&caller, row) ||
        !arrive(&caller, !(row && row->is_signal)))
        return false;
    *climber = caller;
    return true;
}

bool climber_jump(struct climber *climber, run_addr address)
{
    struct climber caller = *climber;
    caller.walk = (struct walk){0};
    registers_set(&caller.walk.registers, DWARF_RETURN_ADDRESS, address.value);
    if (!arrive(&caller, true))
        return false;
    *climber = caller;
    return true;
}

bool climber_is_at_first_frame(const struct climber *climber)
{
    const struct cfi_row *row = row_of(&climber->spot);
    const struct image_function *code = climber->spot.place.code;
    return (row && row->is_outermost) ||
           (code && code->is_go && code->symbol && is_first_frame(code->symbol));
}

bool climber_may_have_frame(const struct climber *climber)
{
    const struct cfi_row *row = row_of(&climber->spot);
    return row ? is_by_frame_pointer(row) : !has_pushed_nothing(&climber->spot);
}
