#include "cli/cli.h"
#include "cli/reading.h"
#include "report/counters.h"
#include "report/joint.h"
#include "report/order.h"
#include "report/summary.h"
#include "store/query.h"

#define DEFAULT_ROWS 30

enum {
    OPTION_SORT = OPTION_FIRST_FREE,
    OPTION_PER,
};

struct report_options {
    struct reading_options reading;
    const char *sort, *per; /* or NULL */
    bool has_rows;
    uint64_t rows; /* 0: all */
};

static int take_option(int option, char **argv, struct report_options *options)
{
    switch (option) {
    case OPTION_SORT:
        options->sort = optarg;
        return STATUS_UNDECIDED;
    case OPTION_PER:
        options->per = optarg;
        return STATUS_UNDECIDED;
    case 'n':
        options->has_rows = true;
        if (!cli_parse_count(optarg, &options->rows))
            return cli_usage("report", "-n takes a number of rows, or 0 for all, not '%s'", optarg);
        return STATUS_UNDECIDED;
    default:
        return reading_option("report", option, argv, &options->reading);
    }
}

/* The file is closed before anything is printed, so that a pager holds no lock on it. */
static struct error *load(const struct report_options *options, struct profile *profile, struct per_unit *per)
{
    AUTO_STORE struct store *store = NULL;
    TRY(store_open(options->reading.input, STORE_READ, &store));
    TRY(store_begin_reading(store, options->reading.session));
    TRY(profile_load(store, profile));
    if (options->per)
        TRY(per_find(store, options->per, per));
    return profile_sort(profile, options->sort);
}

static struct error *report(const struct report_options *options)
{
    AUTO_PROFILE struct profile profile = {0};
    AUTO_PER struct per_unit per = {0};
    TRY(load(options, &profile, &per));
    enum table_format format = options->reading.format;
    uint64_t rows = options->has_rows || format != FORMAT_TABLE ? options->rows : DEFAULT_ROWS;
    struct joint joint = {&profile, &per,
                          rows && rows < profile.functions.count ? rows : profile.functions.count};
    AUTO_SUMMARY summary header = summary_of(&profile, &per);
    if (format == FORMAT_TABLE) {
        summary_print(&header, stdout);
        putchar('\n');
        if (profile.session.is_stat)
            counters_print(&profile, format, stdout);
        else
            joint_print(&joint, stdout);
        return NULL;
    }
    VEC_EACH (line, &header)
        if (line->is_warning)
            cli_say("%s", line->text);
    if (profile.session.is_stat)
        counters_print(&profile, format, stdout);
    else
        joint_print_data(&joint, format, stdout);
    return NULL;
}

static int run(int argc, char **argv)
{
    static const struct option known[] = {
        READING_LONG_OPTIONS,
        {"sort", required_argument, NULL, OPTION_SORT},
        {"per", required_argument, NULL, OPTION_PER},
        {"rows", required_argument, NULL, 'n'},
        {0},
    };
    struct report_options options = {.reading = {.input = DEFAULT_DATABASE, .session = "latest"}};
    for (int option; (option = getopt_long(argc, argv, READING_SHORT_OPTIONS "n:", known, NULL)) != -1;) {
        int status = take_option(option, argv, &options);
        if (status != STATUS_UNDECIDED)
            return status;
    }
    if (optind < argc)
        return cli_usage("report", "unexpected '%s': a file goes after -i, and a session after -s",
                         argv[optind]);
    return reading_fail(report(&options));
}

COMMAND(report_command) = {
    .name = "report",
    .summary = "show each function's calls beside its time and events",
    .help = "usage: tripline report [OPTIONS]\n"
            "\n"
            "Shows each function's exact calls beside its sampled time and events.\n"
            "\n"
            "  -i FILE          the file to read (default: " DEFAULT_DATABASE ")\n"
            "  -s SESSION       an id, a label or 'latest' (the default)\n"
            "  --per FUNCTION   divide the figures by the calls of this function\n"
            "  --sort COLUMN    self (the default), calls, self/call, samples, overhead,\n"
            "                   function, module, EVENT or EVENT/call\n"
            "  -n ROWS          0 for all (default: 30 in a table, all in CSV and JSON)\n"
            "  --format FORMAT  " TABLE_FORMATS "\n"
            "\n"
            "examples:\n"
            "  tripline report --sort calls -n 10\n"
            "  tripline report --per processCommand     calls and time per request\n"
            "  tripline report -s before --format csv\n",
    .run = run,
};
