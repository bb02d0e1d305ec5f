/* Which calls do not return. Compilers put unrelated code right after them, so taking one for an ordinary
 * call would make up edges, and with them loops. */
#include "image/x86_64/listing.h"

#include <fnmatch.h>

/* Of tail jumps, followed to see whether their end returns. */
#define MAX_DEPTH 8

static bool is_named_final(const char *symbol)
{
    static const char *const names[] = {"abort",
                                        "exit",
                                        "_exit",
                                        "_Exit",
                                        "quick_exit",
                                        "err",
                                        "errx",
                                        "verr",
                                        "verrx",
                                        "pthread_exit",
                                        "thrd_exit",
                                        "longjmp",
                                        "_longjmp",
                                        "siglongjmp",
                                        "__longjmp_chk",
                                        "__assert_fail",
                                        "__assert",
                                        "__stack_chk_fail",
                                        "__chk_fail",
                                        "__fortify_fail",
                                        "__cxa_throw",
                                        "__cxa_rethrow",
                                        "__cxa_bad_cast",
                                        "__cxa_bad_typeid",
                                        "_Unwind_Resume",
                                        "_ZSt9terminatev",
                                        "__cxa_call_unexpected",
                                        "__cxa_call_terminate",
                                        "__cxa_throw_bad_array_new_length",
                                        "__assert_perror_fail",
                                        "__pthread_unwind_next"};
    static const char *const globs[] = {"_ZSt[1-9][0-9]__throw_*",      "_ZSt17rethrow_exception*",
                                        "_ZSt21__glibcxx_assert_fail*", "_gfortran_stop_*",
                                        "_gfortran_error_stop_*",       "_gfortran_runtime_error*",
                                        "_gfortran_os_error*"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (*symbol == *names[i] && strcmp(symbol, names[i]) == 0)
            return true;
    for (size_t i = 0; i < COUNT_OF(globs); i++)
        if (strncmp(symbol, globs[i], strlen("_ZSt")) == 0 && fnmatch(globs[i], symbol, 0) == 0)
            return true;
    return false;
}

static bool function_may_return(struct block_reader *reader, const struct image_function *function,
                                unsigned depth);

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static bool jump_may_return(struct block_reader *reader, const struct image_function *from, uint64_t target,
                            unsigned depth)
{
    const struct image_function *to = image_function_at(reader->image, ELF_ADDR(target));
    return to != from && (!to || to->address.value != target || function_may_return(reader, to, depth + 1));
}

// NOLINTNEXTLINE(misc-no-recursion)
static bool span_may_return(struct block_reader *reader, const struct image_function *function,
                            struct span span, unsigned depth)
{
    const uint8_t *code = image_code(reader->image, span);
    struct x86_shape shape;
    bool runs_on = true;
    for (uint64_t at = span.start; code && at < span.end; at += shape.length, code += shape.length) {
        if (!x86_measure(code, span.end - at, &shape) || shape.kind == X86_RETURN ||
            shape.kind == X86_JUMP_INDIRECT)
            return true;
        uint64_t target = shape.offset_size && !x86_is_call(&shape) ? x86_target(code, &shape, at) : at;
        if (!span_has(span, target) && jump_may_return(reader, function, target, depth))
            return true;
        if (!x86_is_fill(code, &shape))
            runs_on = !x86_ends_flow(code, &shape) && !x86_is_call(&shape);
    }
    return runs_on;
}

// NOLINTNEXTLINE(misc-no-recursion)
static bool function_may_return(struct block_reader *reader, const struct image_function *function,
                                unsigned depth)
{
    const union map_value *known = map_find(&reader->returning, function->address.value);
    if (known || depth > MAX_DEPTH)
        return !known || known->number;
    AUTO_VEC span_vec spans = {0};
    transfers_spans(reader->transfers, function, &spans);
    bool may_return = false;
    VEC_EACH (span, &spans)
        may_return = may_return || span_may_return(reader, function, *span, depth);
    map_put(&reader->returning, function->address.value)->number = may_return;
    return may_return;
}

bool transfer_may_return(struct block_reader *reader, const struct transfer *transfer)
{
    if (transfer->function)
        return function_may_return(reader, transfer->function, 0);
    return !transfer->symbol || !is_named_final(transfer->symbol);
}
