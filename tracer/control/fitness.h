/* Whether counting would harm a process, as far as that can be told beforehand. */
#pragma once

#include "tracer/control/model.h"

#define WHY_DISPATCH "it has the kernel turn system calls into signals, which would catch tripline's too"

/* For a space whose threads are stopped. NULL, or why it can only be sampled. */
struct error *fitness_check(struct thread *thread) MUST_CHECK;
