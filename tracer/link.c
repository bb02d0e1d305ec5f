#include "tracer/link.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define CONTROLLER_NAME "tripline-ctl"
#define SOCKET_FD 3
#define READ_BYTES ((size_t)256 << 10)

static void raise_limit(__rlimit_resource_t resource)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(resource, &limit);
    }
}

/* It must not keep a pipe of the user's open, nor get what the terminal sends to the job. */
static _Noreturn void become_controller(const struct controller_options *options, int socket)
{
    setsid();
    prctl(PR_SET_NAME, CONTROLLER_NAME, 0, 0, 0);
    dup2(socket, SOCKET_FD);
    int null = open("/dev/null", O_RDWR);
    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
    closefrom(SOCKET_FD + 1);
    raise_limit(RLIMIT_NOFILE);
    raise_limit(RLIMIT_FSIZE);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGALRM, SIG_DFL);
    controller_run(options, SOCKET_FD);
    _exit(0);
}

struct error *link_start(const struct controller_options *options, struct link *link)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_errno("cannot start the controller");
    pid_t pid = fork();
    if (pid == 0)
        become_controller(options, ends[1]);
    cleanup_close(&ends[1]);
    *link = (struct link){.controller = pid > 0 ? pid : 0, .socket = ends[0]};
    return pid < 0 ? error_errno("cannot start the controller") : NULL;
}

void link_send_target(const struct link *link, pid_t pid)
{
    send(link->socket, &pid, sizeof pid, MSG_NOSIGNAL);
}

void link_order(const struct link *link, struct order order)
{
    send(link->socket, &order, sizeof order, MSG_NOSIGNAL);
}

bool link_receive(struct link *link)
{
    VEC_RESERVE(&link->inbox, link->inbox.count + READ_BYTES);
    link->inbox.count -= link->taken;
    memmove(link->inbox.items, link->inbox.items + link->taken, link->inbox.count);
    link->taken = 0;
    ssize_t got = recv(link->socket, link->inbox.items + link->inbox.count, READ_BYTES, MSG_DONTWAIT);
    if (got > 0)
        link->inbox.count += (size_t)got;
    return got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR));
}

const struct message *link_next(struct link *link)
{
    size_t left = link->inbox.count - link->taken;
    if (left < sizeof(struct message))
        return NULL;
    const struct message *message = (const void *)(link->inbox.items + link->taken);
    if (left < message->size)
        return NULL;
    link->taken += message->size;
    return message;
}

void link_close(struct link *link)
{
    /* A command that has yet to exec holds a copy of the descriptor. */
    shutdown(link->socket, SHUT_RDWR);
    cleanup_close(&link->socket);
    while (link->controller && waitpid(link->controller, NULL, 0) < 0 && errno == EINTR)
        continue;
    VEC_FREE(&link->inbox);
    *link = (struct link){.socket = -1};
}
