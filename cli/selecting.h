/* Options whose value is a pattern or a condition, or @FILE to read it from. */
#pragma once

#include "patcher/selection.h"

/* Each says what is wrong and returns false if `text` is not good. */
bool cli_add_pattern(const char *command, const char *option, const char *text, pattern_vec *patterns);
/* A second condition must hold too. */
bool cli_add_condition(const char *command, const char *text, struct selection *selection);
