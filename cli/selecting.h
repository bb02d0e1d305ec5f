/* Options whose value is a pattern. */
#pragma once

#include "image/pattern.h"

/* Says what is wrong and returns false if `text` is no pattern. */
bool cli_add_pattern(const char *command, const char *option, const char *text, pattern_vec *patterns);
