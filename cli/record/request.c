#include "cli/record/request.h"

#include "cli/selecting.h"
#include "tracer/crew.h"

#include <math.h>

static int take_number(const struct request *request, const char *option, uint64_t *number)
{
    if (cli_parse_count(optarg, number) && *number)
        return STATUS_UNDECIDED;
    return cli_usage(request->command_name, "%s takes a whole number above 0, not '%s'", option, optarg);
}

static int take_probe(const struct request *request, user_probe_vec *probes)
{
    VEC_EACH (given, probes)
        if (strcmp(given->text, optarg) == 0)
            return STATUS_UNDECIDED;
    if (probes->count == PROBES_MAX)
        return cli_usage(request->command_name, "--probe may be given at most %d times", PROBES_MAX);
    struct probe probe;
    AUTO_ERROR struct error *error = probe_parse(optarg, &probe);
    if (!error) {
        VEC_PUSH(probes, probe);
        return STATUS_UNDECIDED;
    }
    char *picture = error->message;
    cli_usage(request->command_name, "--probe: %s", strsep(&picture, "\n"));
    fprintf(stderr, "%s\n", picture);
    return STATUS_USAGE;
}

static int take_stacks(const struct request *request, enum session_stacks *stacks)
{
    static const char *const names[] = {[STACKS_NONE] = "none", [STACKS_DWARF] = "dwarf", [STACKS_FP] = "fp"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(optarg, names[i]) == 0) {
            *stacks = (enum session_stacks)i;
            return STATUS_UNDECIDED;
        }
    return cli_refuse_choice(request->command_name, "--stacks", "dwarf, fp or none");
}

static int take_percent(const struct request *request, double *percent)
{
    char *end = NULL;
    *percent = strtod(optarg, &end);
    if (*percent > 0 && isfinite(*percent) && strcmp(end, *end ? "%" : "") == 0)
        return STATUS_UNDECIDED;
    return cli_usage(request->command_name,
                     "--max-overhead takes a percentage above 0, such as 5 or 0.5, not '%s'", optarg);
}

static int take_hook(const struct request *request, hook_vec *hooks)
{
    if (hooks->count == HOOKS_MAX)
        return cli_usage(request->command_name, "--hook can be given %d times at most", HOOKS_MAX);
    VEC_EACH (earlier, hooks)
        if (strcmp(earlier->text, optarg) == 0)
            return cli_usage(request->command_name, "--hook '%s' is given twice", optarg);
    struct hook hook;
    AUTO_ERROR struct error *error = hook_parse(optarg, &hook);
    if (error)
        return cli_usage(request->command_name, "--hook: %s", error->message);
    VEC_PUSH(hooks, hook);
    return STATUS_UNDECIDED;
}

static int take_selection_option(int option, char **argv, struct request *request)
{
    struct selection *selection = &request->options.selection;
    switch (option) {
    case OPTION_INCLUDE:
        return cli_take_patterns(request->command_name, "--include", &selection->include);
    case OPTION_EXCLUDE:
        return cli_take_patterns(request->command_name, "--exclude", &selection->exclude);
    case OPTION_BLOCKS:
        return cli_take_patterns(request->command_name, "--blocks", &selection->blocks);
    case OPTION_TIME:
        return cli_take_patterns(request->command_name, "--time", &selection->timed);
    case OPTION_PROBE:
        return take_probe(request, &selection->probes);
    case OPTION_WHERE:
        return cli_take_condition(request->command_name, selection);
    case OPTION_HOOK:
        return take_hook(request, &selection->hooks);
    default:
        return cli_bad_option(request->command_name, option, argv);
    }
}

