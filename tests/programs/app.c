/* The "app" of the manual's examples, with the names that they use. It serves as many requests as its
 * argument says. Given "later", it first waits for the end of its input, so that it can be attached to. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

enum {
    USUAL_REQUESTS = 1000,
    KEYS = 200,
    REQUESTS_PER_FLUSH = 500,
    CACHE_BYTES = 1 << 16
};

volatile long request_count;
volatile char cache_table[CACHE_BYTES];

KEPT static int parse_header(const char *text)
{
    int length = 0;
    for (; text[length]; length++)
        if (text[length] == ' ')
            break;
    return text[length] ? length : -1;
}

KEPT static long parse(const char *text)
{
    char *copy = malloc(strlen(text) * 500);
    if (!copy)
        abort();
    memcpy(copy, text, strlen(text) + 1);
    long key = strtol(copy + parse_header(copy) + 1, NULL, 10);
    free(copy);
    return key;
}

KEPT static int compare(long a, long b)
{
    return (a > b) - (a < b);
}

KEPT static long lookup(long key)
{
    long at = 0;
    while (compare(at, key % KEYS) < 0)
        at++;
    return at;
}

KEPT static void reply(long found)
{
    for (long at = found; at < CACHE_BYTES; at += 64)
        cache_table[at]++;
}

KEPT static void flush_log(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
}

KEPT static void serve(const char *request)
{
    reply(lookup(parse(request)));
    if (++request_count % REQUESTS_PER_FLUSH == 0)
        flush_log();
}

KEPT static void wait_for_end_of_input(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    puts("ready");
    fflush(stdout);
    for (char byte; read(STDIN_FILENO, &byte, 1) > 0;)
        continue;
}

int main(int argc, char **argv)
{
    long requests = USUAL_REQUESTS;
    if (argc > 1 && strcmp(argv[1], "later") == 0)
        wait_for_end_of_input();
    else if (argc > 1)
        requests = strtol(argv[1], NULL, 10);
    for (long i = 0; i < requests; i++) {
        char request[32];
        snprintf(request, sizeof request, "GET %ld", i);
        serve(request);
    }
    return 0;
}
