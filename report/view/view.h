/* One report: which view the options ask for, its figures, and how it is printed. */
#pragma once

#include "report/summary.h"
#include "report/view/options.h"

struct view;

/* After store_begin_reading(). The view then needs the store no more. */
struct error *view_load(struct store *store, const struct view_options *options,
                        struct view **view) MUST_CHECK;
summary view_header(const struct view *view);
void view_print(const struct view *view, FILE *out);
void view_cleanup(struct view **view);
#define AUTO_VIEW CLEANUP(view_cleanup)
