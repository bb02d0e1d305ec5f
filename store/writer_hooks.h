/* The rows of --hook. `hook` is the option's text. */
#pragma once

#include "store/writer.h"

/* `why_incomplete` may be NULL. The first that is not stays. */
void writer_set_hooked(struct writer *writer, function_ref function, const char *hook,
                       const char *why_incomplete);
void writer_add_hook_count(struct writer *writer, function_ref function, const char *hook,
                           const char *counter, int64_t amount);
