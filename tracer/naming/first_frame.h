/* Functions that a stack begins with, although no unwind table says so. */
#pragma once

#include <stdbool.h>

bool is_first_frame(const char *function);
/* With or without the suffix of those that are written in assembly. */
bool is_go_function(const char *function, const char *name);
