/* Where in a stub a stopped thread is. */
#pragma once

#include "tracer/control/model.h"

struct whereabouts {
    struct module *module;
    struct patch patch;
    struct mark mark;
    struct mark probe_end; /* if the mark has a `reader` */
    /* The rest is for a mark in the counting of an edge. */
    bool counts_edge;
    bool is_tail;
    uint32_t slot;
    run_addr look, after_count;
    struct user_regs_struct
        at_mark; /* if it is in the routine that the stub calls, as if that had returned */
    struct user_regs_struct outside; /* as before and after the counting, but for rip and the flags */
};

/* False if it is in no stub of this recording's. */
bool whereabouts_find(struct thread *thread, struct whereabouts *where);
