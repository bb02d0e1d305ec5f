#include "report/export/export.h"

#include "base/output.h"
#include "cli/cli.h"
#include "cli/reading.h"
#include "report/selector.h"
#include "tracer/output_name.h"

#include <unistd.h>

enum {
    OPTION_OFF_CPU = OPTION_FIRST_FREE,
    OPTION_NO_INLINE,
    OPTION_BY,
};

struct request {
    struct reading_options reading;
    const struct export_format *format;
    const char *output;
    struct export_options options;
    unsigned given; /* export_options */
};

static int take_format_option(int option, char **argv, struct request *request)
{
    struct export_options *options = &request->options;
    switch (option) {
    case 'e':
        request->given |= EXPORT_EVENT;
        options->event = optarg;
        return STATUS_UNDECIDED;
    case 'm':
        request->given |= EXPORT_MODULE;
        options->module = optarg;
        return *optarg ? STATUS_UNDECIDED : cli_usage("export", "--module needs a name");
    case OPTION_OFF_CPU:
        request->given |= EXPORT_OFF_CPU;
        options->off_cpu = true;
        return STATUS_UNDECIDED;
    case OPTION_NO_INLINE:
        request->given |= EXPORT_NO_INLINE;
        options->without_inlined = true;
        return STATUS_UNDECIDED;
    case OPTION_BY:
        request->given |= EXPORT_BY;
        options->split = strcmp(optarg, "thread") == 0 ? SPLIT_BY_THREAD : SPLIT_BY_PROCESS;
        if (options->split == SPLIT_BY_PROCESS && strcmp(optarg, "process") != 0)
            return cli_refuse_choice("export", "--by", "thread or process");
        return STATUS_UNDECIDED;
    case 'n':
        request->given |= EXPORT_NODES;
        if (!cli_parse_count(optarg, &options->nodes))
            return cli_usage("export", "-n takes a number of functions, or 0 for all, not '%s'", optarg);
        return STATUS_UNDECIDED;
    default:
        return reading_option("export", option, argv, &request->reading);
    }
}

static int take_option(int option, char **argv, struct request *request)
{
    switch (option) {
    case OPTION_FORMAT:
        request->format = export_format_find(optarg);
        return request->format ? STATUS_UNDECIDED : cli_refuse_choice("export", "--format", EXPORT_FORMATS);
    case 'o':
        request->output = optarg;
        return *optarg ? STATUS_UNDECIDED : cli_usage("export", "-o needs a file's name");
    default:
        return take_format_option(option, argv, request);
    }
}

static int check_request(const struct request *request)
{
    static const struct {
        enum export_option option;
        const char *spelt;
    } names[] = {{EXPORT_EVENT, "-e"},          {EXPORT_MODULE, "--module"},
                 {EXPORT_OFF_CPU, "--off-cpu"}, {EXPORT_NO_INLINE, "--no-inline"},
                 {EXPORT_BY, "--by"},           {EXPORT_NODES, "-n"}};
    const struct export_format *format = request->format;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (request->given & names[i].option & ~format->options)
            return cli_usage("export", "--format %s takes no %s", format->name, names[i].spelt);
    if (request->options.off_cpu && request->options.event)
        return cli_usage("export", "--off-cpu weighs by blocked time, so it takes no -e");
    if (format->is_binary && strcmp(request->output, "-") == 0 && isatty(STDOUT_FILENO))
        return cli_usage("export", "%s is not for a terminal; name a file with -o", format->name);
    return STATUS_UNDECIDED;
}

static struct error *carry_out(const struct request *request)
{
    AUTO_STORE struct store *store = NULL;
    AUTO_EXPORT struct export export = {0};
    AUTO_OUTPUT struct output output = {0};
    AUTO_FREE char *name = NULL;
    TRY(selector_open(request->reading.input, request->reading.session, &store));
    TRY(export_begin(store, &request->options, &export));
    TRY(output_name_expand(request->output, (pid_t) export.profile.session.pid, &name));
    TRY(output_open(name, request->reading.input, &output));
    TRY(request->format->write(&export, output.file));
    TRY(output_finish(&output));
    reading_say_warnings(&export.header);
    return NULL;
}

static int run(int argc, char **argv)
{
    static const struct option known[] = {
        READING_LONG_OPTIONS,
        {"output", required_argument, NULL, 'o'},
        {"event", required_argument, NULL, 'e'},
        {"module", required_argument, NULL, 'm'},
        {"off-cpu", no_argument, NULL, OPTION_OFF_CPU},
        {"no-inline", no_argument, NULL, OPTION_NO_INLINE},
        {"by", required_argument, NULL, OPTION_BY},
        {0},
    };
    struct request request = {.reading = {.input = DEFAULT_DATABASE, .session = "latest"},
                              .output = "-",
                              .options.nodes = DEFAULT_NODES};
    for (int option; (option = cli_next_option(argc, argv, READING_SHORT_OPTIONS "o:e:m:n:", known)) != -1;) {
        int status = take_option(option, argv, &request);
        if (status != STATUS_UNDECIDED)
            return status;
    }
    if (optind < argc)
        return cli_usage("export",
                         "unexpected '%s': the file to read goes after -i, and the one to write after -o",
                         argv[optind]);
    if (!request.format)
        return cli_usage("export", "choose a --format: " EXPORT_FORMATS);
    int status = check_request(&request);
    return status == STATUS_UNDECIDED ? cli_fail(carry_out(&request), STATUS_FAILED) : status;
}

COMMAND(export_command) = {
    .name = "export",
    .summary = "write a session for pprof, KCachegrind, gprof, genhtml and others",
    .help = "usage: tripline export --format FORMAT [-o OUT] [OPTIONS]\n"
            "\n"
            "Writes a session in another tool's format. What that cannot hold is said on\n"
            "standard error. OUT appears whole or not at all.\n"
            "\n"
            "formats:\n"
            "  pprof      time, calls, events and blocked time; also for Pyroscope and Parca\n"
            "  callgrind  for KCachegrind and callgrind_annotate; best after record -g\n"
            "  gmon       one module's gmon.out, for gprof; best after record -g\n"
            "  folded     a line for each stack, with its nanoseconds, for flame graphs\n"
            "  lcov       line, branch and function coverage; needs record --blocks\n"
            "  dot        the call graph, for Graphviz\n"
            "  order      one module's symbols in first-call order, for a linker\n"
            "\n"
            "options:\n"
            "  -o OUT               the file to write (default: -, standard output)\n"
            "  -i FILE              the file to read (default: " DEFAULT_DATABASE ")\n"
            "  -s SESSION           an id, a label or 'latest' (the default)\n"
            "  -e EVENT             callgrind, gmon, folded, dot: this event instead of time\n"
            "  -m, --module MODULE  gmon, order: this, not the program; dot, lcov: only this\n"
            "  --off-cpu            folded: blocked time\n"
            "  --by thread|process  folded: start each stack with that\n"
            "  --no-inline          pprof, folded: leave inlined frames out\n"
            "  -n FUNCTIONS         dot: the most to draw, or 0 for all (default: 80)\n"
            "\n"
            "examples:\n"
            "  tripline export --format pprof -o app.pb.gz\n"
            "  go tool pprof -sample_index=calls -top app.pb.gz\n"
            "  tripline export --format folded | flamegraph.pl > flames.svg\n"
            "  tripline export --format dot | dot -Tsvg > graph.svg\n"
            "  tripline export --format lcov -o app.info && genhtml -o coverage app.info\n"
            "  tripline export --format gmon -o gmon.out && gprof ./app\n",
    .run = run,
};
