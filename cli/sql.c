#include "base/text_file.h"
#include "cli/cli.h"
#include "cli/reading.h"
#include "report/selector.h"
#include "report/sql/listing.h"
#include "report/sql/script.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    OPTION_SCHEMA = OPTION_FIRST_FREE,
};

struct sql_options {
    struct reading_options reading;
    const char *query, *file; /* or NULL */
    bool schema;
};

static struct error *read_script(const struct sql_options *options, char **script)
{
    if (options->query && strcmp(options->query, "-") != 0) {
        *script = text_copy(options->query);
        return NULL;
    }
    if (!options->file || strcmp(options->file, "-") == 0)
        return text_file_read_fd(STDIN_FILENO, "standard input", script);
    return text_file_read(options->file, script);
}

static struct error *run_script(const struct sql_options *options)
{
    AUTO_FREE char *script = NULL;
    struct error *error = read_script(options, &script);
    TRY(error && error->code == ENOEXEC
            ? error_wrap(error, "this takes a query, and a database goes after -i")
            : error);
    script_clean(script);
    AUTO_STORE struct store *store = NULL;
    TRY(selector_open(options->reading.input, options->reading.session, &store));
    return listing_print_script(store, script, options->reading.format, stdout);
}

/* getopt would take a query that opens with a comment for an option. No option has a space before its "=". */
static bool is_commented_query(const char *word)
{
    char after_name = word[strcspn(word, "= \t\n")];
    return strncmp(word, "--", 2) == 0 && after_name && after_name != '=';
}

static int parse(int argc, char **argv, struct sql_options *options)
{
    static const struct option known[] = {
        READING_LONG_OPTIONS,
        {"file", required_argument, NULL, 'f'},
        {"schema", no_argument, NULL, OPTION_SCHEMA},
        {0},
    };
    int status = STATUS_UNDECIDED;
    for (int option; status == STATUS_UNDECIDED &&
                     (option = cli_next_option(argc, argv, READING_SHORT_OPTIONS "f:", known)) != -1;) {
        if (option == 'f')
            options->file = optarg;
        else if (option == OPTION_SCHEMA)
            options->schema = true;
        else if (option == '?' && !options->query && is_commented_query(argv[optind - 1]))
            options->query = argv[optind - 1];
        else
            status = reading_option("sql", option, argv, &options->reading);
    }
    if (!options->query && optind < argc)
        options->query = argv[optind++];
    if (status == STATUS_UNDECIDED && optind < argc)
        return cli_usage("sql", "unexpected '%s': put the whole query in quotes, and a database after -i",
                         argv[optind]);
    return status;
}

static int run(int argc, char **argv)
{
    struct sql_options options = {.reading = {.input = DEFAULT_DATABASE}};
    int status = parse(argc, argv, &options);
    if (status != STATUS_UNDECIDED)
        return status;
    int sources = (options.query != NULL) + (options.file != NULL) + options.schema;
    if (sources > 1 || (sources == 0 && isatty(STDIN_FILENO)))
        return cli_usage("sql", "give one of a query, -f FILE and --schema");
    if (!options.schema)
        return reading_fail(run_script(&options));
    listing_print_schema(options.reading.format, stdout);
    return STATUS_OK;
}

COMMAND(sql_command) = {
    .name = "sql",
    .summary = "query the stored sessions",
    .help = "usage: tripline sql [OPTIONS] ['QUERY']\n"
            "\n"
            "Runs read-only SQL, in SQLite's dialect, on the stored sessions. With no QUERY\n"
            "and no -f, it reads standard input. There may be several statements.\n"
            "\n"
            "  -i FILE          the file to read (default: " DEFAULT_DATABASE ")\n"
            "  -s SESSION       only this one: an id, a label or 'latest' (default: all)\n"
            "  -f FILE          read the query from a file\n"
            "  --schema         explain the views and their columns\n"
            "  --format FORMAT  " TABLE_FORMATS "\n"
            "\n"
            "examples:\n"
            "  tripline sql -s latest 'SELECT function, calls FROM profile\n"
            "                          ORDER BY calls DESC LIMIT 10'\n"
            "  tripline sql \"SELECT session_id, calls FROM profile WHERE function = 'malloc'\"\n"
            "  tripline sql --format csv -f query.sql\n",
    .run = run,
};
