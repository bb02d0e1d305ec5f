#include "cli/cli.h"
#include "cli/reading.h"
#include "cli/selecting.h"
#include "cli/subjects.h"
#include "patcher/survey.h"
#include "report/units.h"

enum {
    OPTION_INCLUDE = OPTION_FIRST_FREE,
    OPTION_EXCLUDE,
    OPTION_EAGER,
};

struct request {
    const char *binary;
    pid_t pid;
    struct selection selection;
    bool is_eager;
    struct reading_options reading;
};

struct tally {
    int64_t all, by_method[METHOD_NONE + 1];
    int64_t unwindable, unwindable_without_trap;
};

/* What only programs get. People get the first columns, and a note for whatever is unusual. */
static const char *const details[] = {"why_uncounted",    "why_trap",      "symbol",
                                      "has_unwind",       "changed_bytes", "moved_bytes",
                                      "redirected_jumps", "saves_flags",   "imitates_call"};

static void add_columns(struct table *table, enum table_format format)
{
    table_add_column(table, "module", COLUMN_PLAIN);
    table_add_column(table, "function", COLUMN_NAME);
    table_add_column(table, "address", COLUMN_ADDRESS);
    table_add_column(table, "size", COLUMN_COUNT);
    table_add_column(table, "method", COLUMN_PLAIN);
    if (format == FORMAT_TABLE)
        table_add_column(table, "note", COLUMN_PLAIN);
    for (size_t i = 0; format != FORMAT_TABLE && i < COUNT_OF(details); i++)
        table_add_column(table, details[i], COLUMN_PLAIN);
}

static const char *note_for(const struct survey_row *row)
{
    const struct plan *plan = row->plan;
    if (!plan)
        return row->why_uncounted;
    if (plan->method == METHOD_TRAP)
        return plan->why_not;
    if (plan->imitates_call)
        return "slower: it begins with a call";
    return plan->keeps_flags ? "slower: the flags are saved" : "";
}

static void add_details(struct table *table, const struct survey_row *row)
{
    const struct plan *plan = row->plan ? row->plan : &(const struct plan){0};
    table_add_text(table, row->why_uncounted);
    table_add_text(table, plan->why_not);
    table_add_text(table, row->function->symbol);
    table_add_int(table, row->function->has_unwind || row->function->is_go);
    const int64_t figures[] = {plan->changed, plan->moved, (int64_t)plan->redirect_count, plan->keeps_flags,
                               plan->imitates_call};
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        if (row->plan)
            table_add_int(table, figures[i]);
        else
            table_add_null(table);
}

static void add_row(struct table *table, enum table_format format, struct image *image,
                    const struct survey_row *row)
{
    AUTO_FREE char *name = image_function_name(image, row->function);
    const char *no_method = format == FORMAT_TABLE ? method_name(METHOD_NONE) : NULL;
    table_add_text(table, image_name(image));
    table_add_text(table, name);
    table_add_int(table, (int64_t)row->function->address.value);
    table_add_int(table, row->function->size);
    table_add_text(table, row->plan ? method_name(row->plan->method) : no_method);
    if (format == FORMAT_TABLE)
        table_add_text(table, note_for(row));
    else
        add_details(table, row);
}

static void tally_add(struct tally *tally, const struct survey_row *row)
{
    enum method method = row->plan ? row->plan->method : METHOD_NONE;
    bool is_unwindable = row->function->has_unwind || row->function->is_go;
    tally->all++;
    tally->by_method[method]++;
    tally->unwindable += is_unwindable;
    tally->unwindable_without_trap += is_unwindable && method < METHOD_TRAP;
}

/* Rounds down, so that 100% means all. */
static void print_share(int64_t part, int64_t whole, const char *what)
{
    int64_t basis_points = part * 10000 / whole;
    printf("%s of %s %s (%d.%02d%%)", units_count(part).text, units_count(whole).text, what,
           (int)(basis_points / 100), (int)(basis_points % 100));
}

static void print_summary(const struct tally *tally)
{
    static const char *const meanings[] = {
        [METHOD_JUMP] = "a jump over the first instructions",
        [METHOD_PADDING] = "a jump that reaches into the padding after a short function",
        [METHOD_HOP] = "a short jump to a long one in nearby padding",
        [METHOD_WIDE] = "a jump, with the loop at the start moved as a whole",
        [METHOD_TRAP] = "a trap that stays: slow, and given up if it turns hot",
        [METHOD_NONE] = "sampled, but not counted",
    };
    int width = (int)strlen(units_count(tally->all).text);
    putchar('\n');
    for (enum method method = 0; method <= METHOD_NONE; method++)
        if (tally->by_method[method])
            printf("%*s  %-7s  %s\n", width, units_count(tally->by_method[method]).text, method_name(method),
                   meanings[method]);
    fputs("\nCounted without a lasting trap: ", stdout);
    print_share(tally->all - tally->by_method[METHOD_TRAP] - tally->by_method[METHOD_NONE], tally->all,
                tally->all == 1 ? "function" : "functions");
    if (tally->unwindable && tally->unwindable != tally->all) {
        fputs(",\nand ", stdout);
        print_share(tally->unwindable_without_trap, tally->unwindable, "with unwind information");
    }
    puts(".");
}

