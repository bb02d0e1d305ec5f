/* Changes to one module, gathered so that each kind of write is made once, and in the order that leaves the
 * process whole if we die between any two: the journal, the stubs, threads in the way, and last the code. */
#pragma once

#include "tracer/control/resume.h"

#define WHY_CHANGED "its code in memory is not what the file has"

struct batch {
    struct thread *thread; /* stopped, for any remote call */
    struct module *module;
    bool is_hit;                /* other threads may be running the module's code */
    bool replaces;              /* an earlier patch's edits are still around the site */
    unsigned limits;            /* beyond the space's */
    const struct map *occupied; /* NULL, or the sites of the functions that a thread is in */
    size_t first_patch;
    edit_vec edits;
    VEC(struct known_stub) new_stubs;
    VEC(uint8_t) code; /* stubs not yet written, which go at `code_start` */
    run_addr code_start;
    bool failed;
    struct code_reader *reader;
};

void batch_begin(struct batch *batch, struct thread *thread, struct module *module);
/* Each of these returns false, and tells the front process why, if the site cannot be counted. */
bool batch_add_trap(struct batch *batch, const struct site *site);
bool batch_add_patch(struct batch *batch, const struct site *site);
/* Tells the front process how the site is counted, and whether it has just been hit. */
void batch_announce(const struct batch *batch, const struct plan *plan);
/* Writes it all, moving the threads that `points` (or NULL) says are in the way, and frees the batch. */
bool batch_commit(struct batch *batch, const resume_vec *points);
/* Takes those that are in the way of one patch to its stub. */
void batch_move_threads(const struct space *space, const struct module *module, const struct patch *patch,
                        const resume_vec *points);

bool batch_code_is_original(struct batch *batch, elf_addr at, uint8_t size);
const struct plan *batch_plan(const struct batch *batch, const struct site *site);
