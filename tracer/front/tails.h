/* Which of the functions that were entered with one return address were called, and which were jumped to.
 *
 * A stub cannot tell: a tail jump leaves the return address as the call made it. But every function of such a
 * chain is seen with that address, and their code says where each can jump. */
#pragma once

#include "tracer/front/function.h"

struct arrival {
    struct function *function;
    struct module *module;
    const struct image_function *code; /* or NULL */
    int64_t calls;
};

typedef VEC(struct arrival) arrival_vec;

struct way_in {
    enum edge_kind kind;
    struct function *jumper;     /* NULL unless it is certain */
    const struct transfer *jump; /* the jumper's, if only one can be it */
};

/* On the entries of one function, but for the jumps that have counters of their own. */
struct verdict {
    const struct arrival *forwarder; /* NULL, or one that always jumps here, which explains as many */
    struct way_in forwarded, rest;
};

/* `call` is the instruction before the return address, in `module`. Gives a verdict for each arrival. */
void tails_judge(struct module *module, const struct transfer *call, const arrival_vec *arrivals,
                 struct verdict *verdicts);
