#include "cli/cli.h"
#include "cli/progress.h"
#include "cli/record/outcome.h"
#include "report/text/units.h"
#include "tracer/crew.h"

#include <inttypes.h>
#include <signal.h>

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
    progress_hide();
    if (!pid)
        cli_say("recording the whole system; Ctrl-C ends it");
    else
        cli_say("recording process %d (%.60s); Ctrl-C ends it", pid, command);
}

static void show_start(pid_t pid)
{
    if (pid)
        progress_begin("reading the code of process %d", pid);
    else
        progress_begin("looking at the system's processes");
}

static void show_finish(void)
{
    progress_begin("finishing the session");
}

static void show_totals(const struct recorder_totals *totals)
{
    AUTO_FREE char *calls =
        text_format(", %s call%s of %s function%s", units_amount((double)totals->calls).text,
                    plural((int64_t)totals->calls), units_count((int64_t)totals->functions_called).text,
                    plural((int64_t)totals->functions_called));
    AUTO_FREE char *samples = text_format(", %s sample%s", units_count((int64_t)totals->samples).text,
                                          plural((int64_t)totals->samples));
    AUTO_FREE char *lost = text_format(" (%s lost)", units_count((int64_t)totals->lost_samples).text);
    progress_show("%s%s%s%s", progress_clock(totals->duration_ns).text, totals->calls ? calls : "",
                  totals->samples ? samples : "", totals->lost_samples ? lost : "");
}

static int parse(int argc, char **argv, struct request *request)
{
    static const struct option known[] = {
        REQUEST_LONG_OPTIONS,
        {"event", required_argument, NULL, 'e'},
        {"count", required_argument, NULL, 'c'},
        {"filter", required_argument, NULL, OPTION_FILTER},
        {"filter-data", required_argument, NULL, OPTION_FILTER_DATA},
        {"all-cpus", no_argument, NULL, 'a'},
        {"stacks", required_argument, NULL, OPTION_STACKS},
        {"off-cpu", no_argument, NULL, OPTION_OFF_CPU},
        {"call-graph", no_argument, NULL, 'g'},
        {"first-hit", no_argument, NULL, OPTION_FIRST_HIT},
        {"blocks", required_argument, NULL, OPTION_BLOCKS},
        {"time", required_argument, NULL, OPTION_TIME},
        {"probe", required_argument, NULL, OPTION_PROBE},
        {"hook", required_argument, NULL, OPTION_HOOK},
        {0},
    };
    for (int option; (option = cli_next_option(argc, argv, REQUEST_SHORT_OPTIONS "e:c:ag", known)) != -1;) {
        int status = option == 'p' ? request_take_pids(argc, argv, request)
                                   : request_take_option(option, argv, request);
        if (status != STATUS_UNDECIDED)
            return status;
    }
    request->options.command = optind < argc ? argv + optind : NULL;
    request->options.recorder.notify = request->quiet ? say_nothing : say_line;
    request->options.finishing = request->quiet ? NULL : show_finish;
    /* A launched command has the terminal to itself. */
    if (!request->quiet && !request->options.command) {
        request->options.started = show_start;
        request->options.committed = show_totals;
    }
    return request_finish(request);
}

static void say_crew_armed(size_t count)
{
    progress_hide();
    cli_say("recording %zu process%s; Ctrl-C ends it", count, count == 1 ? "" : "es");
}

static int compare_parts(const void *first, const void *second)
{
    const struct recording_result *a = first, *b = second;
    return COMPARE(a->totals.session_id, b->totals.session_id);
}

static int record_crew(struct request *request)
{
    cli_occupy_standard_descriptors();
    CLEANUP(crew_result_free) struct crew_result result = {0};
    struct error *error = crew_run(&request->options, say_crew_armed, &result);
    progress_hide();
    bool all_matched = true;
    size_t stored = 0;
    VEC_SORT(&result.parts, compare_parts);
    VEC_EACH (part, &result.parts) {
        all_matched &= outcome_say(request, part);
        stored += part->stored;
    }
    if (result.sum_id && !request->quiet)
        cli_say("session %" PRId64 " in %s: the sum of those %zu", result.sum_id, result.path, stored);
    if (!error)
        return all_matched ? STATUS_OK : STATUS_RECORD_FAILED;
    return cli_fail(error, STATUS_RECORD_FAILED);
}

