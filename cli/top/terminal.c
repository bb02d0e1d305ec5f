#include "cli/top/terminal.h"

#include <curses.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>

#define KEEPER_NAME "tripline-tty"
#define ESCAPE_DELAY_MS 50
/* Beyond this, a size is more likely a mistake than a window. */
#define MOST_CELLS 2000

struct claim {
    bool is_taken;
    struct termios before, during;
};

bool terminal_is_capable(void)
{
    int problem = 0;
    return setupterm(NULL, STDOUT_FILENO, &problem) == OK && cursor_address;
}

static int put_byte(int byte)
{
    return (int)write(STDOUT_FILENO, &(char){(char)byte}, 1);
}

/* A shell that has its prompt up already has set modes of its own. */
static void restore(const struct claim *claim)
{
    struct termios now;
    if (tcgetattr(STDOUT_FILENO, &now) == 0 && now.c_lflag == claim->during.c_lflag &&
        now.c_iflag == claim->during.c_iflag && now.c_oflag == claim->during.c_oflag)
        tcsetattr(STDOUT_FILENO, TCSANOW, &claim->before);
    const char *const sequences[] = {exit_attribute_mode, keypad_local, cursor_normal, exit_ca_mode};
    for (size_t i = 0; i < COUNT_OF(sequences); i++)
        if (sequences[i])
            tputs(sequences[i], 1, put_byte);
}

/* In a group of its own, so that killing the job spares it. */
static _Noreturn void become_keeper(int claims)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setpgid(0, 0);
    prctl(PR_SET_NAME, KEEPER_NAME, 0, 0, 0);
    dup2(claims, STDIN_FILENO);
    closefrom(STDERR_FILENO);
    struct claim claim = {0};
    while (read(STDIN_FILENO, &claim, sizeof claim) == sizeof claim)
        continue;
    if (claim.is_taken)
        restore(&claim);
    _exit(0);
}

struct error *terminal_start_keeper(struct terminal *terminal)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_errno("cannot set up the terminal");
    pid_t pid = fork();
    if (pid == 0)
        become_keeper(ends[0]);
    struct error *error = pid < 0 ? error_errno("cannot set up the terminal") : NULL;
    close(ends[0]);
    del_curterm(cur_term); /* only the keeper needs it; curses makes its own */
    *terminal = (struct terminal){.keeper = pid < 0 ? 0 : pid, .claims = ends[1]};
    return error;
}

void terminal_free(struct terminal *terminal)
{
    if (!terminal->keeper)
        return;
    close(terminal->claims);
    waitpid(terminal->keeper, NULL, 0);
    if (terminal->screen)
        delscreen(terminal->screen);
}

bool terminal_is_in_foreground(void)
{
    pid_t owner = tcgetpgrp(STDOUT_FILENO);
    return owner < 0 || owner == getpgrp();
}

static void tell_keeper(struct terminal *terminal, struct claim claim)
{
    terminal->is_taken = claim.is_taken;
    tcgetattr(STDOUT_FILENO, &claim.during);
    (void)!write(terminal->claims, &claim, sizeof claim);
}

static bool start_curses(struct terminal *terminal)
{
    if (!(terminal->screen = newterm(NULL, stdout, stdin)))
        return false;
    cbreak();
    noecho();
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    typeahead(-1);
    def_prog_mode();
    return true;
}

bool terminal_take(struct terminal *terminal)
{
    struct claim claim = {.is_taken = true};
    tcgetattr(STDOUT_FILENO, &claim.before);
    tell_keeper(terminal, claim);
    if (terminal->screen) {
        def_shell_mode();
        reset_prog_mode();
    } else {
        claim.is_taken = start_curses(terminal);
    }
    tell_keeper(terminal, claim);
    if (!claim.is_taken)
        return false;
    keypad(stdscr, true);
    terminal_measure();
    curs_set(0);
    return true;
}

void terminal_give_back(struct terminal *terminal)
{
    if (!terminal->is_taken)
        return;
    endwin();
    tell_keeper(terminal, (struct claim){0});
}

void terminal_measure(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
        resize_term(size.ws_row < MOST_CELLS ? size.ws_row : MOST_CELLS,
                    size.ws_col < MOST_CELLS ? size.ws_col : MOST_CELLS);
    clearok(curscr, true);
}
