#include "base/vec.h"
#include "cli/cli.h"
#include "cli/reading.h"
#include "report/selector.h"
#include "report/sql/listing.h"

#include <inttypes.h>

enum {
    OPTION_DELETE = OPTION_FIRST_FREE,
};

typedef VEC(const char *) selector_vec;

static struct error *list(const struct reading_options *options)
{
    AUTO_STORE struct store *store = NULL;
    TRY(selector_open(options->input, options->session, &store));
    return listing_print_sessions(store, options->format, stdout);
}

/* As in "--delete 3 --delete latest". */
static bool is_repeated(const int64_t *ids, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (ids[i] == ids[index])
            return true;
    return false;
}

static struct error *delete_sessions(const char *path, const selector_vec *selectors)
{
    AUTO_STORE struct store *store = NULL;
    TRY(store_open(path, STORE_CHANGE, &store));
    /* All are found first: a mistake then deletes nothing, and "latest" keeps its meaning. */
    AUTO_FREE int64_t *ids = alloc_zeroed(selectors->count, sizeof *ids);
    for (size_t i = 0; i < selectors->count; i++)
        TRY(selector_suggest(&path, 1, selectors->items[i],
                             store_find_session(store, selectors->items[i], &ids[i])));
    for (size_t i = 0; i < selectors->count; i++) {
        if (is_repeated(ids, i))
            continue;
        TRY(store_delete_session(store, ids[i]));
        cli_say("deleted session %" PRId64 " from %s", ids[i], path);
    }
    return NULL;
}

static int run(int argc, char **argv)
{
    static const struct option known[] = {
        READING_LONG_OPTIONS,
        {"delete", required_argument, NULL, OPTION_DELETE},
        {0},
    };
    struct reading_options options = {.input = DEFAULT_DATABASE};
    AUTO_VEC selector_vec doomed = {0};
    for (int option; (option = cli_next_option(argc, argv, READING_SHORT_OPTIONS, known)) != -1;) {
        int status = STATUS_UNDECIDED;
        if (option == OPTION_DELETE)
            VEC_PUSH(&doomed, optarg);
        else
            status = reading_option("sessions", option, argv, &options);
        if (status != STATUS_UNDECIDED)
            return status;
    }
    if (optind < argc)
        return cli_usage("sessions",
                         "unexpected '%s': a file goes after -i, and each session to delete after --delete",
                         argv[optind]);
    return reading_fail(doomed.count ? delete_sessions(options.input, &doomed) : list(&options));
}

COMMAND(sessions_command) = {
    .name = "sessions",
    .summary = "list or delete the stored sessions",
    .help = "usage: tripline sessions [OPTIONS]\n"
            "\n"
            "Lists the sessions of a file, oldest first.\n"
            "\n"
            "  -i FILE           the file (default: " DEFAULT_DATABASE ")\n"
            "  -s SESSION        only this one: an id, a label or 'latest'\n"
            "  --delete SESSION  delete it and give its space back; may repeat\n"
            "  --format FORMAT   " TABLE_FORMATS "\n"
            "\n"
            "examples:\n"
            "  tripline sessions --format json\n"
            "  tripline sessions --delete 3\n",
    .run = run,
};
