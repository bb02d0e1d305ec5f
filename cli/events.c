#include "cli/cli.h"
#include "pmu/inventory.h"
#include "report/table/table.h"
#include "report/text/suggestion.h"

#define MAX_NAMED 4

enum {
    OPTION_ALL = 256,
    OPTION_FORMAT,
};

struct request {
    const char *pattern; /* or NULL */
    bool all;
    enum table_format format;
};

static bool is_shown(const struct request *request, const struct inventory_entry *entry)
{
    return request->all || entry->use >= USE_COUNT;
}

static void print_entries(const struct request *request, const struct inventory *inventory)
{
    static const char *const uses[] = {
        [USE_ABSENT] = "absent", [USE_DENIED] = "denied", [USE_COUNT] = "count", [USE_SAMPLE] = "sample"};
    struct table *table = table_begin(request->format, stdout);
    /* A name is of use only when it is whole, so the description is what gives way. */
    table_add_column(table, "event", COLUMN_PLAIN);
    table_add_column(table, "kind", COLUMN_PLAIN);
    table_add_column(table, "use", COLUMN_PLAIN);
    table_add_column(table, "needs", COLUMN_PLAIN);
    table_add_optional_column(table, "description", COLUMN_PLAIN);
    const char *nothing = request->format == FORMAT_TABLE ? "" : NULL;
    VEC_EACH (entry, &inventory->entries) {
        if (!is_shown(request, entry))
            continue;
        table_add_text(table, entry->name);
        table_add_text(table, entry->kind);
        table_add_text(table, uses[entry->use]);
        table_add_text(table, entry->needs_privilege && entry->use != USE_ABSENT ? "root" : nothing);
        table_add_text(table, entry->description ? entry->description : nothing);
    }
    table_end(table);
    fflush(stdout);
}

static void say_what_is_left_out(const struct request *request, const struct inventory *inventory)
{
    AUTO_NAMES name_list denied = {0};
    bool has_hardware = false;
    VEC_EACH (entry, &inventory->entries) {
        has_hardware |= entry->use != USE_ABSENT && strcmp(entry->kind, "hardware") == 0;
        if (entry->use == USE_DENIED && !request->all)
            VEC_PUSH(&denied, text_copy(entry->name));
    }
    AUTO_FREE char *names = names_join(&denied, MAX_NAMED);
    if (denied.count)
        cli_say("left out for want of root: %s", names);
    const char *pattern = request->pattern;
    if (!pattern && !has_hardware)
        cli_say("this machine has no core PMU, and so no cycles or instructions");
    if (inventory->why_no_tracepoints && (!pattern || strchr(pattern, ':') || !strcmp(pattern, "tracepoint")))
        cli_say("%s", inventory->why_no_tracepoints);
    if (inventory->has_breakpoints &&
        (!pattern || !strncmp(pattern, "mem", 3) || !strcmp(pattern, "breakpoint")))
        cli_say(
            "breakpoints work too: mem:VARIABLE[:w|rw], mem:FUNCTION:x and mem:ADDRESS[/LENGTH][:w|rw|x]");
}

static void say_no_match(const struct request *request, const struct inventory *inventory)
{
    AUTO_GUESS struct guess guess = {.name = inventory->entries.count ? NULL
                                                                      : inventory_nearest(request->pattern)};
    AUTO_FREE char *aside = suggestion_aside(&guess);
    cli_say("no event %smatches '%s'%s%s", request->all ? "" : "that opens here ", request->pattern, aside,
            request->all ? "" : "; --all shows the others");
}

static int list(const struct request *request)
{
    CLEANUP(inventory_free) struct inventory inventory = {0};
    inventory_take(request->pattern, request->all, &inventory);
    bool has_any = false;
    VEC_EACH (entry, &inventory.entries)
        has_any |= is_shown(request, entry);
    if (has_any || request->format != FORMAT_TABLE)
        print_entries(request, &inventory);
    if (inventory.why_no_events) {
        cli_say("%s; record still samples cpu-clock, with a timer", inventory.why_no_events);
        return STATUS_OK;
    }
    if (!has_any && request->pattern)
        say_no_match(request, &inventory);
    if (request->format == FORMAT_TABLE)
        say_what_is_left_out(request, &inventory);
    return STATUS_OK;
}

static int run(int argc, char **argv)
{
    static const struct option known[] = {{"all", no_argument, NULL, OPTION_ALL},
                                          {"format", required_argument, NULL, OPTION_FORMAT},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    struct request request = {0};
    for (int option; (option = cli_next_option(argc, argv, ":h", known)) != -1;) {
        if (option == 'h')
            return cli_help("events");
        if (option == OPTION_ALL)
            request.all = true;
        else if (option != OPTION_FORMAT)
            return cli_bad_option("events", option, argv);
        else if (!table_parse_format(optarg, &request.format))
            return cli_refuse_choice("events", "--format", TABLE_FORMATS);
    }
    if (argc - optind > 1)
        return cli_usage("events", "events takes one pattern; quote it if it has a *");
    request.pattern = argv[optind];
    return list(&request);
}

COMMAND(command) = {
    .name = "events",
    .summary = "list the events that this machine can count and sample",
    .run = run,
    .help = "usage: tripline events [--all] [--format table|csv|json] [PATTERN]\n"
            "\n"
            "Tries each event, and lists those that open for this user. 'use' is sample for one\n"
            "that record can sample, and count for one that only has a total.\n"
            "\n"
            "  PATTERN          part of a name, a glob, or a kind: software, hardware, cache,\n"
            "                   pmu, vendor, tracepoint\n"
            "  --all            also those that are denied or absent, and those of every\n"
            "                   processor that libpfm4 knows\n"
            "\n"
            "  tripline events cache\n"
            "  tripline events 'sched:*'\n"
            "  tripline events --all skl::\n",
};
