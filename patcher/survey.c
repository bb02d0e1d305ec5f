#include "patcher/survey.h"

static struct survey_row row_for(const struct survey *survey, const struct site *site,
                                 const struct survey_options *options)
{
    unsigned limits = (options->is_eager ? LIMIT_UNATTENDED : 0) |
                      (options->is_attached && site->function->is_go ? LIMIT_NARROW : 0);
    const struct plan *plan = planner_plan(survey->planner, site, limits);
    if (plan->method == METHOD_NONE)
        return (struct survey_row){site->function, .why_uncounted = plan->why_not};
    if (plan->method == METHOD_TRAP && options->is_eager)
        return (struct survey_row){site->function, .why_uncounted = WHY_EAGER_LEAVES_NO_TRAP};
    return (struct survey_row){site->function, .plan = plan};
}

struct error *survey_make(struct image *image, uint64_t bias, const struct survey_options *options,
                          struct survey *survey)
{
    sites_find(image, options->selection, bias, &survey->sites);
    TRY(planner_create(image, &survey->sites, &survey->planner));
    size_t count = 0;
    const struct image_function *functions = image_functions(image, &count);
    for (const struct image_function *function = functions; function != functions + count; function++) {
        const struct site *site = sites_at(&survey->sites, site_address(image, function));
        if (site && site->counts)
            VEC_PUSH(&survey->rows, row_for(survey, site, options));
        else if (function->why_untouchable && selection_picks(options->selection, image, function, bias))
            VEC_PUSH(&survey->rows,
                     (struct survey_row){function, .why_uncounted = function->why_untouchable});
    }
    return NULL;
}

void survey_free(struct survey *survey)
{
    planner_free(TAKE(survey->planner));
    VEC_FREE(&survey->sites);
    VEC_FREE(&survey->rows);
}
