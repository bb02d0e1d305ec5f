#include "base/clock.h"
#include "cli/cli.h"
#include "cli/selecting.h"
#include "tracer/launch.h"
#include "tracer/recording.h"

#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <unistd.h>

enum {
    OPTION_LABEL = 256,
    OPTION_FILTER,
    OPTION_FILTER_DATA,
    OPTION_STACKS,
    OPTION_OFF_CPU,
    OPTION_INCLUDE,
    OPTION_EXCLUDE,
    OPTION_WHERE,
    OPTION_EAGER,
    OPTION_FIRST_HIT,
    OPTION_MAX_OVERHEAD,
    OPTION_NO_COUNT,
    OPTION_NO_SAMPLE,
    OPTION_NO_CHILDREN,
};

/* Not an exit status: the command line is good so far. */
#define GO_ON (-1)

struct request {
    struct recording_options options;
    bool eager, no_count, quiet;
};

static void say_line(const char *line)
{
    cli_say("%s", line);
}

static void say_nothing(const char *line)
{
    (void)line;
}

static void say_armed(pid_t pid, const char *command)
{
    if (!pid)
        cli_say("recording the whole system; Ctrl-C ends it");
    else
        cli_say("recording process %d (%.60s); Ctrl-C ends it", pid, command);
}

static void say_waiting(void)
{
    cli_say("waiting for another program to let go of the database");
}

static int take_number(const char *option, uint64_t *number)
{
    if (cli_parse_count(optarg, number) && *number)
        return GO_ON;
    return cli_usage("record", "%s takes a whole number above 0, not '%s'", option, optarg);
}

static int take_pattern(const char *option, pattern_vec *patterns)
{
    return cli_add_pattern("record", option, optarg, patterns) ? GO_ON : STATUS_USAGE;
}

static int take_stacks(enum session_stacks *stacks)
{
    static const char *const names[] = {[STACKS_NONE] = "none", [STACKS_DWARF] = "dwarf", [STACKS_FP] = "fp"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(optarg, names[i]) == 0) {
            *stacks = (enum session_stacks)i;
            return GO_ON;
        }
    return cli_usage("record", "--stacks takes dwarf, fp or none, not '%s'", optarg);
}

static int take_percent(double *percent)
{
    char *end = NULL;
    *percent = strtod(optarg, &end);
    if (*percent > 0 && isfinite(*percent) && strcmp(end, *end ? "%" : "") == 0)
        return GO_ON;
    return cli_usage("record", "--max-overhead takes a percentage above 0, such as 5 or 0.5, not '%s'",
                     optarg);
}

static int take_option(int option, char **argv, struct request *request)
{
    struct recording_options *options = &request->options;
    switch (option) {
    case 'p':
        if (options->pid)
            return cli_usage("record", "-p takes one process");
        return cli_parse_pid(optarg, &options->pid)
                   ? GO_ON
                   : cli_usage("record", "-p takes a process id, not '%s'", optarg);
    case 'd':
        if (cli_parse_duration(optarg, &options->duration_ns))
            return GO_ON;
        return cli_usage("record", "-d takes a time such as 10, 0.5, 500ms or 2m, not '%s'", optarg);
    case 'F':
        return take_number("-F", &options->recorder.frequency);
    case 'c':
        return take_number("-c", &options->recorder.period);
    case OPTION_FILTER:
        return take_pattern("--filter", &options->recorder.filters);
    case OPTION_FILTER_DATA:
        return take_pattern("--filter-data", &options->recorder.data_filters);
    case 'a':
        options->recorder.system_wide = true;
        break;
    case OPTION_STACKS:
        return take_stacks(&options->recorder.stacks);
    case OPTION_OFF_CPU:
        options->recorder.off_cpu = true;
        break;
    case OPTION_INCLUDE:
        return take_pattern("--include", &options->selection.include);
    case OPTION_EXCLUDE:
        return take_pattern("--exclude", &options->selection.exclude);
    case OPTION_WHERE:
        return cli_add_condition("record", optarg, &options->selection) ? GO_ON : STATUS_USAGE;
    case 'e':
        VEC_PUSH(&options->recorder.events, optarg);
        break;
    case 'o':
        options->output = optarg;
        break;
    case 'q':
        request->quiet = true;
        break;
    case OPTION_LABEL:
        options->recorder.label = optarg;
        break;
    case 'g':
        options->recorder.edges = true;
        break;
    case OPTION_FIRST_HIT:
        options->recorder.first_hit = true;
        break;
    case OPTION_MAX_OVERHEAD:
        return take_percent(&options->recorder.max_overhead_percent);
    case OPTION_EAGER:
        request->eager = true;
        break;
    case OPTION_NO_COUNT:
        request->no_count = true;
        break;
    case OPTION_NO_SAMPLE:
        options->recorder.sample = false;
        break;
    case OPTION_NO_CHILDREN:
        options->recorder.children = false;
        break;
    case 'h':
        return cli_help("record");
    default:
        return cli_bad_option("record", option, argv);
    }
    return GO_ON;
}

