/* Applies a selection's condition to one module after another, in the program that each is part of. */
#pragma once

#include "patcher/selection.h"

/* Set `selection`, and leave the rest zero. */
struct chooser {
    const struct selection *selection;
    bool wants_libraries; /* even if the condition does not */
    struct shelf shelf;
    struct callgraph *graph; /* of the program that was last looked at */
    struct map matched;      /* the indexes of the condition's questions whose patterns have matched */
    bool has_candidates, has_chosen;
};

bool chooser_needs_libraries(const struct chooser *chooser);
/* `loaded` are from the chooser's shelf, the executable first. Libraries are looked for as process `tid`
 * would. Unless they are needed, one module is enough. */
void chooser_look_at(struct chooser *chooser, pid_t tid, const study_vec *loaded);
/* The same for a program that is linked already, which it takes over. */
void chooser_take(struct chooser *chooser, struct program program);
/* For a module of that program: adds to `chosen` the entries of the functions that the whole selection picks.
 * Those that are there already are not looked at. An empty set may be all zeroes. */
struct error *chooser_choose(struct chooser *chooser, struct study *study, uint64_t bias,
                             struct bitset *chosen) MUST_CHECK;
void chooser_free(struct chooser *chooser);

/* Each gives NULL or a line, which the caller frees: that the condition was true for no function so far; that
 * one of its patterns has matched nothing; that the program has libraries which could not be read. */
char *chooser_nothing_chosen(const struct chooser *chooser);
char *chooser_unmatched(const struct chooser *chooser);
char *chooser_missing(const struct chooser *chooser);
