#include "cli/top/screen.h"

#include "base/clock.h"
#include "cli/cli.h"

#include <errno.h>
#include <locale.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define MESSAGE_NS (5 * NS_PER_SECOND)
/* A shell sends no signal when it brings a running job to the foreground. */
#define BACKGROUND_POLL_MS 200

void screen_arrange(struct screen_state *state)
{
    struct board *board = &state->board;
    board_fill(board, state->shows_sum ? &state->sum : &state->latest, state->viewer->order, state->search,
               state->chosen);
    state->cursor = 0;
    VEC_EACH (line, &board->lines)
        if (line->index == state->chosen)
            state->cursor = (size_t)(line - board->lines.items);
}

void screen_say(struct screen_state *state, const char *text)
{
    free(state->message);
    state->message = text_copy(text);
    state->message_until_ns = clock_now_ns() + MESSAGE_NS;
}

static void replace(struct feed_frame *frame, const struct feed_frame *with)
{
    VEC_FREE(&frame->rows);
    *frame = *with;
    VEC_CLONE(&frame->rows, &with->rows);
}

static void take_news(struct screen_state *state, uint64_t *frames)
{
    struct viewer *viewer = state->viewer;
    CLEANUP(feed_news_free) struct feed_news news = feed_take_news(viewer->feed);
    VEC_EACH (note, &news.notes) {
        screen_say(state, *note);
        VEC_PUSH(&state->notes, TAKE(*note));
    }
    if (news.answer)
        screen_say(state, news.answer);
    VEC_EACH (frame, &news.frames) {
        frame_add(&viewer->sum, frame);
        if (!state->is_frozen) {
            replace(&state->latest, frame);
            replace(&state->sum, &viewer->sum);
        }
        state->wants_end |= ++*frames == viewer->refreshes;
    }
    state->wants_end |= news.has_ended;
    screen_arrange(state);
}

/* The signal is otherwise ignored, so that curses leaves it alone. */
static void suspend(void)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    signal(SIGTSTP, SIG_DFL);
    raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
    signal(SIGTSTP, SIG_IGN);
}

static void read_signals(struct terminal *terminal, int signals)
{
    for (struct signalfd_siginfo info; read(signals, &info, sizeof info) == sizeof info;) {
        /* After SIGSTOP, the shell may have had the terminal. */
        if (info.ssi_signo != SIGWINCH)
            terminal_give_back(terminal);
        else if (terminal->is_taken)
            terminal_measure();
        if (info.ssi_signo == SIGTSTP)
            suspend();
    }
}

static void serve(struct screen_state *state, int signals)
{
    struct viewer *viewer = state->viewer;
    struct terminal *terminal = &viewer->terminal;
    for (uint64_t frames = 0; !state->wants_end;) {
        if (!terminal->is_taken && terminal_is_in_foreground() && !terminal_take(terminal)) {
            viewer->write_error = ENOTTY;
            return;
        }
        if (terminal->is_taken)
            screen_paint(state);
        struct pollfd fds[] = {{.fd = signals, .events = POLLIN},
                               {.fd = STDIN_FILENO, .events = terminal->is_taken ? POLLIN : 0},
                               {.fd = feed_news_fd(viewer->feed), .events = POLLIN}};
        poll(fds, COUNT_OF(fds), terminal->is_taken ? -1 : BACKGROUND_POLL_MS);
        read_signals(terminal, signals);
        state->wants_end = fds[1].revents & ~POLLIN;
        /* Keys first, for they mean the rows that were on the screen. */
        if (fds[1].revents == POLLIN && terminal->is_taken)
            screen_read_keys(state);
        if (fds[2].revents)
            take_news(state, &frames);
    }
}

static void screen_free(struct screen_state *state)
{
    VEC_EACH (note, &state->notes)
        free(*note);
    VEC_FREE(&state->notes);
    VEC_FREE(&state->latest.rows);
    VEC_FREE(&state->sum.rows);
    board_free(&state->board);
    free(state->message);
}

void screen_claim_signals(sigset_t *signals)
{
    sigemptyset(signals);
    sigaddset(signals, SIGTSTP);
    sigaddset(signals, SIGCONT);
    sigaddset(signals, SIGWINCH);
    pthread_sigmask(SIG_BLOCK, signals, NULL);
    signal(SIGTSTP, SIG_IGN);
}

void *screen_run(void *context)
{
    struct viewer *viewer = context;
    /* As all of tripline's output, it is UTF-8 whatever the user's locale. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    uselocale(utf8);
    AUTO_CLOSE int signals = signalfd(-1, &viewer->signals, SFD_NONBLOCK | SFD_CLOEXEC);
    CLEANUP(screen_free) struct screen_state state = {.viewer = viewer, .chosen = NO_ROW};
    screen_arrange(&state);
    serve(&state, signals);
    feed_wish(viewer->feed, FEED_QUIT);
    terminal_give_back(&viewer->terminal);
    VEC_EACH (note, &state.notes)
        if (!viewer->quiet)
            cli_say("%s", *note);
    uselocale(LC_GLOBAL_LOCALE);
    if (utf8)
        freelocale(utf8);
    return NULL;
}
