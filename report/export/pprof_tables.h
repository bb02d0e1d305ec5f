/* What the samples of a pprof profile refer to by number: strings, mappings, functions and locations. Fields
 * may come in any order, so each is added to the profile when it is first asked for. */
#pragma once

#include "report/export/export.h"
#include "report/export/protobuf.h"
#include "store/intern.h"

/* All zeroes but for the export is a new one. */
struct pprof_tables {
    struct export *export;
    message profile;
    struct intern_table strings, functions, locations;
    struct map mapping_by_module; /* its id */
    uint64_t kernel_mapping;
};

void pprof_tables_free(struct pprof_tables *tables);

/* NULL is the empty string, which must be the first that is asked for. */
uint64_t pprof_string(struct pprof_tables *tables, const char *text);
/* Before any location. */
struct error *pprof_put_mappings(struct pprof_tables *tables) MUST_CHECK;
/* Of a function's entry, or of a step that is no code. */
uint64_t pprof_location(struct pprof_tables *tables, const struct routine *routine);
/* Adds the path's to a packed list. `known` starts as zeroes, and keeps two locations for each frame: as a
 * sampled instruction, and as a return address. */
void pprof_list_locations(struct pprof_tables *tables, const struct paths *paths, const struct path *path,
                          uint64_t *known, message *list);
