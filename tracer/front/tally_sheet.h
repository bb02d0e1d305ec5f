/* One function's blocks, branches, call sites, loops and lines, as rows that follow from its edges' counts.
 */
#pragma once

#include "image/chart_counts.h"
#include "tracer/front/function.h"

struct tally_sheet;

/* The chart must outlive it. */
struct tally_sheet *tally_sheet_new(struct module *module, function_ref function, const struct chart *chart);
/* Writes the rows that have changed, which the first time is all. */
void tally_sheet_write(struct tally_sheet *sheet, const uint64_t *counts);
void tally_sheet_free(struct tally_sheet *sheet);
