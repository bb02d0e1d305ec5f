/* A seccomp filter may kill the target for a system call that we have it make, so we find out first. */
#pragma once

#include "tracer/control/model.h"

/* Fails unless the stopped thread's filters are known to allow all that we need. */
struct error *seccomp_check(struct thread *thread) MUST_CHECK;
/* The same for a filter that it is about to install, given by the address of its struct sock_fprog. */
struct error *seccomp_check_new(struct thread *thread, run_addr program) MUST_CHECK;
