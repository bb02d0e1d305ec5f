/* Why a process cannot be traced, in words that say what to do about it. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

/* Looks at the process without touching it. Turns a thread's id into its process's. */
struct error *refusal_check(pid_t *pid, bool will_trace) MUST_CHECK;
/* For ptrace having failed with `code`. */
struct error *refusal_explain(pid_t pid, int code) MAKES_ERROR;

/* Yama's ptrace_scope, 0 where the kernel has no Yama. */
unsigned refusal_yama_scope(void);
