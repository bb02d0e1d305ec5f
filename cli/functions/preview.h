/* The columns of `functions` that show what a condition sees. */
#pragma once

#include "patcher/where/chooser.h"
#include "report/table/table.h"

/* The properties that the condition reads, or all of them; then its questions. */
struct preview {
    struct chooser chooser;
    bool shows_all;
};

void preview_add_columns(const struct preview *preview, struct table *table);
void preview_add_cells(const struct preview *preview, struct table *table, struct candidate candidate);
/* Says what the analysis could not see. */
void preview_say_limits(const struct preview *preview);
