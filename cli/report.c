#include "base/output.h"
#include "cli/cli.h"
#include "cli/reading.h"
#include "report/advice/advice.h"
#include "report/html/html.h"
#include "report/match.h"
#include "report/queries.h"
#include "report/selector.h"
#include "report/view/view.h"
#include "tracer/output_name.h"

enum {
    OPTION_SORT = OPTION_FIRST_FREE,
    OPTION_PER,
    OPTION_BY,
    OPTION_TREE,
    OPTION_INVERTED,
    OPTION_CALLERS,
    OPTION_CALLEES,
    OPTION_GRAPH,
    OPTION_COVERAGE,
    OPTION_DURATIONS,
    OPTION_LOOPS,
    OPTION_HOOKS,
    OPTION_PROBES,
    OPTION_ADVICE,
    OPTION_OFF_CPU,
    OPTION_NO_INLINE,
    OPTION_PERCENT_LIMIT,
    OPTION_HTML,
    OPTION_NO_CODE,
    OPTION_SOURCE,
};

struct report_options {
    struct reading_options reading;
    struct view_options view;
    struct html_options page;
};

static void options_free(struct report_options *options)
{
    VEC_FREE(&options->page.source_folders);
}

/* Frees the error. */
static int refuse_if(struct error *mistake)
{
    AUTO_ERROR struct error *error = mistake;
    return error ? cli_usage("report", "%s", error->message) : STATUS_UNDECIDED;
}

static bool take_plain_option(int option, struct view_options *view)
{
    const struct {
        int option;
        bool *flag;
        const char **text;
    } plain[] = {
        {OPTION_ADVICE, &view->advice, NULL},
        {OPTION_TREE, &view->tree, NULL},
        {OPTION_INVERTED, &view->inverted, NULL},
        {OPTION_GRAPH, &view->graph, NULL},
        {OPTION_COVERAGE, &view->coverage, NULL},
        {OPTION_DURATIONS, &view->durations, NULL},
        {OPTION_LOOPS, &view->loops, NULL},
        {OPTION_HOOKS, &view->hooks, NULL},
        {OPTION_PROBES, &view->probes, NULL},
        {OPTION_OFF_CPU, &view->off_cpu, NULL},
        {OPTION_NO_INLINE, &view->without_inlined, NULL},
        {OPTION_SORT, NULL, &view->sort},
        {OPTION_PER, NULL, &view->per},
        {OPTION_CALLERS, NULL, &view->callers},
        {OPTION_CALLEES, NULL, &view->callees},
        {OPTION_HTML, NULL, &view->html},
        {'e', NULL, &view->event},
    };
    for (size_t i = 0; i < COUNT_OF(plain); i++) {
        if (plain[i].option != option)
            continue;
        if (plain[i].flag)
            *plain[i].flag = true;
        else
            *plain[i].text = optarg;
        return true;
    }
    return false;
}

static int take_option(int option, char **argv, struct report_options *options)
{
    struct view_options *view = &options->view;
    if (take_plain_option(option, view))
        return STATUS_UNDECIDED;
    switch (option) {
    case OPTION_BY:
        view->has_grouping = true;
        return refuse_if(grouping_parse(optarg, &view->grouping));
    case OPTION_NO_CODE:
        options->page.without_code = true;
        return STATUS_UNDECIDED;
    case OPTION_SOURCE:
        return reading_source_folder("report", &options->page.source_folders);
    case OPTION_PERCENT_LIMIT:
        view->has_percent_limit = true;
        return reading_percent_limit("report", &view->percent_limit);
    case 'n':
        view->has_rows = true;
        if (!cli_parse_count(optarg, &view->rows))
            return cli_usage("report", "-n takes a number of rows, or 0 for all, not '%s'", optarg);
        return STATUS_UNDECIDED;
    default:
        return reading_option("report", option, argv, &options->reading);
    }
}

