/* Values with a meaning of their own in a stopped thread's registers. */
#pragma once

#include <stdint.h>

#define NOT_IN_SYSCALL UINT64_MAX /* in orig_rax */
#define USER_CODE_SEGMENT 0x33    /* in cs: it runs 64-bit code */
