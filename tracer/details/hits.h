/* The hits of probes. Each thread has a ring of them after its counters; see runtime.h. */
#pragma once

#include "tracer/control/model.h"

/* Of one hit in a ring; 0 without probes. */
uint64_t hits_record_bytes(const struct selection *selection);
/* Tells the stubs where the ring of a new slab is. */
void hits_begin(const struct space *space, struct counters *counters, run_addr slab);
/* Sends what the ring holds, as far as the front process can keep up. The last time it sends all. */
void hits_report(const struct space *space, struct counters *counters, bool is_last);
void hits_report_all(struct controller *controller);
