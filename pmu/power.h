/* What sysfs says about the whole machine's idle states, frequency and energy over a stretch of time. */
#pragma once

#include "pmu/sysfs.h"

#define POWER_KINDS 3

struct power;

typedef void power_visitor(void *context, const char *name, const char *unit, double value);

/* Adds the events of the power PMU that open. */
void power_add_events(event_vec *events);
/* A line for each kind of figure that cannot be had here. `has_events`: the PMU gives the energy. */
name_list power_absences(bool has_events);

struct power *power_begin(bool has_events) __attribute__((returns_nonnull));
/* Now and then: for a frequency that has no statistics, and for energy counters that wrap. */
void power_look(struct power *power);
/* Gives the figures, and frees it. `visit` may be NULL. */
void power_end(struct power *power, power_visitor *visit, void *context);
