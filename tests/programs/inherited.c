/* Writes all that it has inherited to the file that it is given. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    OWN_DESCRIPTOR = 200
};

static void print_descriptors(FILE *out)
{
    for (int fd = 0; fd < OWN_DESCRIPTOR; fd++) {
        struct stat status;
        if (fstat(fd, &status) == 0)
            fprintf(out, "descriptor %d: type %o, flags %x\n", fd, status.st_mode & S_IFMT,
                    fcntl(fd, F_GETFL));
    }
}

static void print_signals(FILE *out)
{
    sigset_t blocked, pending;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    sigpending(&pending);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        fprintf(out, "signal %d: handler %p, blocked %d, pending %d\n", number, (void *)action.sa_handler,
                sigismember(&blocked, number), sigismember(&pending, number));
    }
}

static void print_limits(FILE *out)
{
    for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
        struct rlimit limit;
        getrlimit(resource, &limit);
        fprintf(out, "limit %d: %lu %lu\n", resource, limit.rlim_cur, limit.rlim_max);
    }
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    fprintf(out, "cpus %d, nice %d, umask %o, personality %x, no new privileges %d, timer slack %d\n",
            CPU_COUNT(&cpus), getpriority(PRIO_PROCESS, 0), umask(0), personality(0xffffffff),
            prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0), prctl(PR_GET_TIMERSLACK, 0, 0, 0, 0));
}

int main(int argc, char **argv)
{
    int fd = argc > 1 ? creat(argv[1], 0600) : -1;
    FILE *out = fdopen(dup2(fd, OWN_DESCRIPTOR), "w");
    if (!out)
        return 1;
    close(fd);
    for (char **word = argv; *word; word++)
        fprintf(out, "argument %s\n", *word);
    for (char **variable = environ; *variable; variable++)
        fprintf(out, "variable %s\n", *variable);
    print_descriptors(out);
    print_signals(out);
    print_limits(out);
    fprintf(out, "group is session %d, children %d\n", getpgrp() == getsid(0), waitpid(-1, NULL, WNOHANG));
    return fclose(out);
}
