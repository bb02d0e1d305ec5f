#include "report/diff/diff.h"

#include "cli/cli.h"
#include "cli/reading.h"
#include "report/diff/gate.h"
#include "report/selector.h"

#include <unistd.h>

#define SPELT(number) #number
#define TEXT_OF(number) SPELT(number)

enum {
    OPTION_FAIL_ON = OPTION_FIRST_FREE,
    OPTION_MIN_CALLS,
    OPTION_NOISE,
    OPTION_PER,
    OPTION_EDGES,
    OPTION_OFF_CPU,
    OPTION_INCLUDE,
    OPTION_EXCLUDE,
};

struct request {
    struct reading_options reading;
    struct diff_options options;
    struct diff_layout layout;
    VEC(struct gate) gates;
    const char *per; /* or NULL */
    bool only_edges, only_waits;
};

static void request_free(struct request *request)
{
    patterns_free(&request->options.includes);
    patterns_free(&request->options.excludes);
    VEC_FREE(&request->gates);
}

static struct error *add_pattern(pattern_vec *patterns, const char *option)
{
    struct pattern pattern = {0};
    struct error *error = pattern_parse(optarg, &pattern);
    VEC_PUSH(patterns, pattern);
    return error_wrap(error, "%s", option);
}

static struct error *add_gate(struct request *request)
{
    struct gate gate;
    TRY(gate_parse(optarg, &gate));
    VEC_PUSH(&request->gates, gate);
    return NULL;
}

static struct error *set_noise(struct diff_options *options)
{
    char *end = NULL;
    options->allowance = strtod(optarg, &end) / 100;
    if (end == optarg || (*end && strcmp(end, "%") != 0) ||
        !(options->allowance >= 0 && options->allowance < 1e6))
        return error_new("--noise takes a percentage, not '%s'", optarg);
    return NULL;
}

static struct error *set_count(uint64_t *count, const char *expected)
{
    return cli_parse_count(optarg, count) ? NULL : error_new("%s, not '%s'", expected, optarg);
}

static int take_option(int option, char **argv, struct request *request)
{
    AUTO_ERROR struct error *error = NULL;
    if (option == OPTION_FAIL_ON)
        error = add_gate(request);
    else if (option == OPTION_INCLUDE)
        error = add_pattern(&request->options.includes, "--include");
    else if (option == OPTION_EXCLUDE)
        error = add_pattern(&request->options.excludes, "--exclude");
    else if (option == OPTION_NOISE)
        error = set_noise(&request->options);
    else if (option == OPTION_MIN_CALLS)
        error = set_count(&request->options.min_calls, "--min-calls takes a number");
    else if (option == 'n')
        error = set_count(&request->layout.rows, "-n takes a number of rows, or 0 for all");
    else if (option == OPTION_PER)
        request->per = optarg;
    else if (option == OPTION_EDGES)
        request->only_edges = true;
    else if (option == OPTION_OFF_CPU)
        request->only_waits = true;
    else if (option == 's')
        error = error_new("diff takes no -s; name each session, as in FILE:SESSION");
    else
        return reading_option("diff", option, argv, &request->reading);
    request->layout.has_rows |= option == 'n';
    return error ? cli_usage("diff", "%s", error->message) : STATUS_UNDECIDED;
}

/* In FILE:SESSION, either may have colons of its own. Returns NULL if no part before one is a file. */
static const char *colon_after_file(const char *operand)
{
    for (size_t length = strlen(operand); length-- > 1;) {
        AUTO_FREE char *path = text_format("%.*s", (int)length, operand);
        if (operand[length] == ':' && access(path, F_OK) == 0)
            return operand + length;
    }
    return NULL;
}

static bool looks_like_a_file(const char *operand)
{
    return access(operand, F_OK) == 0 || strchr(operand, '/') || strstr(operand, ".db");
}

/* A label may well be the name of a program or a folder too, so a file is meant only if it holds sessions. */
static struct error *open_operand(const char *operand, const char *default_path, struct store **store)
{
    if (*operand == ':')
        return selector_open(default_path, operand + 1, store);
    const char *colon = access(operand, F_OK) == 0 ? NULL : colon_after_file(operand);
    AUTO_FREE char *path = colon ? text_format("%.*s", (int)(colon - operand), operand) : text_copy(operand);
    AUTO_ERROR struct error *as_file = selector_open(path, colon ? colon + 1 : "latest", store);
    if (!as_file)
        return NULL;
    AUTO_ERROR struct error *as_session = selector_open(default_path, operand, store);
    if (!as_session)
        return NULL;
    return colon || looks_like_a_file(operand) ? TAKE(as_file) : TAKE(as_session);
}

/* The file is closed before anything is printed, so that a pager holds no lock on it. */
static struct error *load_side(const struct request *request, const char *operand, struct side *side)
{
    AUTO_STORE struct store *store = NULL;
    TRY(open_operand(operand, request->reading.input, &store));
    return error_wrap(side_load(store, request->per, side), "%s", operand);
}

