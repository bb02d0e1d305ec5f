#include "cli/reading.h"

#include "cli/cli.h"
#include "report/export/export.h"

#include <errno.h>

int reading_percent_limit(const char *command, double *percent)
{
    char *end = NULL;
    *percent = strtod(optarg, &end);
    if (end != optarg && (!*end || strcmp(end, "%") == 0) && *percent >= 0 && *percent <= 100)
        return STATUS_UNDECIDED;
    return cli_usage(command, "--percent-limit takes a number from 0 to 100, not '%s'", optarg);
}

int reading_source_folder(const char *command, source_folder_vec *folders)
{
    VEC_PUSH(folders, optarg);
    return cli_is_folder(optarg) ? STATUS_UNDECIDED
                                 : cli_usage(command, "--source takes a folder, not '%s'", optarg);
}

int reading_option(const char *command, int option, char **argv, struct reading_options *options)
{
    switch (option) {
    case 'h':
        return cli_help(command);
    case 'i':
        options->input = optarg;
        return *optarg ? STATUS_UNDECIDED : cli_usage(command, "-i needs a file's name");
    case 's':
        options->session = optarg;
        return STATUS_UNDECIDED;
    case OPTION_FORMAT:
        if (!table_parse_format(optarg, &options->format))
            return cli_refuse_choice(command, "--format", TABLE_FORMATS);
        return STATUS_UNDECIDED;
    default:
        return cli_bad_option(command, option, argv);
    }
}

void reading_say_warnings(const summary *header)
{
    VEC_EACH (line, header) {
        if (strcmp(line->topic, SUMMARY_WARNING) == 0 || strcmp(line->topic, EXPORT_TOPIC) == 0)
            cli_say("%s", line->text);
        else if (line->is_warning)
            cli_say("%s: %s", line->topic, line->text);
    }
}

void reading_print_header(const summary *header, enum table_format format)
{
    if (format == FORMAT_TABLE) {
        summary_print(header, stdout);
        putchar('\n');
        return;
    }
    reading_say_warnings(header);
}

int reading_fail(struct error *error)
{
    return cli_fail(error, error && error->code == EINVAL ? STATUS_USAGE : STATUS_FAILED);
}
