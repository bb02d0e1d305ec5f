#include "cli/cli.h"
#include "cli/reading.h"
#include "report/annotation/find.h"
#include "report/annotation/print.h"
#include "report/selector.h"

#include <inttypes.h>

enum {
    OPTION_BY = OPTION_FIRST_FREE,
    OPTION_ALL,
    OPTION_PERCENT_LIMIT,
    OPTION_SOURCE,
    OPTION_BINARY,
};

struct annotate_options {
    struct reading_options reading;
    struct annotator_options annotator;
    struct annotation_style style;
    const char *function, *event;
};

struct loaded {
    struct profile profile;
    struct per_unit per;
    struct metric metric;
    struct annotation annotation;
};

static void loaded_free(struct loaded *loaded)
{
    annotation_free(&loaded->annotation);
    profile_free(&loaded->profile);
}

static void options_free(struct annotate_options *options)
{
    VEC_FREE(&options->annotator.folders);
}

static int refuse_unless(bool is_right, const char *option, const char *choices)
{
    return is_right ? STATUS_UNDECIDED : cli_refuse_choice("annotate", option, choices);
}

static int take_option(int option, char **argv, struct annotate_options *options)
{
    switch (option) {
    case 'e':
        options->event = optarg;
        return STATUS_UNDECIDED;
    case 'M':
        options->annotator.syntax = strcmp(optarg, "intel") == 0 ? SYNTAX_INTEL : SYNTAX_ATT;
        return refuse_unless(options->annotator.syntax == SYNTAX_INTEL || strcmp(optarg, "att") == 0, "-M",
                             "att or intel");
    case OPTION_BY:
        options->style.by_line = strcmp(optarg, "line") == 0;
        return refuse_unless(options->style.by_line || strcmp(optarg, "instruction") == 0, "--by",
                             "line or instruction");
    case OPTION_ALL:
        options->style.unfolded = true;
        return STATUS_UNDECIDED;
    case OPTION_PERCENT_LIMIT:
        return reading_percent_limit("annotate", &options->style.percent_limit);
    case OPTION_SOURCE:
        return reading_source_folder("annotate", &options->annotator.folders);
    case OPTION_BINARY:
        options->annotator.binary = optarg;
        return STATUS_UNDECIDED;
    default:
        return reading_option("annotate", option, argv, &options->reading);
    }
}

/* The file is closed before the listing is printed, so that a pager holds no lock on it. */
static struct error *load(const struct annotate_options *options, struct loaded *loaded)
{
    AUTO_STORE struct store *store = NULL;
    TRY(selector_open(options->reading.input, options->reading.session, &store));
    TRY(profile_load(store, &loaded->profile));
    if (loaded->profile.session.is_stat)
        return error_new("session %" PRId64
                         " is from 'tripline stat' and has no functions; use 'tripline record'",
                         loaded->profile.session.id);
    TRY(metric_choose(&loaded->profile, options->event, false, &loaded->per, &loaded->metric));
    AUTO_ANNOTATOR struct annotator *annotator = NULL;
    TRY(annotator_open(store, &loaded->metric, &options->annotator, &annotator));
    int64_t id = 0;
    AUTO_FREE char *remark = NULL;
    TRY(annotation_find(annotator, options->function, &id, &remark));
    if (remark)
        cli_say("%s", remark);
    return annotation_load(annotator, id, &loaded->annotation);
}

static struct error *annotate(const struct annotate_options *options)
{
    CLEANUP(loaded_free) struct loaded loaded = {0};
    TRY(load(options, &loaded));
    const struct annotation *annotation = &loaded.annotation;
    if (!annotation->instructions.count)
        return error_new("cannot annotate %s: %s", annotation->function.name,
                         annotation->why_no_code ? annotation->why_no_code : "it has no code");
    if (options->style.by_line && !annotation->lines.count)
        return error_new("%s has no source lines; build it with -g, or leave out --by line",
                         annotation->function.name);
    AUTO_SUMMARY summary header = annotation_header(annotation, &loaded.metric);
    reading_print_header(&header, options->style.format);
    annotation_print(annotation, &loaded.metric, &options->style, stdout);
    return NULL;
}

static int run(int argc, char **argv)
{
    static const struct option known[] = {
        READING_LONG_OPTIONS,
        {"event", required_argument, NULL, 'e'},
        {"disassembler-style", required_argument, NULL, 'M'},
        {"by", required_argument, NULL, OPTION_BY},
        {"all", no_argument, NULL, OPTION_ALL},
        {"percent-limit", required_argument, NULL, OPTION_PERCENT_LIMIT},
        {"source", required_argument, NULL, OPTION_SOURCE},
        {"binary", required_argument, NULL, OPTION_BINARY},
        {0},
    };
    CLEANUP(options_free)
    struct annotate_options options = {.reading = {.input = DEFAULT_DATABASE, .session = "latest"}};
    for (int option; (option = cli_next_option(argc, argv, READING_SHORT_OPTIONS "e:M:", known)) != -1;) {
        int status = take_option(option, argv, &options);
        if (status != STATUS_UNDECIDED)
            return status;
    }
    if (optind == argc)
        return cli_usage("annotate", "name a function; 'tripline report' lists the hot ones");
    if (optind + 1 < argc)
        return cli_usage("annotate", "unexpected '%s': name one function, in quotes if it has spaces",
                         argv[optind + 1]);
    options.function = argv[optind];
    options.style.format = options.reading.format;
    return reading_fail(annotate(&options));
}

COMMAND(annotate_command) = {
    .name = "annotate",
    .summary = "show a function's source and instructions with their samples",
    .help = "usage: tripline annotate [OPTIONS] FUNC\n"
            "\n"
            "Shows a function's source lines and original instructions with their samples,\n"
            "after 'record -g' the exact calls from each call site, and after 'record\n"
            "--blocks' the exact counts of lines, branches and loops. The session holds the\n"
            "code of what was sampled, so the binary may since have been rebuilt or removed.\n"
            "\n"
            "options:\n"
            "  -i FILE            the file to read (default: " DEFAULT_DATABASE ")\n"
            "  -s SESSION         an id, a label or 'latest' (the default)\n"
            "  -e EVENT           weigh by this sampled event instead of time\n"
            "  --by line          only the source, in its own order\n"
            "  --all              do not fold long stretches without samples\n"
            "  --percent-limit P  also fold what has at most this share of the samples\n"
            "  -M att|intel       the syntax of instructions (default: att)\n"
            "  --source FOLDER    where the source tree is now; may repeat\n"
            "  --binary FILE      where the binary is now, for code that the session lacks\n"
            "  --format FORMAT    " TABLE_FORMATS "\n"
            "\n"
            "FUNC is a name or a glob, FUNC@MODULE, or MODULE+0xADDRESS.\n"
            "\n"
            "examples:\n"
            "  tripline annotate parse\n"
            "  tripline annotate --by line --source ~/src/app parse\n"
            "  tripline annotate -e page-faults -M intel memset@libc\n"
            "  tripline annotate --format csv parse\n",
    .run = run,
};
