/* Breakpoints on names, which have an address only in a process. */
#pragma once

#include "pmu/event.h"

bool events_have_variables(const event_vec *events);
/* Gives each event that has a `variable` its address in this process. It may be called again for another. */
struct error *events_resolve(event_vec *events, pid_t pid) MUST_CHECK;
