/* What the frames of a snapshot are called. A file is opened when a frame first needs it. */
#pragma once

#include "image/source.h"
#include "tracer/naming/perf_map.h"
#include "tracer/stack/snapshot.h"

struct place {
    char *function; /* the caller frees it */
    const char *module;
    struct source_place source;
};

struct place_module {
    const struct mapping *mapping;
    struct image *image; /* NULL if it cannot be read */
    struct source *source;
};

/* All zeroes, and `snapshot`, to begin with. */
struct places {
    const struct snapshot *snapshot;
    VEC(struct place_module) modules;
    VEC(char *) caveats; /* why names or lines are missing */
    struct perf_map jit;
    bool has_read_jit;
};

struct place places_find(struct places *places, const struct stack_frame *frame);
/* Whether a stack starts with this frame although no unwind information says so. */
bool places_is_outermost(struct places *places, const struct stack_frame *frame);
void places_free(struct places *places);