/* The file is closed before anything is printed, so that a pager holds no lock on it. */
static struct error *load(const struct report_options *options, struct view **view)
{
    AUTO_STORE struct store *store = NULL;
    TRY(selector_open(options->reading.input, options->reading.session, &store));
    struct error *error = view_load(store, &options->view, view);
    /* --graph makes suggestions of its own. */
    for (size_t i = 0; !options->view.graph && i < options->view.pattern_count; i++)
        error = function_suggest(store, options->view.patterns[i], error);
    return error;
}

static struct error *name_page(struct store *store, const char *pattern, char **name)
{
    AUTO_QUERY struct query *row = NULL;
    TRY(queries_open(store, "pid", &row));
    pid_t pid = query_next(row) ? (pid_t)query_int(row, 0) : 0;
    TRY(query_error(row));
    return output_name_expand(pattern, pid, name);
}

static struct error *write_page(const struct report_options *options)
{
    AUTO_STORE struct store *store = NULL;
    TRY(selector_open(options->reading.input, options->reading.session, &store));
    AUTO_FREE char *name = NULL;
    TRY(name_page(store, options->view.html, &name));
    AUTO_OUTPUT struct output output = {0};
    TRY(output_open(name, options->reading.input, &output));
    struct html_options page = options->page;
    page.per = options->view.per;
    page.without_inlined = options->view.without_inlined;
    TRY(html_write(store, &page, output.file));
    return output_finish(&output);
}

static struct error *advise(const struct report_options *options)
{
    const struct reading_options *reading = &options->reading;
    struct advice_source source = {reading->input, reading->session,
                                   strcmp(reading->input, DEFAULT_DATABASE) == 0};
    AUTO_ADVICE struct advice advice = {0};
    TRY(advice_load(source, &advice));
    AUTO_SUMMARY summary header = summary_of(&advice.profile, &(struct per_unit){0});
    reading_print_header(&header, reading->format);
    advice_print(&advice, options->view.rows, reading->format, stdout);
    return NULL;
}

static struct error *report(const struct report_options *options)
{
    if (options->view.html)
        return write_page(options);
    if (options->view.advice)
        return advise(options);
    AUTO_VIEW struct view *view = NULL;
    TRY(load(options, &view));
    AUTO_SUMMARY summary header = view_header(view);
    reading_print_header(&header, options->view.format);
    view_print(view, stdout);
    return NULL;
}

static int run(int argc, char **argv)
{
    static const struct option known[] = {
        READING_LONG_OPTIONS,
        {"sort", required_argument, NULL, OPTION_SORT},
        {"per", required_argument, NULL, OPTION_PER},
        {"by", required_argument, NULL, OPTION_BY},
        {"tree", no_argument, NULL, OPTION_TREE},
        {"inverted", no_argument, NULL, OPTION_INVERTED},
        {"callers", required_argument, NULL, OPTION_CALLERS},
        {"callees", required_argument, NULL, OPTION_CALLEES},
        {"graph", no_argument, NULL, OPTION_GRAPH},
        {"coverage", no_argument, NULL, OPTION_COVERAGE},
        {"durations", no_argument, NULL, OPTION_DURATIONS},
        {"loops", no_argument, NULL, OPTION_LOOPS},
        {"hooks", no_argument, NULL, OPTION_HOOKS},
        {"probes", no_argument, NULL, OPTION_PROBES},
        {"advice", no_argument, NULL, OPTION_ADVICE},
        {"off-cpu", no_argument, NULL, OPTION_OFF_CPU},
        {"no-inline", no_argument, NULL, OPTION_NO_INLINE},
        {"percent-limit", required_argument, NULL, OPTION_PERCENT_LIMIT},
        {"html", required_argument, NULL, OPTION_HTML},
        {"no-code", no_argument, NULL, OPTION_NO_CODE},
        {"source", required_argument, NULL, OPTION_SOURCE},
        {"event", required_argument, NULL, 'e'},
        {"rows", required_argument, NULL, 'n'},
        {0},
    };
    CLEANUP(options_free)
    struct report_options options = {.reading = {.input = DEFAULT_DATABASE, .session = "latest"}};
    for (int option; (option = cli_next_option(argc, argv, READING_SHORT_OPTIONS "n:e:", known)) != -1;) {
        int status = take_option(option, argv, &options);
        if (status != STATUS_UNDECIDED)
            return status;
    }
    options.view.patterns = argv + optind;
    options.view.pattern_count = (size_t)(argc - optind);
    if (optind < argc && !view_takes_patterns(&options.view))
        return cli_usage("report", "unexpected '%s': a file goes after -i, and a session after -s",
                         argv[optind]);
    if (!options.view.html && (options.page.without_code || options.page.source_folders.count))
        return cli_usage("report", "--no-code and --source are for --html");
    options.view.format = options.reading.format;
    int status = refuse_if(view_check_options(&options.view));
    return status == STATUS_UNDECIDED ? reading_fail(report(&options)) : status;
}

