/* Keeps a space's modules in step with its mappings. */
#pragma once

#include "tracer/control/resume.h"

/* Analyses the binaries that a process maps, so that it need not be stopped for that. If it `may_touch`
 * the process, that also gets its own copies of the pages that are going to change. */
void modules_prepare(struct controller *controller, pid_t tid, bool may_touch);
/* Forgets the modules that are gone and arms the new ones. `points` says where threads may be inside those,
 * and is NULL if none of their code has run. */
void modules_update(struct thread *thread, const struct mappings *mappings, const resume_vec *points);
void modules_clone(struct space *child, const struct space *parent);
void modules_free(struct space *space);

/* Whether the program might load a library or run another program. */
bool modules_may_grow(const struct space *space);

struct module *module_at(const struct space *space, run_addr address);

static inline uint32_t *module_state(const struct module *module, const struct site *site)
{
    return &module->states[site - module->binary->sites.items];
}
