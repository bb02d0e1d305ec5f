#include "cli/cli.h"
#include "cli/functions/plan_table.h"
#include "cli/functions/usdt_list.h"
#include "cli/reading.h"
#include "cli/selecting.h"
#include "cli/subjects.h"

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

static struct error *add_pick(const struct request *request, const struct pick *pick,
                              struct plan_table *plans)
{
    struct image *image = pick->study->image;
    struct survey_options options = {&(struct selection){.chosen = &pick->chosen}, request->is_eager,
                                     request->pid != 0};
    AUTO_SURVEY struct survey survey = {0};
    TRY(survey_make(image, pick->bias, &options, &survey));
    if (survey.rows.count && image_caveat(image))
        cli_say("%s: %s", image_name(image), image_caveat(image));
    VEC_EACH (row, &survey.rows)
        plan_table_add(plans, pick->study, row);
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

    struct plan_table plans = plan_table_begin(request->reading.format, &listing.preview);
    struct error *error = NULL;
    for (size_t i = 0; !error && i < listing.picks.count; i++)
        error = add_pick(request, &listing.picks.items[i], &plans);
    table_end(plans.table);
    TRY(error);
    if (!plans.tally.all)
        cli_say("%s", selection_is_given(&request->selection)
                          ? "the selection leaves no function"
                          : "no function was found: there are no symbols and no unwind information");
    else if (request->reading.format == FORMAT_TABLE)
        plan_tally_print(&plans.tally);
    return NULL;
}

static int take_option(int option, char **argv, struct request *request)
{
    switch (option) {
    case 'p':
        return cli_take_pid("functions", &request->pid);
    case OPTION_INCLUDE:
        return cli_take_patterns("functions", "--include", &request->selection.include);
    case OPTION_EXCLUDE:
        return cli_take_patterns("functions", "--exclude", &request->selection.exclude);
    case OPTION_WHERE:
        return cli_take_condition("functions", &request->selection);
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
    for (int option; (option = cli_next_option(argc, argv, ":hp:", known)) != -1;) {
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
