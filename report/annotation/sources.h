/* Finds the source files of a recording again, and tells whether they are still what they were. */
#pragma once

#include "base/map.h"
#include "image/excerpt.h"

enum source_state {
    SOURCE_SAME,
    SOURCE_DOUBTFUL, /* it is shown, but may not be what was compiled */
    SOURCE_CHANGED,  /* only the lines that it still has are shown */
    SOURCE_MISSING,
};

typedef VEC(const char *) source_folder_vec;

/* All zeroes but for the first two is a new one. */
struct sources {
    source_folder_vec folders;
    const char *database; /* the path of the one that names the files */
    struct map by_path;   /* its hash -> what is there */
};

struct found_source {
    enum source_state state;
    char *remark; /* or NULL. The caller frees it */
    const struct excerpt_file *recorded;
    struct source_candidate *file; /* or NULL */
};

struct found_source sources_find(struct sources *sources, const struct excerpt_file *recorded);
/* The text that this line had when it was recorded, or NULL. The caller frees it. */
char *found_source_line(const struct found_source *source, uint32_t number);
void sources_free(struct sources *sources);
