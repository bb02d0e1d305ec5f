/* Works through what happened, in order of time, and turns it into rows. */
#pragma once

#include "tracer/front/details.h"
#include "tracer/front/graph.h"
#include "tracer/front/hit_log.h"
#include "tracer/front/hooked.h"
#include "tracer/front/live.h"
#include "tracer/front/timeline.h"
#include "tracer/front/waits.h"

struct replay {
    struct ledger ledger;
    struct catalog catalog;
    struct tasks tasks;
    VEC(event_ref) events; /* as in the choice */
    VEC(bool) are_watches; /* by event: a data breakpoint, which strikes after its instruction */
    bool follows_children;
    uint64_t window_start_ns, window_end_ns; /* UINT64_MAX until they are known */
    enum session_stacks stacks;
    struct locator locator;
    struct framer framer;
    struct waits waits;
    struct graph graph;
    struct details details;
    struct hooked hooked;
    struct hit_log hits;
    struct live live;
    uint64_t samples; /* that were kept */
};

/* Ties its parts together. The replay must not move afterwards. */
void replay_init(struct replay *replay, bool follows_children, enum session_stacks stacks);
void replay_free(struct replay *replay);
void replay_happening(struct replay *replay, const struct happening *happening);
/* If it is a mapping, by either witness, that the session follows: gives it as a record. */
bool replay_as_mapping(const struct replay *replay, const struct happening *happening, struct record *record);

/* In attribute.c. The record is a sample. */
void replay_sample(struct replay *replay, const struct record *record);
