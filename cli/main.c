#include "base/guess.h"
#include "cli/cli.h"
#include "cli/progress.h"

#include <errno.h>
#include <string.h>

#define VERSION "0.1.0"

extern const struct command commands_start[] __asm__("__start_commands") __attribute__((weak));
extern const struct command commands_end[] __asm__("__stop_commands") __attribute__((weak));

const struct command *command_find(const char *name)
{
    for (const struct command *command = commands_start; command != commands_end; command++)
        if (strcmp(command->name, name) == 0)
            return command;
    return NULL;
}

static void print_overview(FILE *out)
{
    fputs("tripline counts every call of a running program, and samples where its time goes.\n\n"
          "usage: tripline COMMAND [OPTIONS]\n"
          "       tripline --version\n\n",
          out);
    for (const struct command *command = commands_start; command != commands_end; command++)
        fprintf(out, "  %-10s %s\n", command->name, command->summary);
    fputs("\n'tripline COMMAND --help' says more.\n", out);
}

static int refuse(const char *name)
{
    static const char *const others[] = {"help", "--help", "--version"};
    AUTO_GUESS struct guess guess = {.typed = name};
    for (const struct command *command = commands_start; command != commands_end; command++)
        guess_offer(&guess, command->name, strlen(command->name));
    for (size_t i = 0; i < COUNT_OF(others); i++)
        guess_offer(&guess, others[i], strlen(others[i]));
    AUTO_FREE char *advice = guess_advice(&guess, "'tripline --help' lists them");
    cli_say("there is no command '%s'; %s", name, advice);
    return STATUS_USAGE;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return STATUS_USAGE;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("tripline " VERSION);
        return STATUS_OK;
    }
    bool wants_help = !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help");
    if (wants_help && argc == 2) {
        print_overview(stdout);
        return STATUS_OK;
    }
    const char *name = argv[wants_help ? 2 : 1];
    const struct command *command = command_find(name);
    if (!command)
        return refuse(name);
    if (wants_help)
        return cli_help(name);
    progress_prepare();
    if (!command->forks)
        progress_watch(name);
    int status = command->run(argc - 1, argv + 1);
    progress_end();
    return status;
}

int main(int argc, char **argv)
{
    int status = dispatch(argc, argv);
    if (status == STATUS_OK && (fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE)
        return cli_fail(error_errno("cannot write standard output"), STATUS_FAILED);
    return status;
}
