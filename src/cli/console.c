#include "cli/console.h"

#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <termios.h>

#include "base/fd.h"

/* Leaves the alternate screen, entering it first so that the cursor stays put if it was not in use.
 * Then plain text, a visible cursor, ordinary keys, and no reports of the mouse, focus or paste. */
static const char screen_reset[] =
    "\033[?1049h\033[?1049l\033[0m\033[?25h\033[?1l\033>"
    "\033[?1000l\033[?1002l\033[?1003l\033[?1006l\033[?1004l\033[?2004l";

static hutch_terminal *volatile lent;
static struct termios before;
static struct termios raw;
static volatile sig_atomic_t is_raw;
static pid_t guard;
static int guard_leash = -1;

static struct winsize user_size(void)
{
    struct winsize size;
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
            return size;
    return (struct winsize){ .ws_row = 24, .ws_col = 80 };
}

int console_new_terminal(hutch_terminal **out, hutch_error **err)
{
    struct winsize size = user_size();
    return hutch_terminal_new(out, size.ws_row, size.ws_col, err);
}

/* NOLINTBEGIN(bugprone-signal-handler): system calls, and a function documented as safe */
static void catch_up(int number)
{
    int saved = errno;
    /* The user's shell has had the terminal meanwhile. */
    if (number == SIGCONT && is_raw)
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    struct winsize size = user_size();
    if (lent)
        hutch_terminal_resize(lent, size.ws_row, size.ws_col);
    errno = saved;
}
/* NOLINTEND(bugprone-signal-handler) */

static void reset_screen(void)
{
    if (isatty(STDOUT_FILENO))
        hutch__write_all(STDOUT_FILENO, screen_reset, strlen(screen_reset));
}

/* No handler sees SIGKILL, so another process restores the terminal if this one dies. */
static _Noreturn void guard_run(int leash)
{
    char byte;
    struct termios now;
    if (read(leash, &byte, 1) != 0)
        _exit(0);
    /* The user's shell may have been quicker, and have set modes of its own. */
    if (tcgetattr(STDIN_FILENO, &now) == 0 && now.c_lflag == raw.c_lflag)
        tcsetattr(STDIN_FILENO, TCSANOW, &before);
    reset_screen();
    _exit(0);
}

static bool guard_start(void)
{
    int ends[2];
    if (hutch__pipe(ends) < 0)
        return false;
    HUTCH_AUTO_CLOSE int theirs = ends[0];
    HUTCH_AUTO_CLOSE int ours = ends[1];
    sigset_t all;
    sigset_t mask;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &mask);
    guard = fork();
    if (guard == 0) {
        close(ours);
        guard_run(theirs);
    }
    sigprocmask(SIG_SETMASK, &mask, NULL);
    guard_leash = guard > 0 ? hutch__take_fd(&ours) : -1;
    return guard > 0;
}

int console_lend(hutch_terminal *terminal, bool takes_keys, hutch_error **err)
{
    if (takes_keys && tcgetattr(STDIN_FILENO, &before) == 0) {
        raw = before;
        cfmakeraw(&raw);
        if (!guard_start())
            return hutch__fail_errno(err, "cannot start the process that restores the terminal");
        is_raw = true;
        tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
    }
    lent = terminal;
    struct sigaction action = { .sa_handler = catch_up, .sa_flags = SA_RESTART };
    sigaction(SIGWINCH, &action, NULL);
    sigaction(SIGCONT, &action, NULL);
    catch_up(SIGWINCH);
    return 0;
}

void console_take_back(bool cut_off)
{
    if (lent && cut_off)
        reset_screen();
    lent = NULL;
    if (!is_raw)
        return;
    is_raw = false;
    tcsetattr(STDIN_FILENO, TCSANOW, &before);
    hutch__write_all(guard_leash, "", 1);
    hutch__close(&guard_leash);
    waitpid(guard, NULL, 0);
}

bool console_is_raw(void)
{
    return is_raw;
}
