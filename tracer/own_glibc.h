/* Most commands load the same loader and libc as tripline, and reading those is most of a short recording. So
 * it is begun before the command asks for them. */
#pragma once

#include "base/proc.h"

void own_glibc_each(void (*visit)(void *context, const struct mapping *mapping), void *context);
