/* Takes a patch back while the program runs, for a lesser one or for none. */
#pragma once

#include "tracer/control/model.h"

/* Replaces a patch with one that leaves the second instruction in place, or with none. */
void patch_narrow(struct thread *thread, struct module *module, const struct site *site);
/* Replaces a replica with a patch that only counts calls. The thread is to go on at `resume`, if that is not
 * 0. */
void patch_withdraw_replica(struct thread *thread, struct module *module, const struct site *site,
                            elf_addr resume, const char *why);
void patches_withdraw_replicas(struct thread *thread, struct module *module, const char *why);
/* Restores the site for good, and says why its count is not whole. */
void patch_give_up(struct space *space, struct module *module, const struct patch *patch, const char *why);
