/* The target's processes and threads, and the threads' rows. */
#pragma once

#include "tracer/front/process.h"

struct tasks {
    struct ledger *ledger;
    pid_t root;
    bool awaits_exec;     /* the root is still the tripline that launches the command */
    uint64_t found_ns;    /* when tasks_find_threads() looked */
    struct map processes; /* by pid */
    struct map by_serial; /* the threads that the controller may still speak of */
};

/* Adds the root process, without threads or mappings. */
void tasks_begin(struct tasks *tasks, struct ledger *ledger, pid_t root, const char *command, bool attached);
void tasks_free(struct tasks *tasks);
/* Adds the threads that the process has now, whose exits perf will report. */
void tasks_find_threads(struct tasks *tasks, pid_t pid);
/* A process and thread for the samples that come with this in place of an id. */
void tasks_add_placeholder(struct tasks *tasks, pid_t id, const char *name);

/* These add what they have not heard of. */
struct process *tasks_process(struct tasks *tasks, pid_t pid);
thread_ref tasks_row(struct tasks *tasks, struct process *process, pid_t tid);
thread_ref tasks_row_of_serial(struct tasks *tasks, uint32_t serial);

/* RECORD_FORK, RECORD_EXEC, RECORD_RENAME or RECORD_EXIT. */
void tasks_apply_record(struct tasks *tasks, const struct record *record);
void tasks_add_thread(struct tasks *tasks, const struct message_thread *message);
void tasks_rename_thread(struct tasks *tasks, const struct message_thread *message);
void tasks_end_thread(struct tasks *tasks, uint32_t serial);

/* Before each commit. Processes without threads go, and at the last commit all do. */
void tasks_review(struct tasks *tasks, bool is_last);
