/* The counters of replicas: one for each edge of a function's chart, in each thread's slab. */
#pragma once

#include "tracer/control/model.h"

/* The offset in a slab below which all plain counters lie. */
uint32_t passages_start(const struct space *space);
/* False if the slabs have no room. The first time, it sends the chart. */
bool passages_place(struct space *space, struct binary *binary, const struct plan *plan, uint32_t *offset);
/* The thread is in a call of the patch's function that is not to be counted. */
void passages_set_watermark(struct thread *thread, const struct patch *patch);
/* Sends what has changed. */
void passages_report(const struct space *space, struct counters *counters);
