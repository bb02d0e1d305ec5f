#pragma once

#include "base/error.h"

#include <sys/types.h>

/* Fills in %p (the target's pid), %h (the host), %q{VAR} (an environment variable) and %%. */
struct error *output_name_expand(const char *pattern, pid_t pid, char **name) MUST_CHECK;
