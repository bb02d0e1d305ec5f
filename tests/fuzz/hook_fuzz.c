/* Reads a hook's file. What is accepted must be fit to be mapped into a target. */
#include "patcher/hook.h"
#include "tests/fuzz/fuzz.h"

#define START UINT64_C(0x7f1122334000)

static int protection_at(const struct hook *hook, uint64_t offset)
{
    VEC_EACH (segment, &hook->segments)
        if (offset >= segment->offset && offset < segment->offset + segment->size)
            return segment->protection;
    return PROT_NONE;
}

static void check_layout(const struct hook *hook)
{
    uint64_t end = 0;
    VEC_EACH (segment, &hook->segments) {
        REQUIRE(segment->offset >= end && segment->size &&
                (segment->offset | segment->size) % PAGE_BYTES == 0);
        REQUIRE(!(segment->protection & PROT_WRITE) || !(segment->protection & PROT_EXEC));
        end = segment->offset + segment->size;
    }
    REQUIRE(end == hook->size && end <= HOOK_BYTES_MAX);
    bool has_routine = false;
    for (size_t kind = 0; kind < HOOK_KINDS; kind++) {
        has_routine |= hook->routines[kind] != 0;
        REQUIRE(!hook->routines[kind] || (protection_at(hook, hook->routines[kind]) & PROT_EXEC));
    }
    REQUIRE(has_routine && (!hook->init || (protection_at(hook, hook->init) & PROT_EXEC)));
}

/* Loading it for one process leaves it as it was for the next. */
static void check_memory(const struct hook *hook)
{
    AUTO_FREE uint8_t *first = hook_memory(hook, RUN_ADDR(START));
    AUTO_FREE uint8_t *second = hook_memory(hook, RUN_ADDR(START));
    REQUIRE(memcmp(first, second, hook->size) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = text_format("f=%s", fuzz_file(data, size));
    struct hook hook;
    AUTO_ERROR struct error *error = hook_parse(text, &hook);
    if (error)
        return 0;
    check_layout(&hook);
    check_memory(&hook);
    CLEANUP(hooks_free) hook_vec hooks = {0};
    VEC_PUSH(&hooks, hook);
    return 0;
}
