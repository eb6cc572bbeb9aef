#include "cli/console.h"

#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <termios.h>

#include "base/fd.h"

/* These escape sequences undo what a full-screen program may have left behind. They enter and then
 * leave the alternate screen; entering it first keeps the cursor in place if that screen was not in
 * use. They then reset the text style, show the cursor, restore the normal key codes, and turn off
 * mouse reporting, focus reporting and bracketed paste. The last line restores the character set,
 * the scrolling region and line wrapping, and ends synchronised output and extended keyboard modes.
 */
static const char screen_reset[] =
    "\033[?1049h\033[?1049l\033[0m\033[?25h\033[?1l\033>"
    "\033[?1000l\033[?1002l\033[?1003l\033[?1006l\033[?1004l\033[?2004l"
    "\033(B\017\0337\033[r\0338\033[?7h\033[?2026l\033[<99u\033[>4;0m";

static hutch_terminal *volatile attached_terminal;
static struct termios original_modes;
static struct termios raw_modes;
static volatile sig_atomic_t is_raw;
static pid_t guard_pid;
static int guard_pipe = -1;

static struct winsize console_size(void)
{
    struct winsize size;
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
            return size;
    return (struct winsize){ .ws_row = 24, .ws_col = 80 };
}

int console_new_terminal(hutch_terminal **out, hutch_error **err)
{
    struct winsize size = console_size();
    return hutch_terminal_new(out, size.ws_row, size.ws_col, err);
}

/* NOLINTBEGIN(bugprone-signal-handler): it calls only what is safe in a handler */
static void on_resize_or_continue(int number)
{
    int saved_errno = errno;
    /* The user's shell set its own modes while hutch was suspended, so raw mode is set again. */
    if (number == SIGCONT && is_raw)
        tcsetattr(STDIN_FILENO, TCSANOW, &raw_modes);
    struct winsize size = console_size();
    if (attached_terminal)
        hutch_terminal_resize(attached_terminal, size.ws_row, size.ws_col);
    errno = saved_errno;
}
/* NOLINTEND(bugprone-signal-handler) */

static void reset_screen(void)
{
    if (isatty(STDOUT_FILENO))
        hutch__write_all(STDOUT_FILENO, screen_reset, strlen(screen_reset));
}

/* SIGKILL cannot be caught, so a child process, the guard, restores the console if hutch dies. A
 * byte on the pipe tells the guard to exit, and end of file means that hutch has died. */
static _Noreturn void guard_run(int pipe_fd)
{
    char byte;
    struct termios current_modes;
    if (read(pipe_fd, &byte, 1) != 0)
        _exit(0);
    /* The user's shell may already have set its own modes, which must not be overwritten. */
    if (tcgetattr(STDIN_FILENO, &current_modes) == 0 && current_modes.c_lflag == raw_modes.c_lflag)
        tcsetattr(STDIN_FILENO, TCSANOW, &original_modes);
    reset_screen();
    _exit(0);
}

static bool guard_start(void)
{
    int ends[2];
    if (hutch__pipe(ends) < 0)
        return false;
    HUTCH_AUTO_CLOSE int read_end = ends[0];
    HUTCH_AUTO_CLOSE int write_end = ends[1];
    /* The guard keeps all signals blocked, so that a signal to the whole process group does not
     * kill it together with hutch. */
    sigset_t all_signals;
    sigset_t old_mask;
    sigfillset(&all_signals);
    sigprocmask(SIG_SETMASK, &all_signals, &old_mask);
    guard_pid = fork();
    if (guard_pid == 0) {
        close(write_end);
        guard_run(read_end);
    }
    sigprocmask(SIG_SETMASK, &old_mask, NULL);
    guard_pipe = guard_pid > 0 ? hutch__take_fd(&write_end) : -1;
    return guard_pid > 0;
}

int console_attach(hutch_terminal *terminal, bool passes_keys, hutch_error **err)
{
    if (passes_keys && tcgetattr(STDIN_FILENO, &original_modes) == 0) {
        raw_modes = original_modes;
        cfmakeraw(&raw_modes);
        if (!guard_start())
            return hutch__fail_errno(err, "cannot start the process that restores the terminal");
        is_raw = true;
        tcsetattr(STDIN_FILENO, TCSADRAIN, &raw_modes);
    }
    attached_terminal = terminal;
    struct sigaction action = { .sa_handler = on_resize_or_continue, .sa_flags = SA_RESTART };
    sigaction(SIGWINCH, &action, NULL);
    sigaction(SIGCONT, &action, NULL);
    on_resize_or_continue(SIGWINCH);
    return 0;
}

void console_detach(bool resets_screen)
{
    if (attached_terminal && resets_screen)
        reset_screen();
    attached_terminal = NULL;
    if (!is_raw)
        return;
    is_raw = false;
    tcsetattr(STDIN_FILENO, TCSANOW, &original_modes);
    hutch__write_all(guard_pipe, "", 1);
    hutch__close(&guard_pipe);
    waitpid(guard_pid, NULL, 0);
}

bool console_is_raw(void)
{
    return is_raw;
}
