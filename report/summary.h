/* A report's header: what was recorded, how, and what is missing. */
#pragma once

#include "report/per.h"
#include "report/profile.h"

/* The topic of a warning that has no other. */
#define SUMMARY_WARNING "Warning"

struct summary_line {
    const char *topic;
    char *text;
    bool is_warning; /* whoever reads only the figures should hear of it too */
};

typedef VEC(struct summary_line) summary;

#define AUTO_SUMMARY CLEANUP(summary_free)

summary summary_of(const struct profile *profile, const struct per_unit *per);
/* Takes the text over. */
void summary_add(summary *lines, const char *topic, bool is_warning, char *text);
void summary_print(const summary *lines, FILE *out);
void summary_free(summary *lines);
