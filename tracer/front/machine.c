#include "tracer/front/machine.h"

#include "pmu/event.h"

#include <dirent.h>
#include <errno.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

struct error *machine_check(void)
{
    const struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK, .disabled = true};
    AUTO_CLOSE int fd = event_open(&attr, -1, sched_getcpu());
    if (fd >= 0)
        return NULL;
    if (errno != EACCES && errno != EPERM)
        return error_errno("-a needs perf events, which do not open here");
    return error_new("-a samples every process, which is not allowed here; %s",
                     geteuid() == 0 ? "start the container with --cap-add PERFMON"
                                    : "run tripline with sudo, or: sudo sysctl kernel.perf_event_paranoid=0");
}

/* perf gives id 0 to the idle task, and to all that our pid namespace cannot see; and -1 to a thread that has
 * been reaped while it still runs. */
static void add_nameless(struct tasks *tasks)
{
    struct stat space;
    bool sees_all = stat("/proc/self/ns/pid", &space) != 0 || space.st_ino == FIRST_PID_NAMESPACE;
    tasks_add_placeholder(tasks, 0, sees_all ? "[idle]" : "[outside]");
    tasks_add_placeholder(tasks, -1, "[exiting]");
    if (!sees_all)
        ledger_note(tasks->ledger, "processes outside tripline's pid namespace are all shown as [outside], "
                                   "and only their kernel functions have names");
}

void machine_survey(struct tasks *tasks, struct catalog *catalog)
{
    add_nameless(tasks);
    size_t closed = 0;
    DIR *directory = opendir("/proc");
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid <= 0)
            continue;
        tasks_find_threads(tasks, pid);
        closed += !process_map_current(tasks_process(tasks, pid), catalog);
    }
    if (directory)
        closedir(directory);
    if (closed)
        ledger_note(tasks->ledger,
                    "code has no names in the processes whose mappings may not be read (%zu)%s", closed,
                    geteuid() == 0 ? "" : "; run tripline with sudo");
}
