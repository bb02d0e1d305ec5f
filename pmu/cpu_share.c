#include "pmu/cpu_share.h"

#include "base/clock.h"
#include "base/proc.h"

#include <unistd.h>

#define STAT_UTIME 14 /* then stime, cutime and cstime */
#define MIN_TICKS 10

struct cpu_share cpu_share_begin(pid_t pid)
{
    struct cpu_share share = {.pid = pid};
    cpu_share_update(&share);
    share.first = share.last;
    return share;
}

static void update_machine(struct cpu_share *share)
{
    enum {
        USER,
        NICE,
        SYSTEM,
        IDLE,
        WAITING,
        INTERRUPTS,
        SOFT_INTERRUPTS,
        COLUMNS
    };
    char line[256];
    AUTO_FCLOSE FILE *file = fopen("/proc/stat", "re");
    char *at = file && fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
    if (!at)
        return;
    uint64_t ticks[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++)
        ticks[i] = strtoull(at, &at, 10);
    share->last = (struct cpu_ticks){.user = ticks[USER] + ticks[NICE],
                                     .system = ticks[SYSTEM] + ticks[INTERRUPTS] + ticks[SOFT_INTERRUPTS]};
}

void cpu_share_update(struct cpu_share *share)
{
    if (share->has_ended)
        return;
    if (share->pid < 0) {
        update_machine(share);
        return;
    }
    AUTO_FREE char *stat = proc_read(share->pid, "stat", NULL);
    struct cpu_ticks now = {0};
    for (unsigned i = 0; i < 4; i++) {
        const char *field = proc_stat_field(stat, STAT_UTIME + i);
        if (!field)
            return;
        *(i % 2 ? &now.system : &now.user) += strtoull(field, NULL, 10);
    }
    /* Less than before would be another process with the same id. */
    if (now.user >= share->last.user && now.system >= share->last.system)
        share->last = now;
}

void cpu_share_end(struct cpu_share *share)
{
    cpu_share_update(share);
    share->has_ended = true;
}

uint64_t cpu_share_user_ns(const struct cpu_share *share, uint64_t cpu_ns)
{
    uint64_t user = share->last.user - share->first.user,
             all = user + share->last.system - share->first.system;
    uint64_t tick_ns = NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    if (all < MIN_TICKS || all * tick_ns < cpu_ns / 2)
        return 0;
    /* No tick in user mode is less than a tick's time there, not none. */
    return (uint64_t)((double)cpu_ns * (user ? (double)user : 0.5) / (double)all);
}

uint64_t cpu_share_ns(const struct cpu_share *share)
{
    uint64_t ticks = share->last.user - share->first.user + share->last.system - share->first.system;
    return ticks * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}
