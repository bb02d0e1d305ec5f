/* The jump that leads from a site to its stub, for telling it from other code. */
#pragma once

#include "base/address.h"
#include "patcher/x86_64/opcodes.h"

#include <string.h>

struct jump_code {
    uint8_t bytes[JUMP_SIZE];
};

static inline struct jump_code jump_code(run_addr from, run_addr to)
{
    struct jump_code code = {{OP_JUMP}};
    uint32_t offset = (uint32_t)(to.value - from.value - JUMP_SIZE);
    memcpy(code.bytes + 1, &offset, sizeof offset);
    return code;
}
