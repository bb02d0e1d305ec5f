#include "tracer/repair.h"
#include "cli/cli.h"
#include "tracer/refusal.h"

static struct error *repair(pid_t pid)
{
    TRY(refusal_check(&pid, true));
    AUTO_VEC pid_vec repaired = {0};
    struct error *error = repair_family(&(pid_vec){&pid, 1, 1}, &repaired);
    VEC_EACH (each, &repaired)
        printf("process %d is back as it was\n", *each);
    if (!error && !repaired.count)
        printf("process %d has nothing to repair\n", pid);
    return error;
}

static int run(int argc, char **argv)
{
    static const struct option known[] = {
        {"pid", required_argument, NULL, 'p'}, {"help", no_argument, NULL, 'h'}, {0}};
    pid_t pid = 0;
    for (int option; (option = cli_next_option(argc, argv, ":p:h", known)) != -1;) {
        if (option == 'h')
            return cli_help("repair");
        if (option != 'p')
            return cli_bad_option("repair", option, argv);
        if (cli_take_pid("repair", &pid) == STATUS_USAGE)
            return STATUS_USAGE;
    }
    if (!pid || optind < argc)
        return cli_usage("repair", "name the process with -p PID");
    return cli_fail(repair(pid), STATUS_FAILED);
}

COMMAND(command) = {
    .name = "repair",
    .summary = "put back what a killed tripline left in a process",
    .run = run,
    .forks = true,
    .help = "usage: tripline repair -p PID\n"
            "\n"
            "If all of tripline's processes are killed during a recording, the program runs\n"
            "on with its patches. This takes them out of it and of its descendants. It does\n"
            "nothing to a process that has none.\n"
            "\n"
            "  tripline repair -p $(pidof redis-server)\n",
};