static const char *find_system_conflict(const struct request *request)
{
    const struct recording_options *options = &request->options;
    if (options->pid)
        return "give -a for every process, or -p for one, not both";
    if (request->eager || selection_is_given(&options->selection))
        return "--eager, --include, --exclude and --where are about counting, and -a only samples (--filter "
               "picks "
               "samples)";
    if (options->recorder.edges || options->recorder.first_hit || options->recorder.max_overhead_percent > 0)
        return "-g, --first-hit and --max-overhead are about counting, and -a only samples";
    if (!options->recorder.sample)
        return "-a only samples, so --no-sample leaves nothing to record";
    if (!options->recorder.children)
        return "-a takes every process, so --no-children cannot leave any out";
    if (options->recorder.off_cpu)
        return "--off-cpu does not work with -a, which could not see the waits that began before it; use -p "
               "or a command";
    return NULL;
}

static const char *find_conflict(const struct request *request)
{
    const struct recording_options *options = &request->options;
    const struct recorder_options *recorder = &options->recorder;
    if (recorder->system_wide)
        return find_system_conflict(request);
    if (!options->command && !options->pid)
        return "name a command to run, after --, or a process to attach to, with -p";
    if (options->command && options->pid)
        return "name a command or -p PID, not both";
    if (request->no_count && !recorder->sample)
        return "--no-count and --no-sample leave nothing to record";
    if (request->no_count && (request->eager || selection_is_given(&options->selection)))
        return "--eager, --include, --exclude and --where are about counting, which --no-count turns off "
               "(--filter "
               "picks samples)";
    if (!recorder->sample &&
        (recorder->events.count || recorder->frequency || recorder->period || recorder->filters.count))
        return "-e, -F, -c and --filter are about sampling, which --no-sample turns off (--include picks "
               "what is counted)";
    if (!recorder->sample && recorder->data_filters.count)
        return "--filter-data is about sampling, which --no-sample turns off";
    bool counts_more = recorder->edges || recorder->max_overhead_percent > 0;
    if (request->no_count && (counts_more || recorder->first_hit))
        return "-g, --first-hit and --max-overhead are about counting, which --no-count turns off";
    if (recorder->first_hit && (counts_more || request->eager))
        return "--first-hit only notes that a function ran, so it does not go with -g, --eager or "
               "--max-overhead";
    if (!recorder->sample && recorder->off_cpu)
        return "--off-cpu is part of sampling, which --no-sample turns off";
    return NULL;
}

