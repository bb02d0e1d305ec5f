/* Whether code keeps to the general registers and the flags. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* False only if all the bytes decode, and no instruction touches x87, MMX, SSE, AVX or mask state. */
bool x86_may_use_vectors(const uint8_t *code, size_t size);
