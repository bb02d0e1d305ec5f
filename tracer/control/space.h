/* The life of an address space under the controller: armed, forked, and left as it was found. */
#pragma once

#include "tracer/control/model.h"

struct space *space_create(struct controller *controller, pid_t tid);
void space_free(struct space *space);

/* Arms the thread's space, or says why not. All of its threads are stopped. `has_run` is false after exec. */
void space_arm(struct thread *thread, bool has_run);
/* Begins the time that counts, samples and waits cover. */
void space_open_window(struct controller *controller);
/* Sets up the space of a new child, which is stopped, from its parent's. */
void space_inherit(struct thread *child, const struct space *parent);
/* Gives a stopped thread its counters. */
void space_admit(struct thread *thread);
/* Checks that nothing has undone our work behind our back, and sends the counts. */
void space_report(struct space *space);

/* Has every thread stop, and stay stopped. */
void space_set_goal(struct space *space, enum goal goal);
/* Leaves the space before the recording ends, and tells the user why. */
void space_abandon(struct space *space, const char *why);
void space_report_unwatched(const struct process *process, const char *why);
/* Lets the front process check the user's patterns, if the launched command can load nothing more. */
void space_confirm_loaded(struct space *space);