static void print_tables(const struct request *request, const struct diff *diff)
{
    AUTO_SUMMARY summary header = diff_header(diff);
    reading_print_header(&header, request->layout.format);
    if (diff_is_of_counters(diff)) {
        diff_print_counters(diff, request->layout, stdout);
        return;
    }
    if (request->only_edges || request->only_waits) {
        (request->only_edges ? diff_print_edges : diff_print_waits)(diff, request->layout, stdout);
        return;
    }
    diff_print_functions(diff, request->layout, stdout);
    if (request->layout.format == FORMAT_TABLE && diff_has_edges(diff)) {
        putchar('\n');
        diff_print_edges(diff, request->layout, stdout);
    }
    if (request->layout.format == FORMAT_TABLE && diff_has_waits(diff)) {
        putchar('\n');
        diff_print_waits(diff, request->layout, stdout);
    }
}

static struct error *compare(const struct request *request, char **operands, bool *has_failed)
{
    AUTO_DIFF struct diff diff = {.options = &request->options};
    for (int side = 0; side < SIDES; side++) {
        TRY(load_side(request, operands[side], &diff.sides[side]));
        if (request->only_edges && !diff.sides[side].profile.session.has_edges)
            return error_new("--edges needs call edges, and %s has none; record with -g", operands[side]);
        if (request->only_waits && !diff.sides[side].profile.session.has_off_cpu)
            return error_new("%s has no blocked time; record with --off-cpu", operands[side]);
    }
    TRY(diff_compare(&diff));
    CLEANUP(gate_verdict_free) struct gate_verdict verdict = {0};
    VEC_EACH (gate, &request->gates)
        gate_apply(gate, &diff, &verdict);
    print_tables(request, &diff);
    fflush(stdout);
    VEC_EACH (line, &verdict.lines)
        cli_say("%s", *line);
    *has_failed = verdict.has_failed;
    return NULL;
}

static int run(int argc, char **argv)
{
    static const struct option known[] = {
        READING_LONG_OPTIONS,
        {"fail-on", required_argument, NULL, OPTION_FAIL_ON},
        {"min-calls", required_argument, NULL, OPTION_MIN_CALLS},
        {"noise", required_argument, NULL, OPTION_NOISE},
        {"per", required_argument, NULL, OPTION_PER},
        {"edges", no_argument, NULL, OPTION_EDGES},
        {"off-cpu", no_argument, NULL, OPTION_OFF_CPU},
        {"include", required_argument, NULL, OPTION_INCLUDE},
        {"exclude", required_argument, NULL, OPTION_EXCLUDE},
        {"rows", required_argument, NULL, 'n'},
        {0},
    };
    CLEANUP(request_free)
    struct request request = {
        .reading.input = DEFAULT_DATABASE,
        .options = {.min_calls = DEFAULT_MIN_CALLS, .allowance = DEFAULT_NOISE_PERCENT / 100.0},
    };
    for (int option; (option = cli_next_option(argc, argv, READING_SHORT_OPTIONS "n:", known)) != -1;) {
        int status = take_option(option, argv, &request);
        if (status != STATUS_UNDECIDED)
            return status;
    }
    if (argc - optind != SIDES || !*argv[optind] || !*argv[optind + 1])
        return cli_usage("diff",
                         "diff takes BASE and NEW: each a FILE, FILE:SESSION, or a session's id or label");
    if (request.only_edges && request.only_waits)
        return cli_usage("diff", "give --edges or --off-cpu, not both");
    request.layout.format = request.reading.format;
    bool has_failed = false;
    int status = cli_fail(compare(&request, argv + optind, &has_failed), STATUS_FAILED);
    return has_failed ? STATUS_FAILED : status;
}

// clang-format off
COMMAND(diff_command) = {
    .name = "diff",
    .summary = "compare two sessions: more calls, or slower calls?",
    .help = "usage: tripline diff [OPTIONS] BASE NEW\n"
            "\n"
            "Shows how much of each function's change in time is more calls, and how much is\n"
            "slower calls. The program may have been rebuilt in between. BASE and NEW are\n"
            "each a FILE (its latest session), FILE:SESSION, or a session's id or label.\n"
            "\n"
            "options:\n"
            "  -i FILE          the file of a bare session (default: " DEFAULT_DATABASE ")\n"
            "  --fail-on LIMIT  exit with 1 if a function grew by more: 'calls>5%',\n"
            "                   'calls>1000' or 'time>50%'; may repeat\n"
            "  --min-calls N    ignore counts below this (default: " TEXT_OF(DEFAULT_MIN_CALLS) ")\n"
            "  --noise PERCENT  by how much the speed of two runs may differ (default: "
            TEXT_OF(DEFAULT_NOISE_PERCENT) ")\n"
            "  --per FUNC       divide each side by its calls of this function\n"
            "  --include PAT    only FUNC, FUNC@MODULE or @MODULE; globs; may repeat\n"
            "  --exclude PAT    all but these\n"
            "  --edges          only the call edges, also in CSV and JSON; needs record -g\n"
            "  --off-cpu        only the blocked time, likewise; needs record --off-cpu\n"
            "  -n ROWS          0 for all (default: the main changes; all in CSV and JSON)\n"
            "  --format FORMAT  " TABLE_FORMATS "\n"
            "\n"
            "examples:\n"
            "  tripline diff 1 2\n"
            "  tripline diff before after --per handle_request\n"
            "  tripline diff main.db:nightly branch.db --fail-on 'calls>5%' --exclude @libc\n",
    .run = run,
};
// clang-format on