static struct error *check_patterns(const struct request *request, const subject_vec *subjects,
                                    const char *option, const pattern_vec *patterns)
{
    VEC_EACH (pattern, patterns) {
        bool matches = false;
        VEC_EACH (subject, subjects)
            matches = matches || pattern_matches_image(pattern, subject->image, subject->bias);
        if (matches)
            continue;
        if (request->pid)
            return error_new("%s '%s' matches nothing in process %d; leave it out to see what is there",
                             option, pattern->text, request->pid);
        return error_new(
            "%s '%s' matches nothing in %s; for a library's functions, name the library or use -p", option,
            pattern->text, image_name(subjects->items[0].image));
    }
    return NULL;
}

static struct error *add_subject(const struct request *request, const struct subject *subject,
                                 struct table *table, struct tally *tally)
{
    struct survey_options options = {&request->selection, request->is_eager, request->pid != 0};
    AUTO_SURVEY struct survey survey = {0};
    TRY(survey_make(subject->image, subject->bias, &options, &survey));
    if (survey.rows.count && image_caveat(subject->image))
        cli_say("%s: %s", image_name(subject->image), image_caveat(subject->image));
    VEC_EACH (row, &survey.rows) {
        add_row(table, request->reading.format, subject->image, row);
        tally_add(tally, row);
    }
    return NULL;
}

static struct error *list(const struct request *request)
{
    AUTO_SUBJECTS subject_vec subjects = {0};
    TRY(request->pid ? subjects_add_process(&subjects, request->pid)
                     : subjects_add_file(&subjects, request->binary));
    VEC_EACH (subject, &subjects)
        image_resolve_ifuncs(subject->image);
    TRY(check_patterns(request, &subjects, "--include", &request->selection.include));
    TRY(check_patterns(request, &subjects, "--exclude", &request->selection.exclude));

    struct table *table = table_begin(request->reading.format, stdout);
    add_columns(table, request->reading.format);
    struct tally tally = {0};
    struct error *error = NULL;
    for (size_t i = 0; !error && i < subjects.count; i++)
        error = add_subject(request, &subjects.items[i], table, &tally);
    table_end(table);
    TRY(error);
    if (!tally.all)
        cli_say("%s", request->selection.include.count || request->selection.exclude.count
                          ? "the selection leaves no function"
                          : "no function was found: there are no symbols and no unwind information");
    else if (request->reading.format == FORMAT_TABLE)
        print_summary(&tally);
    return NULL;
}

static int take_option(int option, char **argv, struct request *request)
{
    switch (option) {
    case 'p':
        if (!cli_parse_pid(optarg, &request->pid))
            return cli_usage("functions", "-p takes a process id, not '%s'", optarg);
        return STATUS_UNDECIDED;
    case OPTION_INCLUDE:
        return cli_add_pattern("functions", "--include", optarg, &request->selection.include)
                   ? STATUS_UNDECIDED
                   : STATUS_USAGE;
    case OPTION_EXCLUDE:
        return cli_add_pattern("functions", "--exclude", optarg, &request->selection.exclude)
                   ? STATUS_UNDECIDED
                   : STATUS_USAGE;
    case OPTION_EAGER:
        request->is_eager = true;
        return STATUS_UNDECIDED;
    default:
        return reading_option("functions", option, argv, &request->reading);
    }
}

static void request_free(struct request *request)
{
    selection_free(&request->selection);
}

static int run(int argc, char **argv)
{
    static const struct option known[] = {
        {"help", no_argument, NULL, 'h'},
        {"pid", required_argument, NULL, 'p'},
        {"include", required_argument, NULL, OPTION_INCLUDE},
        {"exclude", required_argument, NULL, OPTION_EXCLUDE},
        {"eager", no_argument, NULL, OPTION_EAGER},
        {"format", required_argument, NULL, OPTION_FORMAT},
        {0},
    };
    CLEANUP(request_free) struct request request = {0};
    for (int option; (option = getopt_long(argc, argv, ":hp:", known, NULL)) != -1;) {
        int status = take_option(option, argv, &request);
        if (status != STATUS_UNDECIDED)
            return status;
    }
    request.binary = argv[optind];
    if (!request.binary == !request.pid)
        return cli_usage("functions", "give either a program or library, or -p PID");
    if (optind + 1 < argc)
        return cli_usage("functions", "unexpected '%s': give one file, and patterns after --include",
                         argv[optind + 1]);
    return cli_fail(list(&request), STATUS_FAILED);
}

COMMAND(functions_command) = {
    .name = "functions",
    .summary = "show what would be counted and how, without running anything",
    .help = "usage: tripline functions [OPTIONS] BINARY\n"
            "       tripline functions [OPTIONS] -p PID\n"
            "\n"
            "Lists the functions of a program or library, each with the patch that would count it, or the\n"
            "reason why none can. BINARY is a path, a program on PATH, or a name like libc.so.6.\n"
            "\n"
            "  -p PID           the program and libraries of this process, which is not touched\n"
            "  --include PAT    only these: FUNC, FUNC@MODULE, @MODULE or 0xLOW-0xHIGH; globs; may repeat\n"
            "  --exclude PAT    not these\n"
            "  --eager          plan as 'record --eager' does, which leaves no trap\n"
            "  --format FORMAT  " TABLE_FORMATS "; the last two have every detail of the plan\n"
            "\n"
            "examples:\n"
            "  tripline functions python3 --include 'PyDict_*'\n"
            "  tripline functions -p 1234 --include @libc --format csv\n",
    .run = run,
};
