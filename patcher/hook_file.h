/* The loader behind hook.h. */
#pragma once

#include "base/cursor.h"
#include "patcher/hook.h"

/* Sets all but the hook's text, path and pattern. The caller frees what it has set, also after an error. */
struct error *hook_file_read(struct cursor file, struct hook *hook) MUST_CHECK;
void hook_file_free(struct hook_file *file);
