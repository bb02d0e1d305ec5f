/* The function behind a run-time address, at the moment that the timeline has reached. Every address gets
 * some name. */
#pragma once

#include "tracer/front/process.h"
#include "tracer/naming/kernel.h"

/* All zeroes but for the catalog is a new one. */
struct locator {
    struct catalog *catalog;
    struct kernel kernel;
};

enum spot_kind {
    SPOT_MODULE, /* also a stub that stands for a module's code */
    SPOT_KERNEL,
    SPOT_GENERATED, /* executable memory without a file */
    SPOT_RUNTIME,   /* tripline's code that serves no one function */
    SPOT_NOWHERE,
};

struct spot {
    enum spot_kind kind;
    struct module *module; /* of SPOT_MODULE */
    struct place place;
    elf_addr address; /* outside a module, the run-time address */
    uint64_t bias;
    bool is_return; /* the place is that of the call before `address` */
    bool is_stub;
    bool is_overhead;
    bool is_python; /* the trampoline that stands for a Python function, with `python -X perf` */
    uint8_t pushed; /* how far a stub has moved the stack pointer from where it is at `address` */
};

struct spot spot_in_kernel(struct locator *locator, run_addr ip, bool is_return);
struct spot spot_in_process(struct locator *locator, struct process *process, run_addr ip, bool is_return);
struct spot spot_in_module(struct module *module, elf_addr address, bool is_return);
struct spot spot_nowhere(struct locator *locator);

/* "" if it has none. */
const char *locator_kernel_name(struct locator *locator, run_addr ip);
/* As of the last commit. */
const struct perf_map *locator_perf_map(struct locator *locator, struct process *process);
