#include "report/view/options.h"

#include <errno.h>

bool view_wants_tree(const struct view_options *options)
{
    return options->tree || options->inverted;
}

const char *view_stack_option(const struct view_options *options)
{
    if (options->callers || options->callees)
        return options->callers ? "--callers" : "--callees";
    return options->tree ? "--tree" : options->inverted ? "--inverted" : NULL;
}

const char *view_detail_option(const struct view_options *options)
{
    if (options->durations || options->loops)
        return options->durations ? "--durations" : "--loops";
    return options->hooks ? "--hooks" : options->probes ? "--probes" : NULL;
}

bool view_takes_patterns(const struct view_options *options)
{
    return options->graph || options->coverage || view_detail_option(options);
}

size_t view_rows_wanted(const struct view_options *options)
{
    return options->has_rows || options->format != FORMAT_TABLE ? options->rows : DEFAULT_ROWS;
}

static struct error *check_detail_options(const struct view_options *options, bool is_other_view)
{
    if (options->durations + options->loops + options->hooks + options->probes > 1)
        return error_coded(EINVAL, "%s and %s are two views; ask for one", view_detail_option(options),
                           options->probes  ? "--probes"
                           : options->hooks ? "--hooks"
                                            : "--loops");
    if (is_other_view || options->html || options->advice || options->graph || options->coverage ||
        options->event || options->per || options->sort || options->has_percent_limit ||
        options->pattern_count > 1)
        return error_coded(EINVAL,
                           "%s is a view of its own, and takes only one function or glob, -n and --format",
                           view_detail_option(options));
    return NULL;
}

struct error *view_check_options(const struct view_options *options)
{
    const struct grouping *by = &options->grouping;
    bool is_other_view = view_stack_option(options) || options->has_grouping || options->off_cpu;
    if (view_detail_option(options))
        return check_detail_options(options, is_other_view);
    const struct {
        bool is_broken;
        const char *rule;
    } rules[] = {
        {options->html && !*options->html, "--html needs a file's name"},
        {options->html &&
             (is_other_view || options->advice || options->graph || options->coverage || options->event ||
              options->sort || options->has_rows || options->format != FORMAT_TABLE),
         "the page has every view, event and row, so --html takes no option that picks one"},
        {options->advice && (is_other_view || options->graph || options->coverage || options->event ||
                             options->html || options->per || options->sort),
         "--advice is a view of its own, and takes only -n and --format"},
        {options->graph && options->coverage, "--graph and --coverage are two views; ask for one"},
        {options->graph && is_other_view,
         "--graph is a view of its own; for one function, use --graph FUNCTION"},
        {options->graph && options->pattern_count > 1,
         "--graph takes one function or glob; quote a name that has spaces"},
        {options->coverage && (is_other_view || options->event || options->per || options->sort),
         "--coverage is a view of its own, and takes only patterns, -n and --format"},
        {options->tree && options->inverted, "--tree and --inverted are two views; ask for one"},
        {options->callers && options->callees, "--callers and --callees are two views; ask for one"},
        {options->callees && options->inverted, "--inverted goes to callers; use --callees with --tree"},
        {options->off_cpu && options->event, "--off-cpu weighs by blocked time, so it takes no -e"},
        {by->by_reason && !options->off_cpu, "--by reason is for blocked time; add --off-cpu"},
        {view_stack_option(options) && (by->by_reason || (by->place && by->place != PLACE_FUNCTION)),
         "stacks are shown by function; a tree can also be split --by thread or --by process"},
        {view_stack_option(options) && by->owner && !view_wants_tree(options),
         "to split callers or callees by thread or process, add --tree"},
        {options->has_percent_limit && !view_wants_tree(options),
         "--percent-limit is for --tree and --inverted; other views take -n"},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i].is_broken)
            return error_coded(EINVAL, "%s", rules[i].rule);
    return NULL;
}
