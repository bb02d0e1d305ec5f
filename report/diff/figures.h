/* The cells that the tables of a diff share. */
#pragma once

#include "report/diff/diff.h"
#include "report/table/sheet.h"

#define NOISE_MARK "~"

/* +1.20 ms, or with `is_noise` ~+1.20 ms. NAN is "-". */
struct figure figure_of_change(double change, figure_maker *show, bool is_noise);
/* +12.3%, or ×45.6 from ten times up. Empty if it has no meaning. */
struct figure figure_of_growth(double before, double after);
/* As --per divides it, and with ≥ if it is not exact. */
struct figure figure_of_count(const struct side *side, struct count count);

/* Both counts and their change. */
void diff_put_counts(struct sheet sheet, const struct diff *diff, struct count base, struct count newer);
/* How many of `count` rows to print, where a table for people has `usual` unless told. */
size_t diff_rows_shown(struct diff_layout layout, size_t count, size_t usual);
