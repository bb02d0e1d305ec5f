#include "tracer/control/spin.h"

#include "base/alloc.h"
#include "base/clock.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#define SPIN_NS (100 * NS_PER_US)
#define JUDGEMENT_LASTS_NS (5 * NS_PER_MS)

/* The runnable threads of the whole machine, us and the one just resumed among them, against our CPUs. */
static bool has_spare_cpu(void)
{
    cpu_set_t cpus;
    char line[128];
    AUTO_FCLOSE FILE *load = fopen("/proc/loadavg", "re");
    if (!load || !fgets(line, sizeof line, load) || sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        return false;
    line[strcspn(line, "/")] = '\0';
    const char *runnable = strrchr(line, ' ');
    return runnable && CPU_COUNT(&cpus) > 1 && strtol(runnable, NULL, 10) <= CPU_COUNT(&cpus);
}

uint64_t spin_deadline(struct spin *spin)
{
    uint64_t now = clock_now_ns();
    if (now - spin->judged_ns > JUDGEMENT_LASTS_NS)
        *spin = (struct spin){.judged_ns = now, .pays = has_spare_cpu()};
    return spin->pays ? now + SPIN_NS : 0;
}
