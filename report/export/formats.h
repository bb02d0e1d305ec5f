/* The `write` of each export_format. */
#pragma once

#include "report/export/export.h"

struct error *pprof_write(struct export *export, FILE *out) MUST_CHECK;
struct error *callgrind_write(struct export *export, FILE *out) MUST_CHECK;
struct error *gmon_write(struct export *export, FILE *out) MUST_CHECK;
struct error *folded_write(struct export *export, FILE *out) MUST_CHECK;
struct error *lcov_write(struct export *export, FILE *out) MUST_CHECK;
struct error *dot_write(struct export *export, FILE *out) MUST_CHECK;
struct error *link_order_write(struct export *export, FILE *out) MUST_CHECK;
