/* The dry run: how each selected function of a binary would be counted. */
#pragma once

#include "patcher/plan.h"

struct survey_options {
    const struct selection *selection;
    bool is_eager;
    bool is_attached; /* the process has run before we came */
};

struct survey_row {
    const struct image_function *function;
    const struct plan *plan;   /* NULL if it would not be counted, */
    const char *why_uncounted; /* and then this is set */
};

struct survey {
    VEC(struct survey_row) rows; /* by address */
    site_vec sites;
    struct planner *planner;
};

#define AUTO_SURVEY CLEANUP(survey_free)

/* The image must outlive the survey, which must not be moved. */
struct error *survey_make(struct image *image, uint64_t bias, const struct survey_options *options,
                          struct survey *survey) MUST_CHECK;
void survey_free(struct survey *survey);
