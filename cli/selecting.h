/* Options whose value is a pattern or a condition, or @FILE to read it from. */
#pragma once

#include "patcher/selection.h"

/* Both take `optarg`, and return STATUS_UNDECIDED or STATUS_USAGE. */
int cli_take_patterns(const char *command, const char *option, pattern_vec *patterns);
/* A second condition must hold too. */
int cli_take_condition(const char *command, struct selection *selection);
