#include "cli/cli.h"
#include "cli/preview.h"
#include "cli/reading.h"
#include "cli/selecting.h"
#include "cli/subjects.h"
#include "cli/usdt_list.h"
#include "patcher/survey.h"
#include "report/text/units.h"

#include <unistd.h>

enum {
    OPTION_INCLUDE = OPTION_FIRST_FREE,
    OPTION_EXCLUDE,
    OPTION_WHERE,
    OPTION_PROPERTIES,
    OPTION_EAGER,
    OPTION_USDT,
};

struct request {
    const char *binary;
    pid_t pid;
    struct selection selection;
    bool is_eager, shows_properties, lists_usdts;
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

static void add_columns(struct table *table, enum table_format format, const struct preview *preview)
{
    table_add_column(table, "module", COLUMN_PLAIN);
    table_add_column(table, "function", COLUMN_NAME);
    table_add_column(table, "address", COLUMN_ADDRESS);
    table_add_column(table, "size", COLUMN_COUNT);
    preview_add_columns(preview, table);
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

static void add_row(struct table *table, enum table_format format, const struct preview *preview,
                    struct study *study, const struct survey_row *row)
{
    struct image *image = study->image;
    AUTO_FREE char *name = image_function_name(image, row->function);
    const char *no_method = format == FORMAT_TABLE ? method_name(METHOD_NONE) : NULL;
    table_add_text(table, image_name(image));
    table_add_text(table, name);
    table_add_int(table, (int64_t)row->function->address.value);
    table_add_int(table, row->function->size);
    preview_add_cells(preview, table, (struct candidate){study, row->function});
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
        AUTO_GUESS struct guess guess = {.typed = pattern->function};
        VEC_EACH (subject, subjects)
            pattern_guess_in_image(pattern, subject->image, &guess);
        AUTO_FREE char *advice =
            guess_advice(&guess, request->pid ? "leave it out to see what is there"
                                              : "for a library's functions, name the library or use -p");
        if (request->pid)
            return error_new("%s '%s' matches nothing in process %d; %s", option, pattern->text, request->pid,
                             advice);
        return error_new("%s '%s' matches nothing in %s; %s", option, pattern->text,
                         image_name(subjects->items[0].image), advice);
    }
    return NULL;
}

/* What is listed of one subject. */
struct pick {
    struct study *study;
    uint64_t bias;
    struct bitset chosen;
};

struct listing {
    struct preview preview;
    VEC(struct pick) picks;
};

static void listing_free(struct listing *listing)
{
    VEC_EACH (pick, &listing->picks)
        bitset_free(&pick->chosen);
    VEC_FREE(&listing->picks);
    chooser_free(&listing->preview.chooser);
}

static struct error *choose(const struct request *request, const subject_vec *subjects,
                            struct listing *listing)
{
    struct chooser *chooser = &listing->preview.chooser;
    AUTO_VEC study_vec loaded = {0};
    VEC_EACH (subject, subjects) {
        struct study *study = shelf_add(&chooser->shelf, subject->fd, subject->image);
        VEC_PUSH(&loaded, study);
        VEC_PUSH(&listing->picks, (struct pick){study, .bias = subject->bias});
    }
    chooser_look_at(chooser, request->pid ? proc_live_thread(request->pid) : getpid(), &loaded);
    VEC_EACH (pick, &listing->picks)
        TRY(chooser_choose(chooser, pick->study, pick->bias, &pick->chosen));
    preview_say_limits(&listing->preview);
    AUTO_FREE char *nothing = chooser_nothing_chosen(chooser);
    return nothing ? error_new("%s", nothing) : NULL;
}

static struct error *add_pick(const struct request *request, const struct preview *preview,
                              const struct pick *pick, struct table *table, struct tally *tally)
{
    struct image *image = pick->study->image;
    struct survey_options options = {&(struct selection){.chosen = &pick->chosen}, request->is_eager,
                                     request->pid != 0};
    AUTO_SURVEY struct survey survey = {0};
    TRY(survey_make(image, pick->bias, &options, &survey));
    if (survey.rows.count && image_caveat(image))
        cli_say("%s: %s", image_name(image), image_caveat(image));
    VEC_EACH (row, &survey.rows) {
        add_row(table, request->reading.format, preview, pick->study, row);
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
    if (request->lists_usdts) {
        usdt_list(&subjects, &request->selection, request->reading.format);
        return NULL;
    }
    CLEANUP(listing_free)
    struct listing listing = {.preview = {{&request->selection, .wants_libraries = request->shows_properties},
                                          request->shows_properties}};
    TRY(choose(request, &subjects, &listing));

    struct table *table = table_begin(request->reading.format, stdout);
    add_columns(table, request->reading.format, &listing.preview);
    struct tally tally = {0};
    struct error *error = NULL;
    for (size_t i = 0; !error && i < listing.picks.count; i++)
        error = add_pick(request, &listing.preview, &listing.picks.items[i], table, &tally);
    table_end(table);
    TRY(error);
    if (!tally.all)
        cli_say("%s", selection_is_given(&request->selection)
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
    case OPTION_WHERE:
        return cli_add_condition("functions", optarg, &request->selection) ? STATUS_UNDECIDED : STATUS_USAGE;
    case OPTION_PROPERTIES:
        request->shows_properties = true;
        return STATUS_UNDECIDED;
    case OPTION_EAGER:
        request->is_eager = true;
        return STATUS_UNDECIDED;
    case OPTION_USDT:
        request->lists_usdts = true;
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
        {"where", required_argument, NULL, OPTION_WHERE},
        {"properties", no_argument, NULL, OPTION_PROPERTIES},
        {"eager", no_argument, NULL, OPTION_EAGER},
        {"usdt", no_argument, NULL, OPTION_USDT},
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
    if (request.lists_usdts &&
        (request.is_eager || request.shows_properties || request.selection.condition.text))
        return cli_usage("functions", "--usdt does not go with --where, --properties or --eager");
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
            "  --where SQL      only those for which this is true; what it asks about is shown\n"
            "  --properties     show every column that a condition can use\n"
            "  --eager          plan as 'record --eager' does, which leaves no trap\n"
            "  --usdt           list the static probes instead, as 'record --probe' takes them\n"
            "  --format FORMAT  " TABLE_FORMATS "; the last two have every detail of the plan\n"
            "\n"
            "A condition has the columns function, module, file, namespace, class, size, instructions,\n"
            "blocks, loops, complexity, callees, indirect_calls, source_lines and called_in_loop, and\n"
            "reaches('PAT'), reached_from('PAT'), depth_from('PAT') and matches('PAT'). The call graph\n"
            "lacks calls through pointers. @FILE reads patterns or a condition from a text file.\n"
            "\n"
            "examples:\n"
            "  tripline functions python3 --include 'PyDict_*'\n"
            "  tripline functions ./app --where \"reaches('MPI_*') and instructions > 20\"\n"
            "  tripline functions python3 --usdt\n"
            "  tripline functions -p 1234 --include @libc --format csv\n",
    .run = run,
};
