/* What kind of child a thread is making. */
#pragma once

#include "tracer/control/model.h"

/* The flags of the fork, vfork, clone or clone3 that the stopped thread is in. */
uint64_t clone_flags(struct thread *parent);
