/* What the controller tells of the functions that --hook names, on its way to the session. */
#pragma once

#include "patcher/hook.h"
#include "tracer/front/details.h"
#include "tracer/recorder.h"

struct hooked {
    const hook_vec *hooks; /* or NULL */
    struct map functions;  /* to whether some hook's counters are incomplete there */
};

/* For MESSAGE_WANTED, MESSAGE_NO_DETAILS and MESSAGE_HOOK_COUNTS. It passes over any other. */
void hooked_hear(struct hooked *hooked, struct catalog *catalog, const struct message *message);
/* When the recording has ended. */
void hooked_note_missed_exits(const struct hooked *hooked, const struct details *details,
                              struct ledger *ledger);
/* A function that cannot be counted may have been called, and is among the refused. */
struct detail_totals hooked_total(const struct hooked *hooked);
void hooked_free(struct hooked *hooked);
