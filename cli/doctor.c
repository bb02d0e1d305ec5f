#include "tracer/doctor/doctor.h"
#include "cli/cli.h"
#include "report/text/text.h"

#define LEAD_FORMAT "%-8s %-13s "

static void print_finding(const struct finding *finding)
{
    static const char *const verdicts[] = {[VERDICT_OK] = "ok",
                                           [VERDICT_EXTRA] = "no",
                                           [VERDICT_LIMITED] = "limited",
                                           [VERDICT_BROKEN] = "BROKEN"};
    AUTO_FREE char *lead = text_format(LEAD_FORMAT, verdicts[finding->verdict], finding->subject);
    text_print_wrapped(stdout, lead, finding->text);
    AUTO_FREE char *fix_lead = text_format(LEAD_FORMAT "fix: ", "", "");
    if (finding->fix)
        text_print_wrapped(stdout, fix_lead, finding->fix);
}

static const char *conclude(enum verdict worst, bool can_sample)
{
    if (worst == VERDICT_OK)
        return "Everything works.";
    if (worst == VERDICT_EXTRA)
        return "Everything that an ordinary recording needs works.";
    if (worst == VERDICT_LIMITED)
        return "Recording works, with the limits above.";
    return can_sample ? "Calls cannot be counted here; 'tripline record --no-count' still samples."
                      : "Nothing can be recorded here.";
}

static int examine(void)
{
    struct doctor_facts facts;
    doctor_examine(&facts);
    CLEANUP(findings_free) finding_vec findings = {0};
    doctor_advise(&facts, &findings);
    enum verdict worst = VERDICT_OK;
    VEC_EACH (finding, &findings) {
        print_finding(finding);
        if (finding->verdict > worst)
            worst = finding->verdict;
    }
    bool can_sample = facts.trials.perf_user ? !facts.trials.trace_launched : facts.ring_bytes > 0;
    printf("\n%s\n", conclude(worst, can_sample));
    return worst == VERDICT_BROKEN ? STATUS_FAILED : STATUS_OK;
}

static int run(int argc, char **argv)
{
    static const struct option known[] = {{"help", no_argument, NULL, 'h'}, {0}};
    int option = cli_next_option(argc, argv, ":h", known);
    if (option == 'h')
        return cli_help("doctor");
    if (option != -1)
        return cli_bad_option("doctor", option, argv);
    return optind < argc ? cli_usage("doctor", "doctor takes no argument, not '%s'", argv[optind])
                         : examine();
}

COMMAND(command) = {
    .name = "doctor",
    .summary = "show what this machine allows, and how to fix what it does not",
    .run = run,
    .forks = true,
    .help = "usage: tripline doctor\n"
            "\n"
            "Tries what a recording needs, on processes of its own, and gives the consequence\n"
            "and the fix of each refusal. It changes nothing. Run it as the user, and in the\n"
            "container, that will record.\n"
            "\n"
            "Exits with 0 if calls can be counted, else with 1.\n"
            "\n"
            "  tripline doctor\n"
            "  tripline doctor && tripline record -p 1234 -d 10\n",
};
