/* The session's modules: one for each file, however many processes map it and whoever tells of it first. */
#pragma once

#include "pmu/record.h"
#include "tracer/front/function.h"
#include "tracer/message.h"

#define MODULE_KERNEL "[kernel]"
#define MODULE_JIT "[jit]"
#define MODULE_ANONYMOUS "[anon]"
#define MODULE_TRIPLINE "[tripline]"
#define MODULE_UNKNOWN "[unknown]"

/* What it takes to find a mapping's module later. */
struct unread_file {
    struct file_id file;
    uint64_t generation;
    char path[];
};

/* All zeroes but for the ledger is an empty one. */
struct catalog {
    struct ledger *ledger;
    VEC(struct module *) modules;
    struct map by_serial;
    struct map by_name; /* a hash of path and build id */
    struct map files;   /* a hash of the file's id -> what was last found there */
    struct map unread;  /* by a hash of all that they hold */
};

void catalog_free(struct catalog *catalog);

/* Reads the file of one of our own mappings, in case a target maps it too. */
void catalog_read_ahead(void *catalog, const struct mapping *own);
/* Opens the file at once, while it is still what the controller read. */
void catalog_add_binary(struct catalog *catalog, const struct message_binary *binary, pid_t controller);
/* Never NULL. */
struct module *catalog_binary(struct catalog *catalog, uint32_t serial);
/* What thread `tid` mapped at that time; NULL for anonymous memory. */
struct module *catalog_mapped(struct catalog *catalog, pid_t tid, const struct record_mapping *mapping,
                              uint64_t time_ns);
/* Keeps a note of the mapping's file, without touching it. */
const struct unread_file *catalog_put_off(struct catalog *catalog, const struct record_mapping *mapping);
/* A module that is no file, such as MODULE_KERNEL. */
struct module *catalog_named(struct catalog *catalog, const char *name);
