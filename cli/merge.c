#include "store/merge.h"
#include "cli/cli.h"
#include "report/selector.h"
#include "report/text/units.h"
#include "tracer/output_name.h"

#include <getopt.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    OPTION_SUM = 256,
    OPTION_LABEL,
};

static volatile sig_atomic_t stop_signal;

static void note_signal(int number)
{
    stop_signal = number;
}

/* So that the output is rolled back, or removed if it is new. A second signal ends tripline at once. */
static void catch_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    const struct sigaction action = {.sa_handler = note_signal, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (signal(numbers[i], SIG_IGN) != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    signal(SIGXFSZ, SIG_IGN);
}

/* Recording adds to a file, so a job that ran twice has left two sessions in that of each rank. */
static void warn_of_reruns(const struct merge_request *request, const struct merge_result *result)
{
    if (!request->sum || request->selector || request->input_count < 2)
        return;
    const char *last = NULL;
    VEC_EACH (session, &result->sessions) {
        if (last && session->input == last && !session->is_sum && strcmp(last, request->output) != 0) {
            cli_say(
                "%s has several sessions, and all are in the sum; -s latest takes only the last of each file",
                last);
            return;
        }
        last = session->input;
    }
}

static const char *caveat_of(const struct merged_session *session, bool is_summing)
{
    if (session->is_sum && is_summing)
        return "is a sum itself, and is left out of the new one";
    if (!session->is_new && !is_summing)
        return NULL;
    if (session->is_recording)
        return "is still recording; it was taken as it stands, and marked as interrupted";
    return session->is_interrupted ? "was interrupted; its last moments may be missing" : NULL;
}

static void say_result(const struct merge_request *request, const struct merge_result *result, bool quiet)
{
    size_t added = 0;
    VEC_EACH (session, &result->sessions) {
        added += session->is_new;
        const char *caveat = caveat_of(session, request->sum);
        if (caveat)
            cli_say("%s:%" PRId64 " %s", session->input, session->input_id, caveat);
    }
    warn_of_reruns(request, result);
    if (quiet)
        return;
    size_t held = result->sessions.count - added;
    AUTO_FREE char *rest = held ? text_format("; skipped %zu that it held already", held) : text_copy("");
    if (added || !request->sum)
        cli_say("added %zu session%s to %s%s", added, plural((int64_t)added), request->output, rest);
    if (request->sum)
        cli_say("session %" PRId64 " is the sum of %" PRId64 "; see it with 'tripline report -i %s'",
                result->sum_id, result->part_count, request->output);
}

static int merge(struct merge_request request, bool quiet)
{
    AUTO_FREE char *output = NULL;
    if (cli_fail(output_name_expand(request.output, getpid(), &output), STATUS_USAGE))
        return STATUS_USAGE;
    request.output = output;
    catch_signals();
    AUTO_MERGE_RESULT struct merge_result result = {0};
    struct error *error = selector_suggest((const char *const *)request.inputs, request.input_count,
                                           request.selector, store_merge(&request, &result));
    int status = cli_fail(error, STATUS_FAILED);
    if (status == STATUS_OK)
        say_result(&request, &result, quiet);
    else if (stop_signal)
        raise(stop_signal);
    return status;
}

static int run(int argc, char **argv)
{
    static const struct option known[] = {
        {"help", no_argument, NULL, 'h'},
        {"output", required_argument, NULL, 'o'},
        {"quiet", no_argument, NULL, 'q'},
        {"session", required_argument, NULL, 's'},
        {"sum", no_argument, NULL, OPTION_SUM},
        {"label", required_argument, NULL, OPTION_LABEL},
        {0},
    };
    struct merge_request request = {.output = DEFAULT_DATABASE, .stop = &stop_signal};
    bool quiet = false;
    for (int option; (option = cli_next_option(argc, argv, ":ho:qs:", known)) != -1;) {
        if (option == 'h')
            return cli_help("merge");
        if (option == 'o')
            request.output = optarg;
        else if (option == 'q')
            quiet = true;
        else if (option == 's')
            request.selector = optarg;
        else if (option == OPTION_SUM)
            request.sum = true;
        else if (option == OPTION_LABEL)
            request.label = optarg;
        else
            return cli_bad_option("merge", option, argv);
    }
    request.inputs = argv + optind;
    request.input_count = (size_t)(argc - optind);
    if (!*request.output)
        return cli_usage("merge", "-o needs a file's name");
    if (request.input_count == 0)
        return cli_usage("merge", "name the files to merge, as in: tripline merge -o all.db run.*.db");
    if (request.label && !request.sum)
        return cli_usage("merge", "--label names the sum; add --sum");
    if (!quiet)
        cli_doubt_label(request.label);
    request.label = request.label ? request.label : "sum";
    return merge(request, quiet);
}

COMMAND(merge_command) = {
    .name = "merge",
    .summary = "gather the sessions of several files in one, and add them up",
    .help = "usage: tripline merge [OPTIONS] -o OUT FILE…\n"
            "\n"
            "Adds every session of the files to OUT, but for those that it holds already.\n"
            "If anything fails, OUT stays as it was.\n"
            "\n"
            "  -o OUT        the file to make or add to (default: " DEFAULT_DATABASE ")\n"
            "  -s SESSION    of each file only this: an id, 'latest', or all with a label\n"
            "  --sum         also add their total as a session, whose report shows the\n"
            "                minimum, mean and maximum across them\n"
            "  --label TEXT  the total's label (default: sum)\n"
            "  -q            print only warnings\n"
            "\n"
            "examples:\n"
            "  mpirun -n 4 tripline record -o 'run.%q{OMPI_COMM_WORLD_RANK}.db' -- ./app\n"
            "  tripline merge --sum -o all.db run.*.db\n"
            "  tripline report -i all.db\n"
            "  tripline merge --sum -o job.db job.db     sum the sessions of one file\n"
            "  tripline merge --sum -s latest run.*.db   only the job's last run\n",
    .run = run,
};
