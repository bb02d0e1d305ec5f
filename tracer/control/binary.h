/* The files that targets map, each opened and analysed once. */
#pragma once

#include "tracer/control/model.h"

/* The binary behind a mapping, or NULL if it is not an ELF file that we can read. */
struct binary *binary_for(struct controller *controller, pid_t tid, const struct mapping *mapping);
/* Reads the file of one of the controller's own mappings, in case a target maps it too. */
void binary_read_ahead(void *controller, const struct mapping *own);
/* Finds its sites, if that has not been done. This is the slow part, and needs no stopped target. */
bool binary_analyse(struct controller *controller, pid_t tid, const struct mappings *mappings,
                    struct binary *binary, uint64_t bias);
/* Tells the front process that it is counted from now on, and which of its functions are not. */
void binary_announce(struct controller *controller, struct binary *binary, pid_t pid);
void binary_free(struct binary *binary);
