#include "tracer/launch.h"

#include "tracer/control/privilege.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_PATH "/bin:/usr/bin"
#define SCRIPT_LINE_MAX 256
#define INTERPRETERS_MAX 5

/* As a shell does: the first that can be run, else the first that is there. */
static char *search_path(const char *name)
{
    const char *list = getenv("PATH");
    AUTO_FREE char *folders = text_copy(list ? list : DEFAULT_PATH);
    AUTO_FREE char *present = NULL;
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *path = text_format("%s/%s", *folder ? folder : ".", name);
        struct stat status;
        if (stat(path, &status) != 0 || S_ISDIR(status.st_mode))
            continue;
        if (access(path, X_OK) == 0)
            return TAKE(path);
        if (!present)
            present = TAKE(path);
    }
    return TAKE(present);
}

static struct error *check_runnable(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return error_coded(errno == ENOENT ? LAUNCH_NOT_FOUND : LAUNCH_CANNOT_RUN,
                           "cannot run %s: %s; check the path", path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return error_coded(LAUNCH_CANNOT_RUN, "cannot run %s: it is %s; name a program", path,
                           S_ISDIR(status.st_mode) ? "a directory" : "not a file");
    if (access(path, X_OK) != 0)
        return error_coded(LAUNCH_CANNOT_RUN, "cannot run %s: no permission to execute it; try 'chmod +x'",
                           path);
    return NULL;
}

/* Linkers put the loader's name right after the program headers. */
static bool names_glibc_loader(const char *path)
{
    static const char loader[] = "/ld-linux-x86-64.so";
    char start[2048];
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = read(fd, start, sizeof start);
    return size > 0 && memmem(start, (size_t)size, loader, sizeof loader - 1);
}

/* Sets `interpreter` if the file is a script. */
static struct error *check_format(const char *path, char **interpreter)
{
    union {
        char text[SCRIPT_LINE_MAX + 1];
        Elf64_Ehdr elf;
    } start = {0};
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (read(fd, start.text, SCRIPT_LINE_MAX) < 0)
        return NULL;
    if (!strncmp(start.text, "#!", 2)) {
        char *name = start.text + 2 + strspn(start.text + 2, " \t");
        name[strcspn(name, " \t\n")] = '\0';
        if (strchr(name, '\r'))
            return error_coded(LAUNCH_CANNOT_RUN,
                               "cannot run %s: its #! line ends in CR LF; convert it with dos2unix", path);
        *interpreter = text_copy(name);
    } else if (memcmp(start.text, ELFMAG, SELFMAG) == 0 && start.elf.e_ident[EI_CLASS] == ELFCLASS32) {
        return error_new("%s is a 32-bit program; tripline needs an x86-64 build of it", path);
    } else if (memcmp(start.text, ELFMAG, SELFMAG) == 0 && start.elf.e_machine != EM_X86_64) {
        return error_new("%s is built for another processor; tripline needs an x86-64 build of it", path);
    }
    return NULL;
}

struct error *launch_prepare(char *const *arguments, struct launch *launch)
{
    const char *name = arguments[0];
    *launch = (struct launch){.arguments = arguments, .channel = -1};
    launch->path = strchr(name, '/') ? text_copy(name) : search_path(name);
    if (!launch->path && access(name, X_OK) == 0)
        return error_coded(LAUNCH_NOT_FOUND, "%s: command not found; for the one in this folder, write ./%s",
                           name, name);
    if (!launch->path)
        return error_coded(LAUNCH_NOT_FOUND, "%s: command not found; check the name and PATH", name);
    const char *program = launch->path;
    for (int depth = 0; depth <= INTERPRETERS_MAX; depth++) {
        char *interpreter = NULL;
        struct error *error = check_runnable(program);
        TRY(depth ? error_wrap(error, "%s is a script", launch->path) : error);
        TRY(check_format(program, &interpreter));
        if (!interpreter)
            break;
        free(launch->interpreter);
        program = launch->interpreter = interpreter;
        if (depth == INTERPRETERS_MAX)
            return error_coded(
                LAUNCH_CANNOT_RUN,
                "cannot run %s: its #! lines lead to script after script; name a program in one",
                launch->path);
    }
    if (!privilege_is_held() && privilege_gained_by(getpid(), AT_FDCWD, program))
        return error_new(
            "%s gains privileges when it starts, and would not under tripline; run tripline with sudo",
            program);
    launch->expects_glibc = names_glibc_loader(program);
    return NULL;
}

static bool is_elf(const char *path)
{
    char magic[SELFMAG];
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return read(fd, magic, SELFMAG) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static _Noreturn void run_child(const struct launch *launch, int channel, pid_t tracer, bool ignores_children)
{
    /* For Yama, which otherwise lets only ancestors trace. */
    if (tracer)
        prctl(PR_SET_PTRACER, tracer, 0, 0, 0);
    if (ignores_children)
        signal(SIGCHLD, SIG_IGN);
    char go = 0;
    if (write(channel, &go, 1) == 1 && read(channel, &go, 1) == 1) {
        /* execvp() gives what the kernel refuses to the shell, which is no place for a damaged program. */
        (is_elf(launch->path) ? execv : execvp)(launch->path, launch->arguments);
        int code = errno;
        send(channel, &code, sizeof code, MSG_NOSIGNAL);
    }
    _exit(-LAUNCH_CANNOT_RUN);
}

struct error *launch_fork(struct launch *launch, pid_t tracer, bool ignores_children)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_errno("cannot start %s", launch->path);
    launch->channel = ends[0];
    launch->pid = fork();
    if (launch->pid == 0) {
        close(ends[0]);
        run_child(launch, ends[1], tracer, ignores_children);
    }
    cleanup_close(&ends[1]);
    char ready = 0;
    if (launch->pid < 0 || read(launch->channel, &ready, 1) != 1)
        return error_errno("cannot start %s", launch->path);
    return NULL;
}

struct error *launch_release(struct launch *launch)
{
    int code = 0;
    if (send(launch->channel, "g", 1, MSG_NOSIGNAL) != 1 ||
        read(launch->channel, &code, sizeof code) != sizeof code)
        return NULL;
    if (code == ENOENT)
        return error_coded(LAUNCH_NOT_FOUND,
                           "cannot run %s: its dynamic loader is missing; 'readelf -l' names it",
                           launch->path);
    return error_coded(LAUNCH_CANNOT_RUN, "cannot run %s: %s", launch->path, strerror(code));
}

void launch_free(struct launch *launch)
{
    cleanup_close(&launch->channel);
    launch->channel = -1;
    free(TAKE(launch->path));
    free(TAKE(launch->interpreter));
}
