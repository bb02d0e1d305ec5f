/* Makes system calls that a signal would cut short, and has no handler. Prints how many went wrong. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <unistd.h>

#define BYTES (2 << 20)
#define ROUNDS 12

static unsigned char sent[BYTES], got[BYTES], scratch[BYTES];
static int ends[2], wrong_bytes, failed, cut_short;
static volatile long sink;

static void *receive(void *unused)
{
    while (recv(ends[0], got, BYTES, MSG_WAITALL) > 0)
        wrong_bytes += memcmp(got, sent, BYTES) != 0;
    return unused;
}

static void transfer(void)
{
    const struct iovec pieces[] = {{sent, BYTES / 4}, {sent, 0}, {sent + BYTES / 4, BYTES - BYTES / 4}};
    int zero = open("/dev/zero", O_RDONLY);
    pthread_t receiver;
    getrandom(sent, BYTES, 0);
    pthread_create(&receiver, NULL, receive, NULL);
    for (int round = 0; round < ROUNDS; round++) {
        cut_short += write(ends[1], sent, BYTES) != BYTES;
        cut_short += writev(ends[1], pieces, 3) != BYTES;
        cut_short += send(ends[1], sent, BYTES, 0) != BYTES;
        cut_short += read(zero, scratch, BYTES) != BYTES;
        cut_short += getrandom(scratch, BYTES, 0) != BYTES;
    }
    shutdown(ends[1], SHUT_WR);
    pthread_join(receiver, NULL);
}

static void note(long result)
{
    failed += result < 0 && errno == EINTR;
    for (long turn = 0; turn < 100000; turn++)
        sink = turn;
}

static void wait_briefly(void)
{
    int poller = epoll_create1(0);
    sigset_t none;
    sigemptyset(&none);
    setsockopt(ends[1], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 1000}, sizeof(struct timeval));
    for (int round = 0; round < 4 * ROUNDS; round++) {
        note(epoll_wait(poller, &(struct epoll_event){0}, 1, 1));
        note(sigtimedwait(&none, NULL, &(struct timespec){0, 100000}));
        note(read(ends[1], scratch, 1));
    }
}

int main(void)
{
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    wait_briefly();
    transfer();
    printf("%d failed, %d cut short, %d with wrong bytes\n", failed, cut_short, wrong_bytes);
    return 0;
}
