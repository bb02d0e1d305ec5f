/* The rows with which a session begins: what was asked for, and how it is done. */
#pragma once

#include "pmu/choice.h"
#include "tracer/front/replay.h"

/* Completes `session` from the options, adds it, and fills in the ledger. */
struct error *opening_add_session(const struct recorder_options *options, struct session_row session,
                                  bool is_traced, struct store *store, struct ledger *ledger) MUST_CHECK;
void opening_add_events(struct replay *replay, const struct choice *choice);
