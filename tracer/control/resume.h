/* The places where stopped threads will go on. Bytes may not change under any of them. */
#pragma once

#include "tracer/control/model.h"

enum resume_kind {
    RESUME_REGISTER,
    RESUME_SYSCALL,      /* the same, at a `syscall` that the kernel is going to back up to */
    RESUME_SIGNAL_FRAME, /* when a handler returns */
    RESUME_MAYBE,        /* a word on a stack, which may be a return address */
};

struct resume_point {
    run_addr address;
    enum resume_kind kind;
    struct thread *thread;
    run_addr stored_at; /* in a signal frame */
};

typedef VEC(struct resume_point) resume_vec;

/* Those of the space's stopped threads that lie in executable mappings, sorted by address. A frozen thread
 * counts once its registers have been read. */
void resume_points_find(const struct space *space, const struct mappings *mappings, resume_vec *points);
void resume_point_move(const struct resume_point *point, run_addr to);