int request_take_option(int option, char **argv, struct request *request)
{
    struct recording_options *options = &request->options;
    switch (option) {
    case 'p':
        return cli_take_pid(request->command_name, &options->pid);
    case 'd':
        return cli_take_duration(request->command_name, &options->duration_ns);
    case 'F':
        return take_number(request, "-F", &options->recorder.frequency);
    case 'c':
        return take_number(request, "-c", &options->recorder.period);
    case OPTION_FILTER:
        return cli_take_patterns(request->command_name, "--filter", &options->recorder.filters);
    case OPTION_FILTER_DATA:
        return cli_take_patterns(request->command_name, "--filter-data", &options->recorder.data_filters);
    case 'a':
        options->recorder.system_wide = true;
        break;
    case OPTION_STACKS:
        return take_stacks(request, &options->recorder.stacks);
    case OPTION_OFF_CPU:
        options->recorder.off_cpu = true;
        break;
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
        return take_percent(request, &options->recorder.max_overhead_percent);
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
        return cli_help(request->command_name);
    default:
        return take_selection_option(option, argv, request);
    }
    return STATUS_UNDECIDED;
}

static int take_pid_list(const char *text, struct request *request)
{
    AUTO_FREE char *list = text_copy(text);
    char *rest = NULL, *first = strtok_r(list, ", \n", &rest);
    for (optarg = first ? first : list; optarg; optarg = strtok_r(NULL, ", \n", &rest)) {
        pid_t pid = 0;
        int status = cli_take_pid(request->command_name, &pid);
        if (status != STATUS_UNDECIDED)
            return status;
        if (request->pids.count == CREW_MAX)
            return cli_usage(request->command_name, "-p takes at most %d processes; -a samples any number",
                             CREW_MAX);
        VEC_PUSH(&request->pids, pid);
    }
    request->options.pid = request->pids.items[0];
    request->options.crew = request->pids.count > 1 ? &request->pids : NULL;
    return STATUS_UNDECIDED;
}

int request_take_pids(int argc, char **argv, struct request *request)
{
    int status = take_pid_list(optarg, request);
    while (status == STATUS_UNDECIDED && optind < argc && cli_parse_count(argv[optind], &(uint64_t){0}))
        status = take_pid_list(argv[optind++], request);
    return status;
}

static const char *find_system_conflict(const struct request *request)
{
    const struct recording_options *options = &request->options;
    if (options->pid)
        return "give -a for every process, or -p for one, not both";
    if (request->eager || selection_is_given(&options->selection))
        return "--eager, --include, --exclude and --where are about counting, and -a only samples (--filter "
               "picks samples)";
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
               "(--filter picks samples)";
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

static const char *find_detail_conflict(const struct request *request)
{
    const struct recorder_options *recorder = &request->options.recorder;
    if (recorder->counting != COUNTING_NONE && !recorder->first_hit)
        return NULL;
    if (request->options.selection.probes.count)
        return "--probe builds on counting every call, so it does not go with -a, --no-count or --first-hit";
    if (request->options.selection.hooks.count)
        return "--hook builds on counting every call, so it does not go with -a, --no-count or --first-hit";
    if (selection_wants_details(&request->options.selection))
        return "--blocks and --time build on counting every call, so they do not go with -a, --no-count or "
               "--first-hit";
    return NULL;
}

int request_finish(struct request *request)
{
    struct recorder_options *recorder = &request->options.recorder;
    recorder->counting = request->eager ? COUNTING_EAGER : COUNTING_LAZY;
    if (request->no_count || recorder->system_wide)
        recorder->counting = COUNTING_NONE;
    recorder->probes = &request->options.selection.probes;
    recorder->selection = request->selection = selection_describe(&request->options.selection);
    recorder->hooks = &request->options.selection.hooks;
    const char *conflict = find_detail_conflict(request);
    conflict = conflict ? conflict : find_conflict(request);
    if (!conflict && !request->quiet)
        cli_doubt_label(recorder->label);
    return conflict ? cli_usage(request->command_name, "%s", conflict) : STATUS_UNDECIDED;
}

void request_free(struct request *request)
{
    selection_free(&request->options.selection);
    patterns_free(&request->options.recorder.filters);
    patterns_free(&request->options.recorder.data_filters);
    VEC_FREE(&request->options.recorder.events);
    VEC_FREE(&request->pids);
    free(request->selection);
}
