/* One process of the target: its code, and what that means for the counts of its modules. */
#pragma once

#include "tracer/front/catalog.h"
#include "tracer/front/layout.h"
#include "tracer/naming/perf_map.h"

struct process {
    pid_t pid, parent; /* the parent is 0 if it is not known */
    uint64_t born_ns;  /* 0 if it was there before the session */
    char *command;
    char *why_unwatched; /* NULL while the controller counts in it */
    struct layout layout;
    struct module *program; /* the first file that it mapped */
    const struct unread_file *unread_program;
    struct perf_map jit;
    bool has_fresh_jit; /* its perf map was read since the last commit */
    struct map threads; /* by tid; tasks.c keeps them */
    bool was_empty;     /* of threads, at the last commit */
};

/* A copy of the parent, if there is one. */
struct process *process_new(pid_t pid, const struct process *parent, uint64_t born_ns);
void process_free(struct process *process);
void process_set_command(struct process *process, const char *command);
/* At an exec, and at the end. */
void process_drop_code(struct process *process);

void process_map(struct process *process, struct catalog *catalog, pid_t tid,
                 const struct record_mapping *mapping, uint64_t time_ns);
/* Maps what /proc says that it has now. False if that is not allowed. */
bool process_map_current(struct process *process, struct catalog *catalog);
/* The mapping there, with its file read; or NULL. */
struct region *process_mapping_at(struct process *process, struct catalog *catalog, run_addr address);
/* The controller counts the module here. */
void process_load(struct process *process, struct module *module, uint64_t bias);
/* `module` is NULL for a stub that serves no one function. */
void process_add_stub(struct process *process, struct module *module, const struct message_stub *stub);
void process_set_unwatched(struct process *process, const char *why);

/* Before a commit: puts in doubt the counts of code that seems to run unwatched. */
void process_raise_doubts(struct process *process);
