/* The life of a site in one process: armed, patched, and sometimes narrowed or given up. */
#pragma once

#include "tracer/control/resume.h"

/* Arms a new module: an int3 on each entry, or with --eager a patch. `points` may be NULL. */
void patches_arm(struct thread *thread, struct module *module, const resume_vec *points);
/* Patches an armed site that the thread has just hit, or else restores it. Other threads may be running. */
void patch_first_hit(struct thread *thread, struct module *module, const struct site *site);
/* Replaces a patch with one that leaves the second instruction in place, or with none. */
void patch_narrow(struct thread *thread, struct module *module, const struct site *site);
/* Replaces a replica with a patch that only counts calls. The thread is to go on at `resume`, if that is not
 * 0. */
void patch_withdraw_replica(struct thread *thread, struct module *module, const struct site *site,
                            elf_addr resume, const char *why);
void patches_withdraw_replicas(struct thread *thread, struct module *module, const char *why);
/* Restores the site for good, and says why its count is not whole. */
void patch_give_up(struct space *space, struct module *module, const struct patch *patch, const char *why);
/* Says which counts are not whole because the program has put other code over their patches. */
void patches_report_lost(const struct thread *thread);
/* The same while it runs. Code that it is just moving or unloading may pass for lost. */
void patches_report_lost_so_far(const struct space *space);
/* Switches the space to shared counters, so that the program can have GS. */
void patches_give_up_gs(struct thread *thread);

/* The site's patch, or NULL. */
struct patch *patch_of(const struct module *module, const struct site *site);
/* The patch whose stub holds the address, or NULL. */
struct patch *patch_holding(const struct space *space, run_addr address, struct module **module);
/* Builds the patch's stub again, for its marks and edits. */
bool patch_stub(const struct space *space, const struct module *module, const struct patch *patch,
                struct stub *stub);
