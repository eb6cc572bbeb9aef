#include "programs/guest/process/stdio.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>

enum { TERMINAL_HOLDS_MAX = 256 << 10 };

static int copy_of(int fd)
{
    return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static int open_pipe(int *ours, size_t our_end)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    *ours = ends[our_end];
    fcntl(*ours, F_SETFL, O_NONBLOCK);
    return ends[!our_end];
}

static int open_terminal(struct hutch__size size, int ours[3])
{
    int master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    ours[LAUNCH_STDOUT] = master;
    ours[LAUNCH_STDIN] = copy_of(master);
    char path[32];
    struct termios modes;
    if (ours[LAUNCH_STDIN] < 0 || unlockpt(master) < 0 || ptsname_r(master, path, sizeof(path)) ||
        tcgetattr(master, &modes) < 0)
        return -1;
    modes.c_iflag |= IUTF8;
    tcsetattr(master, TCSANOW, &modes);
    stdio_resize(master, size);
    return open(path, O_RDWR | O_NOCTTY | O_CLOEXEC);
}

void stdio_open(struct launch *launch, struct hutch__size size, int ours[3])
{
    int *theirs = launch->fds;
    ours[LAUNCH_STDIN] = ours[LAUNCH_STDOUT] = ours[LAUNCH_STDERR] = -1;
    if (launch->flags & HUTCH_EXEC_WIRE_TERMINAL) {
        theirs[LAUNCH_STDIN] = open_terminal(size, ours);
        theirs[LAUNCH_STDOUT] = copy_of(theirs[LAUNCH_STDIN]);
    } else {
        theirs[LAUNCH_STDIN] = launch->flags & HUTCH_EXEC_WIRE_STDIN
                                   ? open_pipe(&ours[LAUNCH_STDIN], 1)
                                   : copy_of(STDIN_FILENO);
        theirs[LAUNCH_STDOUT] = open_pipe(&ours[LAUNCH_STDOUT], 0);
    }
    theirs[LAUNCH_STDERR] = launch->flags & HUTCH_EXEC_WIRE_MERGE
                                ? copy_of(theirs[LAUNCH_STDOUT])
                                : open_pipe(&ours[LAUNCH_STDERR], 0);
}

void stdio_resize(int terminal, struct hutch__size size)
{
    ioctl(terminal, TIOCSWINSZ, &(struct winsize){ .ws_row = size.rows, .ws_col = size.columns });
}

size_t stdio_waiting_bytes(int fd, bool is_terminal)
{
    int count = 0;
    if (is_terminal)
        return TERMINAL_HOLDS_MAX;
    return ioctl(fd, FIONREAD, &count) == 0 ? (size_t)count : 0;
}

/* False once no writer is left. */
static bool discard(int fd)
{
    static char sink[64 << 10];
    ssize_t got = read(fd, sink, sizeof(sink));
    return got > 0 || (got < 0 && errno == EAGAIN);
}

static void drain(struct watch *watch, uint32_t events)
{
    (void)events;
    if (discard(watch->fd))
        return;
    watch_close(watch);
    free(watch);
}

void stdio_drain(struct watch *watch)
{
    watch_set(watch, 0);
    struct watch *draining =
        watch->fd >= 0 && discard(watch->fd) ? malloc(sizeof(*draining)) : NULL;
    if (draining) {
        *draining = (struct watch){ .fd = hutch__take_fd(&watch->fd), .ready = drain };
        watch_set(draining, EPOLLIN);
    }
    watch_close(watch);
}
