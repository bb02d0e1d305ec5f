#include "tracer/stat/stat.h"
#include "cli/cli.h"
#include "report/counters.h"

enum {
    OPTION_LABEL = 256,
    OPTION_FORMAT,
    OPTION_NO_CHILDREN,
    OPTION_PASSES,
    OPTION_POWER,
};

#define MAX_REPEATS 1000000

struct request {
    struct stat_options options;
    enum table_format format;
    bool quiet, has_format;
};

static void say_armed(pid_t pid, const char *command)
{
    if (pid)
        cli_say("recording the events of process %d (%.60s); Ctrl-C ends it", pid, command);
    else
        cli_say("recording the events of the whole machine; Ctrl-C ends it");
}

static struct error *print_totals(void *context, const char *path, int64_t session_id)
{
    const struct request *request = context;
    if (request->quiet && !request->has_format)
        return NULL;
    return counters_print_session(path, session_id, request->format,
                                  request->options.command ? stderr : stdout);
}

static int take_repeats(uint32_t *repeats)
{
    uint64_t count = 0;
    if (!cli_parse_count(optarg, &count) || !count || count > MAX_REPEATS)
        return cli_usage("stat", "-r takes a number of runs from 1 to %d, not '%s'", MAX_REPEATS, optarg);
    *repeats = (uint32_t)count;
    return STATUS_UNDECIDED;
}

static int take_option(int option, char **argv, struct request *request)
{
    struct stat_options *options = &request->options;
    switch (option) {
    case 'p':
        return cli_take_pid("stat", &options->pid);
    case 'd':
        return cli_take_duration("stat", &options->duration_ns);
    case 'r':
        return take_repeats(&options->repeats);
    case OPTION_FORMAT:
        if (!table_parse_format(optarg, &request->format))
            return cli_refuse_choice("stat", "--format", TABLE_FORMATS);
        request->has_format = true;
        break;
    case 'e':
        VEC_PUSH(&options->events, optarg);
        break;
    case 'o':
        options->output = optarg;
        break;
    case 'a':
        options->system_wide = true;
        break;
    case 'q':
        request->quiet = true;
        break;
    case OPTION_LABEL:
        options->label = optarg;
        break;
    case OPTION_NO_CHILDREN:
        options->children = false;
        break;
    case OPTION_PASSES:
        options->passes = true;
        break;
    case OPTION_POWER:
        options->power = true;
        break;
    case 'h':
        return cli_help("stat");
    default:
        return cli_bad_option("stat", option, argv);
    }
    return STATUS_UNDECIDED;
}

static const char *find_conflict(const struct stat_options *options)
{
    if (!options->command && !options->pid && !options->system_wide)
        return "name a command to run, after --, a process, with -p, or the whole machine, with -a";
    if (options->pid && (options->command || options->system_wide))
        return options->command ? "name a command or -p PID, not both" : "give -a or -p PID, not both";
    if (options->system_wide && !options->children)
        return "-a counts every process, so --no-children cannot leave any out";
    if (!options->command && !options->duration_ns && (options->repeats > 1 || options->passes))
        return "without a command, -r and --passes need -d to say how long a run is";
    return NULL;
}

static int parse(int argc, char **argv, struct request *request)
{
    static const struct option known[] = {
        {"event", required_argument, NULL, 'e'},
        {"pid", required_argument, NULL, 'p'},
        {"all-cpus", no_argument, NULL, 'a'},
        {"duration", required_argument, NULL, 'd'},
        {"repeat", required_argument, NULL, 'r'},
        {"output", required_argument, NULL, 'o'},
        {"label", required_argument, NULL, OPTION_LABEL},
        {"format", required_argument, NULL, OPTION_FORMAT},
        {"no-children", no_argument, NULL, OPTION_NO_CHILDREN},
        {"passes", no_argument, NULL, OPTION_PASSES},
        {"power", no_argument, NULL, OPTION_POWER},
        {"quiet", no_argument, NULL, 'q'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int option; (option = cli_next_option(argc, argv, "+:e:p:ad:r:o:qh", known)) != -1;) {
        int status = take_option(option, argv, request);
        if (status != STATUS_UNDECIDED)
            return status;
    }
    request->options.command = optind < argc ? argv + optind : NULL;
    const char *conflict = find_conflict(&request->options);
    if (!conflict && !request->quiet)
        cli_doubt_label(request->options.label);
    return conflict ? cli_usage("stat", "%s", conflict) : STATUS_UNDECIDED;
}

static int count(const struct request *request)
{
    cli_occupy_standard_descriptors();
    int status = STATUS_OK;
    struct error *error = stat_run(&request->options, &status);
    return error ? cli_fail_launch(error, STATUS_FAILED) : status;
}

static int run(int argc, char **argv)
{
    struct request request = {.options = {.children = true,
                                          .repeats = 1,
                                          .output = DEFAULT_DATABASE,
                                          .armed = say_armed,
                                          .stored = print_totals,
                                          .waiting = cli_say_waiting,
                                          .context = &request}};
    int status = parse(argc, argv, &request);
    if (status == STATUS_UNDECIDED)
        status = count(&request);
    VEC_FREE(&request.options.events);
    return status;
}

COMMAND(command) = {
    .name = "stat",
    .summary = "count events in a command, a process or the whole machine",
    .run = run,
    .forks = true,
    .help = "usage: tripline stat [OPTIONS] -- COMMAND [ARGS...]\n"
            "       tripline stat [OPTIONS] (-p PID | -a)\n"
            "\n"
            "Prints event totals, and adds them to a database as a session. With a command they\n"
            "go to standard error, and its own streams are left alone.\n"
            "\n"
            "  -e EVENTS        what to count; 'tripline events' lists them (CPU time, context\n"
            "                   switches, migrations, page faults, cycles, instructions, branches)\n"
            "  -p PID           a running process; ends at -d, Ctrl-C or its exit\n"
            "  -a               the whole machine\n"
            "  -d TIME          stop after 10, 0.5, 500ms, 2m; a command then runs on\n"
            "  -r N             run N times, and give the mean and the spread\n"
            "  --passes         run again until every event was counted all the time\n"
            "  --power          add idle-state residency, frequency and energy\n"
            "  --no-children    leave out the processes that it starts\n"
            "  -o FILE          the database (tripline.db); %p is the pid, %h the host,\n"
            "                   %q{VAR} an environment variable\n"
            "  --label TEXT     name the session\n"
            "  --format F       table, csv or json\n"
            "  -q               print no totals, unless --format is given\n"
            "\n"
            "Exits as the command does; 1 if tripline fails, 126 if the command cannot be run,\n"
            "127 if it is not found.\n"
            "\n"
            "  tripline stat -r 5 -- ./benchmark\n"
            "  tripline stat -e '{cycles,instructions}:u' -p $(pidof redis-server) -d 10\n"
            "  tripline stat -e mem:request_count:w -- ./server --self-test\n",
};