static int parse(int argc, char **argv, struct request *request)
{
    static const struct option known[] = {
        {"pid", required_argument, NULL, 'p'},
        {"output", required_argument, NULL, 'o'},
        {"duration", required_argument, NULL, 'd'},
        {"event", required_argument, NULL, 'e'},
        {"freq", required_argument, NULL, 'F'},
        {"count", required_argument, NULL, 'c'},
        {"label", required_argument, NULL, OPTION_LABEL},
        {"filter", required_argument, NULL, OPTION_FILTER},
        {"filter-data", required_argument, NULL, OPTION_FILTER_DATA},
        {"all-cpus", no_argument, NULL, 'a'},
        {"stacks", required_argument, NULL, OPTION_STACKS},
        {"off-cpu", no_argument, NULL, OPTION_OFF_CPU},
        {"include", required_argument, NULL, OPTION_INCLUDE},
        {"exclude", required_argument, NULL, OPTION_EXCLUDE},
        {"call-graph", no_argument, NULL, 'g'},
        {"first-hit", no_argument, NULL, OPTION_FIRST_HIT},
        {"max-overhead", required_argument, NULL, OPTION_MAX_OVERHEAD},
        {"where", required_argument, NULL, OPTION_WHERE},
        {"eager", no_argument, NULL, OPTION_EAGER},
        {"no-count", no_argument, NULL, OPTION_NO_COUNT},
        {"no-sample", no_argument, NULL, OPTION_NO_SAMPLE},
        {"no-children", no_argument, NULL, OPTION_NO_CHILDREN},
        {"quiet", no_argument, NULL, 'q'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, "+:p:o:d:e:F:c:agqh", known, NULL)) != -1;) {
        int status = take_option(option, argv, request);
        if (status != GO_ON)
            return status;
    }
    struct recorder_options *recorder = &request->options.recorder;
    request->options.command = optind < argc ? argv + optind : NULL;
    recorder->counting = request->eager ? COUNTING_EAGER : COUNTING_LAZY;
    if (request->no_count || recorder->system_wide)
        recorder->counting = COUNTING_NONE;
    recorder->notify = request->quiet ? say_nothing : say_line;
    const char *conflict = find_conflict(request);
    return conflict ? cli_usage("record", "%s", conflict) : GO_ON;
}

static void say_totals(const struct recorder_options *options, const struct recording_result *result)
{
    const struct recorder_totals *totals = &result->totals;
    AUTO_FREE char *calls =
        options->first_hit ? text_format("first calls of %" PRIu64 " functions", totals->functions_called)
                           : text_format("%" PRIu64 " calls of %" PRIu64 " functions", totals->calls,
                                         totals->functions_called);
    AUTO_FREE char *lost =
        totals->lost_samples ? text_format(" (%" PRIu64 " lost)", totals->lost_samples) : NULL;
    AUTO_FREE char *samples = text_format("%" PRIu64 " samples%s", totals->samples, lost ? lost : "");
    AUTO_FREE char *dropped =
        totals->dropped_samples
            ? text_format("; the kernel filtered out %" PRIu64 " more", totals->dropped_samples)
            : NULL;
    bool counted = options->counting != COUNTING_NONE;
    cli_say("session %" PRId64 " in %s: %s%s%s in %.2f s%s", totals->session_id, result->path,
            counted ? calls : "", counted && options->sample ? " and " : "", options->sample ? samples : "",
            (double)totals->duration_ns / NS_PER_SECOND, dropped ? dropped : "");
}

static int record(struct request *request)
{
    AUTO_FREE char *selection = selection_describe(&request->options.selection);
    request->options.recorder.selection = selection;
    cli_occupy_standard_descriptors();
    struct recording_result result = {0};
    struct error *error = recording_run(&request->options, &result);
    AUTO_FREE char *unmatched = result.unmatched;
    if (unmatched)
        cli_say("%s", unmatched);
    if (result.stored && !request->quiet)
        say_totals(&request->options.recorder, &result);
    free(result.path);
    if (!error)
        return unmatched && !request->options.command ? STATUS_RECORD_FAILED : result.status;
    if (error->code == LAUNCH_NOT_FOUND)
        return cli_fail(error, STATUS_NOT_FOUND);
    return cli_fail(error, error->code == LAUNCH_CANNOT_RUN ? STATUS_CANNOT_RUN : STATUS_RECORD_FAILED);
}

