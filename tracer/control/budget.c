#include "tracer/control/budget.h"

#include "base/clock.h"
#include "tracer/control/counters.h"
#include "tracer/control/patch.h"
#include "tracer/control/retreat.h"
#include "tracer/control/thread.h"

/* Less CPU time than this says too little. */
#define LEAST_CPU_NS (20 * NS_PER_MS)
/* However wrong the estimates are, the program has this share of its time. */
#define LEAST_OWN_SHARE 0.1

#define COUNT_NS 1.5
#define EDGE_NS 2.0
#define FLAGS_NS 4.0
#define LOCK_NS 5.0
#define IMITATED_CALL_NS 16.0
#define TRAP_NS 50000.0

struct expense {
    struct module *module;
    const struct patch *patch;
    double ns;
};

typedef VEC(struct expense) expense_vec;

static uint64_t cpu_time_ns(pid_t pid)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
        return 0;
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static double ns_per_call(const struct space *space, const struct plan *plan)
{
    return COUNT_NS + EDGE_NS * space->controller->options->edges + FLAGS_NS * plan->keeps_flags +
           LOCK_NS * space->shares_counters + IMITATED_CALL_NS * plan->imitates_call +
           TRAP_NS * (plan->method == METHOD_TRAP);
}

static int compare_expenses(const void *left, const void *right)
{
    return COMPARE(((const struct expense *)right)->ns, ((const struct expense *)left)->ns);
}

/* The dearest first. Returns their sum. */
static double list_expenses(struct space *space, expense_vec *expenses)
{
    double sum = 0;
    VEC_EACH (module, &space->modules)
        VEC_EACH (patch, &(*module)->patches) {
            const struct site *site = patch->plan->site;
            if (!site->counts || site->watch || site->probes || site->hooks ||
                patch_of(*module, site) != patch)
                continue;
            double ns =
                (double)space->slots.items[patch->slot].recent_calls * ns_per_call(space, patch->plan);
            if (ns > 0)
                VEC_PUSH(expenses, (struct expense){*module, patch, ns});
            sum += ns;
        }
    VEC_SORT(expenses, compare_expenses);
    return sum;
}

static void cut_expenses(struct space *space, double cpu_ns)
{
    double percent = space->controller->options->max_overhead_percent;
    AUTO_VEC expense_vec expenses = {0};
    double cost_ns = list_expenses(space, &expenses);
    double own_ns = cpu_ns - cost_ns > LEAST_OWN_SHARE * cpu_ns ? cpu_ns - cost_ns : LEAST_OWN_SHARE * cpu_ns;
    AUTO_FREE char *why = text_format("counting it cost too much for --max-overhead %g", percent);
    VEC_EACH (expense, &expenses) {
        if (cost_ns <= own_ns * percent / 100)
            return;
        patch_give_up(space, expense->module, expense->patch, why);
        cost_ns -= expense->ns;
    }
}

void budget_enforce(struct space *space)
{
    uint64_t cpu_ns =
        space->armed && space->goal == GOAL_RUN ? cpu_time_ns(space->processes.items[0]->pid) : 0;
    if (!cpu_ns || (space->judged_cpu_ns && cpu_ns - space->judged_cpu_ns < LEAST_CPU_NS))
        return;
    counters_report(space);
    if (space->judged_cpu_ns)
        cut_expenses(space, (double)(cpu_ns - space->judged_cpu_ns));
    space->judged_cpu_ns = cpu_ns;
    VEC_EACH (slot, &space->slots)
        slot->recent_calls = 0;
}
