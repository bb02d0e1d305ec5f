/* A length of time as the user types it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* "10", "0.5", "500ms", "2m"; from a nanosecond to thirty years. */
bool duration_parse(const char *text, uint64_t *ns);
