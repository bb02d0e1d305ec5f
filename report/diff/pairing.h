/* Which modules and functions of two sessions are the same, though they may have been rebuilt or renamed. */
#pragma once

#include "report/diff/side.h"

/* Gives every module its common_name: that of its counterpart on the newer side, or its own. */
void pair_modules(struct side sides[SIDES]);
/* After that, gives every function its pair, and returns how many there are. A pair may have several
 * functions on a side, or none. */
size_t pair_functions(struct side sides[SIDES]);

/* The name without what the compiler adds to its clones. */
char *function_stem(const struct side_function *function);
/* Whether it is the rest of a function whose beginning was split off, to be inlined. */
bool function_is_part(const struct side_function *function);
