/* Who waits. The innermost function of a blocked stack is usually a wrapper in libc or in a language's
 * runtime, and says no more than the wait's reason does. */
#pragma once

#include "report/stacks/paths.h"

/* Depths in the path's frames. */
struct waiter {
    uint32_t wrapper; /* the innermost function outside the kernel */
    uint32_t own;     /* the innermost that is the program's own; `wrapper` if none is */
};

struct waiter waiter_of(const struct paths *paths, const struct path *path);
