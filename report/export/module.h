/* A session's modules, and the one that a format for one binary is about. */
#pragma once

#include "report/export/export.h"

struct export_module {
    int64_t id;
    char *name, *path, *build_id; /* each may be empty */
    int64_t uncounted;            /* functions that may have run unseen */
};

typedef VEC(struct export_module) export_modules;

#define AUTO_MODULES CLEANUP(export_modules_free)

/* The likeliest to be "the program" comes first: the user's own before the system's, an executable before a
 * library, and then the busiest. */
struct error *export_modules_load(struct export *export, export_modules *modules) MUST_CHECK;
/* Loads them, and puts first the one that --module names. Without that, it says which it took. */
struct error *export_modules_choose(struct export *export, export_modules *modules) MUST_CHECK;
void export_modules_free(export_modules *modules);
