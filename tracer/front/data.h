/* Which samples --filter-data keeps, and where each process has the variables that it names. */
#pragma once

#include "pmu/record.h"
#include "tracer/front/function.h"
#include "tracer/front/layout.h"

/* Whether some pattern is about the module at `path`; with NULL, about any module. */
bool data_filter_concerns(const pattern_vec *filters, const char *path);
/* Whether the pattern picks any address in the module. */
bool data_pattern_matches(const struct pattern *pattern, const struct module *module);
/* The ELF addresses that the session's patterns pick in the module. */
const range_vec *data_picked_in(struct module *module);

/* Takes note of executable memory, which may be a module's. */
void data_see_code(struct layout *layout, const struct region *code);
/* And of any other, which may show that a library has gone. */
void data_see_mapping(struct layout *layout, const struct module *program,
                      const struct record_mapping *mapping);

/* With no patterns, or for an event without data addresses, true. */
bool data_filter_keeps(const pattern_vec *filters, const struct layout *layout,
                       const struct record_sample *sample);