/* A shell would have said so, had tripline not stood between them. */
static void say_if_killed(const struct request *request, const struct recording_result *result)
{
    int number = result->killed_by;
    if (number && number != SIGINT && number != SIGPIPE && !request->quiet)
        cli_say("%s was killed by signal %d (%s)%s", request->options.command[0], number, strsignal(number),
                result->stored ? "" : " before it began, so there is no session");
}

static int record(struct request *request)
{
    cli_occupy_standard_descriptors();
    struct recording_result result = {0};
    struct error *error = recording_run(&request->options, &result);
    progress_hide();
    if (!error)
        say_if_killed(request, &result);
    bool all_matched = outcome_say(request, &result);
    if (!error)
        return !all_matched && !request->options.command ? STATUS_RECORD_FAILED : result.status;
    return cli_fail_launch(error, STATUS_RECORD_FAILED);
}

static int run(int argc, char **argv)
{
    struct request request = {.command_name = "record",
                              .options = {.recorder = {.sample = true,
                                                       .children = true,
                                                       .stacks = STACKS_DWARF,
                                                       .waiting = cli_say_waiting},
                                          .output = DEFAULT_DATABASE,
                                          .armed = say_armed}};
    int status = parse(argc, argv, &request);
    /* Every other status may be the command's own. */
    if (status == STATUS_USAGE)
        status = STATUS_RECORD_FAILED;
    if (status == STATUS_UNDECIDED)
        status = request.options.crew ? record_crew(&request) : record(&request);
    request_free(&request);
    return status;
}

COMMAND(command) = {
    .name = "record",
    .summary = "count calls and sample time, in a command or a running process",
    .run = run,
    .forks = true,
    .help = "usage: tripline record [OPTIONS] -- COMMAND [ARGS...]\n"
            "       tripline record [OPTIONS] -p PID\n"
            "       tripline record [OPTIONS] -a [-- COMMAND [ARGS...]]\n"
            "\n"
            "Counts every call of every function, samples where the time goes, and adds a\n"
            "session to a database. A process that was attached to is put back as it was.\n"
            "\n"
            "  -p PID           attach; ends at -d, Ctrl-C or the process's exit. Several\n"
            "                   ids, such as a server's workers, get a session each and a sum\n"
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
            "  --blocks PAT     also count the blocks, branches, loops and lines of these\n"
            "  --time PAT       also measure how long each call of these takes\n"
            "  --probe PROBE    also record values in the view probe_hits; may repeat\n"
            "  --hook PAT=FILE.so\n"
            "                   run your own C routines in these; see docs/hooks.md\n"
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
            "  --stacks HOW     dwarf, fp or none; fp is frame pointers (default: dwarf)\n"
            "  --off-cpu        also record where and why threads are blocked\n"
            "  --no-sample      only count\n"
            "\n"
            "PAT is FUNC, FUNC@MODULE, @MODULE, 0xLOW-0xHIGH or 0xLOW-0xHIGH@MODULE. Names may\n"
            "be globs, mangled or not. @FILE reads patterns or a condition from a text file.\n"
            "\n"
            "PROBE is PAT(arg0, arg1:i32, ...), PAT:return(retval) or\n"
            "usdt:PROVIDER:NAME(arg0, ...), and may end with 'if' and comparisons joined by\n"
            "'and' and 'or'. The types are i8 to i64 and u8 to u64.\n"
            "\n"
            "Exits as the command does; 125 if tripline fails, 126 if the command cannot be\n"
            "run, 127 if it is not found.\n"
            "\n"
            "  tripline record -- ./server --self-test\n"
            "  tripline record -p $(pidof redis-server) -d 10\n"
            "  tripline record -p $(pidof nginx) -d 10\n"
            "  tripline record --include 'sqlite3*' --exclude @libc -- ./app\n"
            "  tripline record --probe 'malloc(arg0) if arg0 > 4096' -- ./app\n",
};