static int run(int argc, char **argv)
{
    struct request request = {
        .options = {
            .recorder = {.sample = true, .children = true, .stacks = STACKS_DWARF, .waiting = say_waiting},
            .output = DEFAULT_DATABASE,
            .armed = say_armed}};
    int status = parse(argc, argv, &request);
    /* Every other status may be the command's own. */
    if (status == STATUS_USAGE)
        status = STATUS_RECORD_FAILED;
    if (status == GO_ON)
        status = record(&request);
    selection_free(&request.options.selection);
    patterns_free(&request.options.recorder.filters);
    patterns_free(&request.options.recorder.data_filters);
    VEC_FREE(&request.options.recorder.events);
    return status;
}

COMMAND(command) = {
    .name = "record",
    .summary = "count calls and sample time, in a command or a running process",
    .run = run,
    .help = "usage: tripline record [OPTIONS] -- COMMAND [ARGS...]\n"
            "       tripline record [OPTIONS] -p PID\n"
            "       tripline record [OPTIONS] -a [-- COMMAND [ARGS...]]\n"
            "\n"
            "Counts every call of every function, samples where the time goes, and adds a\n"
            "session to a database. A process that was attached to is put back as it was.\n"
            "\n"
            "  -p PID           attach; ends at -d, Ctrl-C or the process's exit\n"
            "  -a               sample every process and the kernel, and count nothing; ends\n"
            "                   at -d, Ctrl-C or the command's exit\n"
            "  -d TIME          stop after 10, 0.5, 500ms, 2m; a command then runs on\n"
            "  -o FILE          the database (tripline.db); %p is the pid, %h the host,\n"
            "                   %q{VAR} an environment variable\n"
            "  --label TEXT     name the session\n"
            "  --no-children    leave out the processes that it starts\n"
            "  -q               print only errors and the 'recording' line\n"
            "\n"
            "Counting:\n"
            "  --include PAT    count only these functions; may repeat\n"
            "  --exclude PAT    do not count these; may repeat\n"
            "  -g               also count every edge from a call site to a function\n"
            "  --max-overhead PERCENT\n"
            "                   stop counting the functions that cost most, beyond that\n"
            "  --first-hit      only note which functions ran, and when first\n"
            "  --where SQL      count only the functions for which this is true, such as\n"
            "                   \"loops > 0 and reaches('write')\"; see 'functions --help'\n"
            "  --eager          patch every function at once, and leave no int3 in the process\n"
            "  --no-count       only sample\n"
            "\n"
            "Sampling:\n"
            "  -e EVENTS        events to sample (cycles where it opens, else cpu-clock)\n"
            "  -F HZ            samples a second (999)\n"
            "  -c PERIOD        one sample every PERIOD events\n"
            "  --filter PAT     keep only the samples in this code; may repeat\n"
            "  --filter-data PAT\n"
            "                   of events with a data address, keep only the samples in this\n"
            "                   variable or range; may repeat\n"
            "  --stacks HOW     dwarf (the default), fp for frame pointers, or none\n"
            "  --off-cpu        also record where and why threads are blocked\n"
            "  --no-sample      only count\n"
            "\n"
            "PAT is FUNC, FUNC@MODULE, @MODULE, 0xLOW-0xHIGH or 0xLOW-0xHIGH@MODULE. Names may\n"
            "be globs, mangled or not. @FILE reads patterns or a condition from a text file.\n"
            "\n"
            "Exits as the command does; 125 if tripline fails, 126 if the command cannot be\n"
            "run, 127 if it is not found.\n"
            "\n"
            "  tripline record -- ./server --self-test\n"
            "  tripline record -p $(pidof redis-server) -d 10\n"
            "  tripline record --include 'sqlite3*' --exclude @libc -- ./app\n",
};
