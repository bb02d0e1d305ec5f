#include "tracer/front/frames.h"

/* As many as the largest copy of a stack can hold, so this only ends a walk that goes in circles. */
#define FRAMES_MAX 4096

static struct writer *writer_of(const struct framer *framer)
{
    return framer->locator->catalog->ledger->writer;
}

static frame_ref write_frame(const struct framer *framer, const struct spot *spot)
{
    CLEANUP(source_scopes_free) source_scope_vec scopes = {0};
    if (spot->place.code)
        source_scopes_of_address(module_source(spot->module), ELF_ADDR(spot->address.value - spot->is_return),
                                 &scopes);
    else
        VEC_PUSH(&scopes, (struct source_scope){.place = spot->place.source});
    AUTO_VEC VEC(struct scope_row) rows = {0};
    VEC_EACH (scope, &scopes)
        VEC_PUSH(&rows, (struct scope_row){scope->inlined, scope->place.file, scope->place.line});
    function_keep_own_code(spot->place.function, KEEP_SURELY);
    return writer_add_frame(writer_of(framer),
                            &(struct frame_row){.function = function_row(spot->place.function),
                                                .address = spot->address,
                                                .scopes = rows.items,
                                                .scope_count = rows.count});
}

void frames_add(struct framer *framer, const struct spot *spot, struct frames *frames)
{
    const uint64_t key[] = {(uintptr_t)spot->place.function, spot->address.value, spot->is_return};
    union map_value *row = map_put(&framer->rows, hash_bytes(0, key, sizeof key));
    if (!row->number)
        row->number = write_frame(framer, spot).value;
    VEC_PUSH(&frames->all, (frame_ref){(uint32_t)row->number});
}

void frames_add_kernel(struct framer *framer, const struct record_stack *stack, size_t first,
                       struct frames *frames)
{
    for (size_t i = first; i < stack->kernel.count; i++) {
        struct spot spot = spot_in_kernel(framer->locator, stack->kernel.items[i], i > 0);
        frames_add(framer, &spot, frames);
    }
}

/* The chain of frame pointers skips the caller of each function that has not set one. So the tables lead up
 * to where the chain begins, as far as the copy allows. */
static void follow_chain(struct framer *framer, struct climber *climber, const struct record_stack *stack,
                         struct frames *frames)
{
    uint64_t head = stack->registers.values[DWARF_FRAME_POINTER];
    while (frames->all.count < FRAMES_MAX && !climber_may_have_frame(climber) &&
           walk_sp(&climber->walk).value != head && climber_go_up(climber))
        frames_add(framer, &climber->spot, frames);
    const struct registers *registers = &climber->walk.registers;
    if (climber_is_at_first_frame(climber) || !registers_have(registers, DWARF_FRAME_POINTER) ||
        registers->values[DWARF_FRAME_POINTER] != head)
        return;
    for (size_t i = 1; i < stack->user.count && climber_jump(climber, stack->user.items[i]); i++)
        frames_add(framer, &climber->spot, frames);
}

/* The C library's start-up code keeps no frame pointers, so a chain ends one step into it. */
static bool ends_chain(const struct spot *spot)
{
    const char *symbol = spot->place.code ? spot->place.code->symbol : NULL;
    return symbol && (strcmp(symbol, "start_thread") == 0 || strncmp(symbol, "__libc_start_", 13) == 0);
}

/* While a thread exits or replaces its program, it has no user-mode stack. */
static bool has_left_user_mode(struct locator *locator, const struct record_stack *stack)
{
    for (size_t i = 0; i < stack->kernel.count; i++) {
        const char *name = locator_kernel_name(locator, RUN_ADDR(stack->kernel.items[i].value - (i > 0)));
        if (strcmp(name, "do_exit") == 0 || strcmp(name, "bprm_execve") == 0 || strstr(name, "do_execveat"))
            return true;
    }
    return false;
}

void frames_add_callers(struct framer *framer, struct climber *climber, const struct record_stack *stack,
                        struct frames *frames)
{
    if (stack->user.count)
        follow_chain(framer, climber, stack, frames);
    else
        while (frames->all.count < FRAMES_MAX && climber_go_up(climber))
            frames_add(framer, &climber->spot, frames);
    frames->is_truncated = !climber_is_at_first_frame(climber) &&
                           !(stack->user.count && ends_chain(&climber->spot)) &&
                           (stack->size || !has_left_user_mode(framer->locator, stack));
}

void frames_add_user(struct framer *framer, struct climber *climber, const struct record_stack *stack,
                     struct frames *frames)
{
    if (climber) {
        frames_add(framer, &climber->spot, frames);
        frames_add_callers(framer, climber, stack, frames);
    } else {
        frames->is_truncated = stack->has_user_mode && !has_left_user_mode(framer->locator, stack);
    }
}

stack_ref frames_write(const struct framer *framer, const struct frames *frames)
{
    if (!frames->all.count)
        return (stack_ref){0};
    return writer_add_stack(writer_of(framer), frames->all.items, frames->all.count, frames->is_truncated);
}
