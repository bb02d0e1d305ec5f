/* The --where condition in the controller. Without one, none of this does anything. */
#pragma once

#include "tracer/control/model.h"

/* The selection as it applies to a binary that a process maps. It is settled at the first call. */
struct selection choosing_for(struct controller *controller, pid_t tid, const struct mappings *mappings,
                              struct binary *binary, uint64_t bias);
/* After a process has gained modules: keeps them in mind for the review. */
void choosing_note_growth(struct controller *controller, pid_t tid, const struct mappings *mappings);
/* Once the targets are let go: tells of functions that were picked only when it was too late. */
void choosing_review(struct controller *controller);
/* Before an attach touches the target: whether the condition has failed, or is true of nothing. */
struct error *choosing_check(struct controller *controller) MUST_CHECK;
/* Tells the front process if the condition or one of its patterns has matched nothing. */
void choosing_report(struct controller *controller);
void choosing_free(struct controller *controller);
