/* The recording runs in the main thread and the viewer in another, so that no terminal or reader can keep
 * tripline from leaving the target. */
#include "base/clock.h"
#include "base/duration.h"
#include "base/task.h"
#include "cli/cli.h"
#include "cli/progress.h"
#include "cli/record/outcome.h"
#include "cli/top/viewer.h"
#include "tracer/job.h"

#include <errno.h>
#include <stdio_ext.h>
#include <unistd.h>

#define SHORTEST_INTERVAL_NS (100 * NS_PER_MS)
/* How long a viewer that is blocked is waited for, after a signal. */
#define VIEWER_PATIENCE_S 1

enum {
    OPTION_SORT = OPTION_OF_COMMAND,
    OPTION_TABLE_FORMAT,
};

/* The recording's callbacks have no context. */
static struct {
    struct viewer viewer;
    struct task task;
    bool is_plain, has_rows;
    int start_error;
} top;

static int take_option(int option, char **argv, struct request *request)
{
    struct viewer *viewer = &top.viewer;
    switch (option) {
    case 'I':
        if (duration_parse(optarg, &request->options.frame_ns) &&
            request->options.frame_ns >= SHORTEST_INTERVAL_NS)
            return STATUS_UNDECIDED;
        return cli_usage("top", "-I takes a time of 100ms or more, such as 2 or 500ms, not '%s'", optarg);
    case 'n':
        if (cli_parse_count(optarg, &viewer->refreshes) && viewer->refreshes)
            return STATUS_UNDECIDED;
        return cli_usage("top", "-n takes a number of refreshes above 0, not '%s'", optarg);
    case 'E':
        top.has_rows = true;
        return cli_parse_count(optarg, &viewer->rows)
                   ? STATUS_UNDECIDED
                   : cli_usage("top", "-E takes a number of rows, or 0 for all, not '%s'", optarg);
    case 'b':
        top.is_plain = true;
        return STATUS_UNDECIDED;
    case OPTION_SORT:
        return heading_parse(optarg, &viewer->order.by) ? STATUS_UNDECIDED
                                                        : cli_refuse_choice("top", "--sort", SORT_KEYS);
    case OPTION_TABLE_FORMAT:
        top.is_plain = true;
        return table_parse_format(optarg, &viewer->format)
                   ? STATUS_UNDECIDED
                   : cli_refuse_choice("top", "--format", TABLE_FORMATS);
    default:
        return request_take_option(option, argv, request);
    }
}

static int parse(int argc, char **argv, struct request *request)
{
    static const struct option known[] = {
        REQUEST_LONG_OPTIONS,
        {"interval", required_argument, NULL, 'I'},
        {"refreshes", required_argument, NULL, 'n'},
        {"sort", required_argument, NULL, OPTION_SORT},
        {"plain", no_argument, NULL, 'b'},
        {"rows", required_argument, NULL, 'E'},
        {"format", required_argument, NULL, OPTION_TABLE_FORMAT},
        {0},
    };
    for (int option; (option = cli_next_option(argc, argv, REQUEST_SHORT_OPTIONS "I:n:bE:", known)) != -1;) {
        int status = take_option(option, argv, request);
        if (status != STATUS_UNDECIDED)
            return status;
    }
    struct recording_options *options = &request->options;
    if (optind < argc || !options->pid)
        return cli_usage("top", "top watches a running process; name it with -p PID");
    if (options->recorder.label && !options->output)
        return cli_usage("top", "--label names a session, which top stores only with -o FILE");
    options->recorder.stacks = options->output ? STACKS_DWARF : STACKS_NONE;
    if (!top.has_rows && top.viewer.format == FORMAT_TABLE)
        top.viewer.rows = DEFAULT_ROWS;
    top.viewer.quiet = request->quiet;
    return request_finish(request);
}

static void show_start(pid_t pid)
{
    if (!top.viewer.quiet)
        progress_begin("reading the code of process %d", pid);
}

static void start_viewer(pid_t pid, const char *command)
{
    struct viewer *viewer = &top.viewer;
    progress_hide();
    viewer->pid = pid;
    viewer->command = text_copy(command);
    if (!top.is_plain)
        screen_claim_signals(&viewer->signals);
    if ((top.start_error = task_start(&top.task, top.is_plain ? plain_run : screen_run, viewer)))
        feed_wish(viewer->feed, FEED_QUIT);
}

