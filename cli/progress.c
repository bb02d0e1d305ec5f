/* The line has to be erased before a command's output, and no command should have to think of that. So while
 * it shows, the erasing waits in the buffer of standard output, ahead of whatever is printed there next. Once
 * something has been, the line never comes back. */
#include "cli/progress.h"

#include "base/clock.h"
#include "base/task.h"
#include "report/text/text.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ERASE "\r\033[K"
#define PATIENCE_NS NS_PER_SECOND
#define REDRAW_NS (200 * NS_PER_MS)
/* With less CPU time than this between two looks, a command is waiting: for its input, perhaps. */
#define BUSY_NS (5 * NS_PER_MS)
#define TEXT_MAX 160

struct step {
    char text[TEXT_MAX]; /* empty: there is none */
    uint64_t since_ns;   /* or 0, to show it without a time */
    bool only_if_busy;
};

static struct {
    bool has_terminal;
    struct task task;
    pthread_mutex_t lock; /* of the next two; never held while writing, which may block */
    struct step step;
    bool has_ended;
    pthread_cond_t changed;
    pthread_mutex_t terminal; /* of the rest */
    bool is_shown, has_queued_erasing;
} progress = {.lock = PTHREAD_MUTEX_INITIALIZER,
              .changed = PTHREAD_COND_INITIALIZER,
              .terminal = PTHREAD_MUTEX_INITIALIZER};

struct figure progress_clock(uint64_t ns)
{
    struct figure figure;
    uint64_t seconds = (ns + NS_PER_SECOND / 2) / NS_PER_SECOND, minutes = seconds / 60;
    if (minutes < 60)
        snprintf(figure.text, sizeof figure.text, "%" PRIu64 ":%02" PRIu64, minutes, seconds % 60);
    else
        snprintf(figure.text, sizeof figure.text, "%" PRIu64 ":%02" PRIu64 ":%02" PRIu64, minutes / 60,
                 minutes % 60, seconds % 60);
    return figure;
}

/* What reads a pipe, such as less, is likely to draw on the same terminal. */
void progress_prepare(void)
{
    const char *term = getenv("TERM");
    struct stat output;
    progress.has_terminal =
        isatty(STDERR_FILENO) && term && strcmp(term, "dumb") != 0 &&
        (fstat(STDOUT_FILENO, &output) != 0 || !(S_ISFIFO(output.st_mode) || S_ISSOCK(output.st_mode)));
}

static bool can_write(void)
{
    pid_t owner = tcgetpgrp(STDERR_FILENO);
    return (owner < 0 || owner == getpgrp()) &&
           poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) == 1;
}

static bool has_printed(void)
{
    return progress.has_queued_erasing ? __fpending(stdout) != strlen(ERASE) : __fbufsize(stdout) != 0;
}

static void erase(void)
{
    if (progress.is_shown && can_write())
        (void)!write(STDERR_FILENO, ERASE, strlen(ERASE));
    progress.is_shown = false;
}

/* It leaves the cursor at the start, so that whatever comes unannounced goes over the line. */
static void write_line(const struct step *step)
{
    char text[2 * TEXT_MAX], line[3 * TEXT_MAX];
    snprintf(text, sizeof text, "tripline: %s%s%s", step->text, step->since_ns ? ", " : "",
             step->since_ns ? progress_clock(clock_now_ns() - step->since_ns).text : "");
    size_t width = terminal_width(stderr);
    int size = snprintf(line, sizeof line, "\r%.*s\033[K\r", width ? (int)width - 1 : TEXT_MAX, text);
    progress.is_shown = write(STDERR_FILENO, line, (size_t)size) > 0;
}

static void draw_before_output(const struct step *step)
{
    if (ftrylockfile(stdout) != 0)
        return;
    if (has_printed()) {
        progress.is_shown = false;
    } else {
        if (!progress.has_queued_erasing)
            fputs(ERASE, stdout);
        progress.has_queued_erasing = true;
        write_line(step);
    }
    funlockfile(stdout);
}

static struct step current_step(void)
{
    pthread_mutex_lock(&progress.lock);
    struct step step = progress.step;
    pthread_mutex_unlock(&progress.lock);
    return step;
}

static void draw(bool is_busy)
{
    pthread_mutex_lock(&progress.terminal);
    struct step step = current_step();
    if (*step.text && clock_now_ns() - step.since_ns >= PATIENCE_NS && can_write()) {
        if (!step.only_if_busy || (is_busy && !isatty(STDOUT_FILENO)))
            write_line(&step);
        else if (is_busy)
            draw_before_output(&step);
    }
    pthread_mutex_unlock(&progress.terminal);
}

static uint64_t cpu_time_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

/* False at the end. */
static bool wait_for_turn(void)
{
    uint64_t until_ns = clock_now_ns() + REDRAW_NS;
    const struct timespec until = {(time_t)(until_ns / NS_PER_SECOND), (long)(until_ns % NS_PER_SECOND)};
    pthread_mutex_lock(&progress.lock);
    if (!progress.has_ended)
        pthread_cond_clockwait(&progress.changed, &progress.lock, CLOCK_MONOTONIC, &until);
    bool goes_on = !progress.has_ended;
    pthread_mutex_unlock(&progress.lock);
    return goes_on;
}

static void *keep_drawing(void *unused)
{
    for (uint64_t before = cpu_time_ns(); wait_for_turn(); before = cpu_time_ns())
        draw(cpu_time_ns() - before >= BUSY_NS);
    return unused;
}

static PRINTF_LIKE(2, 0) void set_step(struct step step, const char *format, va_list arguments)
{
    if (!progress.task.is_running &&
        (!progress.has_terminal || task_start(&progress.task, keep_drawing, NULL) != 0))
        return;
    vsnprintf(step.text, sizeof step.text, format, arguments);
    pthread_mutex_lock(&progress.lock);
    progress.step = step;
    pthread_mutex_unlock(&progress.lock);
}

static PRINTF_LIKE(1, 2) void begin_if_busy(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_step((struct step){.since_ns = clock_now_ns(), .only_if_busy = true}, format, arguments);
    va_end(arguments);
}

void progress_watch(const char *command)
{
    begin_if_busy("%s is working", command);
}

void progress_begin(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_step((struct step){.since_ns = clock_now_ns()}, format, arguments);
    va_end(arguments);
}

void progress_show(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_step((struct step){0}, format, arguments);
    va_end(arguments);
}

void progress_make_way(void)
{
    pthread_mutex_lock(&progress.terminal);
    if (!progress.has_queued_erasing || !has_printed())
        erase();
}

void progress_go_on(void)
{
    pthread_mutex_unlock(&progress.terminal);
}

void progress_hide(void)
{
    pthread_mutex_lock(&progress.lock);
    progress.step = (struct step){0};
    pthread_mutex_unlock(&progress.lock);
    progress_make_way();
    progress_go_on();
}

void progress_end(void)
{
    pthread_mutex_lock(&progress.lock);
    progress.has_ended = true;
    pthread_cond_signal(&progress.changed);
    pthread_mutex_unlock(&progress.lock);
    task_await(&progress.task);
    progress_hide();
}
