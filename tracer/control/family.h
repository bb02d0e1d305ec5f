/* Threads and processes coming and going. */
#pragma once

#include "tracer/control/model.h"
#include "tracer/control/stop.h"

struct process *family_add_process(struct space *space, pid_t pid);
struct thread *family_add_thread(struct process *process, pid_t tid);
/* Tells the front process of the thread, which is counted for from then on. */
void family_announce(struct thread *thread, enum thread_origin origin, pid_t parent_pid);

/* The stopped parent has made a thread or a process. Sets that up and lets it run. */
void family_birth(struct thread *parent);
/* A stop of a thread that we have not heard of: a new one, whose parent has yet to stop and tell of it. */
void family_foundling(struct controller *controller, const struct stop *stop);
/* Takes in the foundlings whose parents were killed before they could tell. */
void family_adopt_orphans(struct controller *controller);
/* The thread that is now `pid` has run a new program. */
void family_exec(struct controller *controller, pid_t pid);

/* Sends the thread's last counts and frees it, and its process and its space if it was their last. */
void family_remove(struct thread *thread);
/* Detaches from a stopped thread, and removes it. */
void family_let_go(struct thread *thread);