static struct error *prepare_viewer(void)
{
    top.is_plain |= !isatty(STDOUT_FILENO) || !isatty(STDIN_FILENO);
    if (!top.is_plain && !terminal_is_capable()) {
        const char *term = getenv("TERM");
        if (!top.viewer.quiet)
            cli_say("TERM='%s' is no terminal that top can draw on, so it prints plain text",
                    term ? term : "");
        top.is_plain = true;
    }
    if (!top.is_plain)
        TRY(terminal_start_keeper(&top.viewer.terminal));
    return feed_create(&top.viewer.feed);
}

/* The target is let go by now. A slow reader gets all that is left, unless a signal says otherwise. */
static bool await_viewer(bool was_interrupted)
{
    feed_end(top.viewer.feed);
    while (!task_await_for(&top.task, VIEWER_PATIENCE_S))
        if (was_interrupted || job_is_told_to_end())
            return false;
    return true;
}

static struct error *viewer_error(void)
{
    int code = top.viewer.write_error;
    if (top.start_error)
        return error_new("cannot start a thread: %s", strerror(top.start_error));
    if (!code)
        return NULL;
    __fpurge(stdout);
    clearerr(stdout);
    return code == EPIPE ? NULL : error_new("cannot write standard output: %s", strerror(code));
}

static int watch(struct request *request)
{
    struct viewer *viewer = &top.viewer;
    request->options.recorder.feed = viewer->feed;
    struct recording_result result = {0};
    struct error *error = recording_run(&request->options, &result);
    progress_hide();
    if (!await_viewer(result.was_interrupted))
        _exit(error ? STATUS_FAILED : STATUS_OK);
    if (result.has_target_ended && !error && viewer->sum.end_ns)
        plain_print(viewer, &viewer->sum);
    if (result.has_target_ended && !error && !request->quiet)
        cli_say("process %d has ended", viewer->pid);
    bool all_matched = outcome_say(request, &result);
    if (!error)
        error = viewer_error();
    return error ? cli_fail(error, STATUS_FAILED) : all_matched ? STATUS_OK : STATUS_FAILED;
}

static int run(int argc, char **argv)
{
    struct request request = {.command_name = "top",
                              .options = {.recorder = {.sample = true, .children = true},
                                          .frame_ns = NS_PER_SECOND,
                                          .started = show_start,
                                          .armed = start_viewer}};
    int status = parse(argc, argv, &request);
    if (status == STATUS_UNDECIDED) {
        cli_occupy_standard_descriptors();
        struct error *error = prepare_viewer();
        status = error ? cli_fail(error, STATUS_FAILED) : watch(&request);
    }
    terminal_free(&top.viewer.terminal);
    if (top.viewer.feed)
        feed_free(top.viewer.feed);
    VEC_FREE(&top.viewer.sum.rows);
    free(top.viewer.command);
    request_free(&request);
    return status;
}

COMMAND(command) = {
    .name = "top",
    .summary = "watch calls a second, CPU share and time per call, live",
    .run = run,
    .forks = true,
    .help = "usage: tripline top -p PID [OPTIONS]\n"
            "\n"
            "Shows each function's share of the CPU time, its exact calls a second and its\n"
            "time per call, live. On a terminal, s stops or resumes counting the selected\n"
            "function, / searches, the arrows sort, p pauses, ? explains and q quits.\n"
            "Elsewhere it prints a table for each interval. The process is put back as it was.\n"
            "\n"
            "  -p PID           the process, with the children that it starts from now on\n"
            "  -I TIME          the interval (1), such as 5 or 250ms\n"
            "  -n COUNT         stop after so many refreshes\n"
            "  -d TIME          stop after 10, 0.5, 500ms, 2m\n"
            "  --sort KEY       " SORT_KEYS "\n"
            "  -b, --plain      print tables on a terminal too\n"
            "  -E ROWS          rows in each table (20); 0 for all\n"
            "  --format F       table, csv or json; the last two have all rows\n"
            "  -o FILE          also store a session, as record does\n"
            "  --label TEXT     name that session\n"
            "  -q               print no notes\n"
            "\n"
            "As in 'tripline record --help': --include PAT, --exclude PAT, --where SQL,\n"
            "--max-overhead PERCENT, --eager, -F HZ, --no-count, --no-sample, --no-children.\n"
            "\n"
            "  tripline top -p $(pidof redis-server)\n"
            "  tripline top -p 1234 --include 'sqlite3*' --sort calls\n"
            "  tripline top -p 1234 -I 5 -n 12 --format csv > minute.csv\n",
};
