/* Functions that a stack begins with, although no unwind table says so. */
#pragma once

#include <stdbool.h>

bool is_first_frame(const char *function);