COMMAND(report_command) = {
    .name = "report",
    .summary = "show each function's calls beside its time and events",
    .help = "usage: tripline report [OPTIONS]\n"
            "\n"
            "Shows each function's exact calls beside its sampled time and events.\n"
            "\n"
            "other views:\n"
            "  --tree             the call tree, from the outermost functions in\n"
            "  --inverted         the same, from where the time was spent out\n"
            "  --callers FUNC     who calls it; with --tree, who calls those too\n"
            "  --callees FUNC     what it calls; with --tree, what those call too\n"
            "  --by KEY[,KEY]     function, module, line or instruction; thread or process\n"
            "  --off-cpu          blocked time; goes with any of the above, or --by reason\n"
            "  --graph [FUNC]     callers and callees with exact counts; needs record -g\n"
            "  --coverage [PAT…]  what never ran; PAT is a FUNC, @MODULE or a source file\n"
            "  --durations [FUNC] how long each call took, with histograms; needs --time\n"
            "  --loops [FUNC]     the loops by their trips; needs record --blocks\n"
            "  --hooks [FUNC]     the counters of your own routines; needs record --hook\n"
            "  --probes [FUNC]    the hits and values of each probe; needs record --probe\n"
            "  --html FILE        one page to explore in a browser, offline\n"
            "  --advice           what is worth a look, by the time at stake\n"
            "\n"
            "options:\n"
            "  -i FILE            the file to read (default: " DEFAULT_DATABASE ")\n"
            "  -s SESSION         an id, a label or 'latest' (the default)\n"
            "  -e EVENT           weigh by this sampled event instead of time\n"
            "  --per FUNC         divide the figures by the calls of this function\n"
            "  --sort COLUMN      such as self, total, calls, self/call, first_hit or EVENT\n"
            "  -n ROWS            0 for all (default: 30 in a table, all in CSV and JSON)\n"
            "  --percent-limit P  fold a tree's branches below this share (default: 1)\n"
            "  --no-inline        leave inlined frames out of stacks\n"
            "  --no-code          leave source and instructions out of the page\n"
            "  --source FOLDER    where the source tree is now, for the page; may repeat\n"
            "  --format FORMAT    " TABLE_FORMATS "\n"
            "\n"
            "FUNC is a name or a glob, FUNC@MODULE, or MODULE+0xADDRESS.\n"
            "\n"
            "examples:\n"
            "  tripline report --advice\n"
            "  tripline report --sort calls -n 10\n"
            "  tripline report --per processCommand     calls and time per request\n"
            "  tripline report --callers malloc@libc\n"
            "  tripline report --durations handle_request\n"
            "  tripline report --off-cpu --by thread\n"
            "  tripline report --html profile.html\n"
            "  tripline report -s before --format csv\n",
    .run = run,
};
