#include "tracer/control/privilege.h"

#include "base/proc.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

bool privilege_is_held(void)
{
    AUTO_FREE char *status = proc_read(getpid(), "status", NULL);
    return proc_status_number(status, "CapEff", 16, 0) & (UINT64_C(1) << CAP_SYS_PTRACE);
}

static char *as_seen_by(pid_t tid, int directory, const char *path)
{
    if (*path == '/')
        return text_format("/proc/%d/root%s", tid, path);
    if (directory == AT_FDCWD)
        return text_format("/proc/%d/cwd/%s", tid, path);
    return text_format("/proc/%d/fd/%d%s%s", tid, directory, *path ? "/" : "", path);
}

bool privilege_gained_by(pid_t tid, int directory, const char *path)
{
    AUTO_FREE char *program = as_seen_by(tid, directory, path);
    struct stat status;
    if (stat(program, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    return ((status.st_mode & S_ISUID) && status.st_uid != geteuid()) ||
           ((status.st_mode & S_ISGID) && status.st_gid != getegid()) ||
           getxattr(program, "security.capability", NULL, 0) > 0;
}
