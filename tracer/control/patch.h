/* The life of a site in one process: armed, then patched. retreat.h has the ways back. */
#pragma once

#include "tracer/control/resume.h"

/* Arms a new module: an int3 on each entry, or with --eager a patch. `points` may be NULL. */
void patches_arm(struct thread *thread, struct module *module, const resume_vec *points);
/* Patches an armed site that the thread has just hit, or else restores it. Other threads may be running. */
void patch_first_hit(struct thread *thread, struct module *module, const struct site *site);

/* The site's patch, or NULL. */
struct patch *patch_of(const struct module *module, const struct site *site);
/* The patch whose stub holds the address, or NULL. */
struct patch *patch_holding(const struct space *space, run_addr address, struct module **module);
/* Builds the patch's stub again, for its marks and edits. */
bool patch_stub(const struct space *space, const struct module *module, const struct patch *patch,
                struct stub *stub);
