#include "programs/guest/process/stdio.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>

enum { TERMINAL_CAPACITY = 256 << 10 };

static int duplicate(int fd)
{
    return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

enum pipe_end { READ_END, WRITE_END };

/* Stores the guest's end in *guest_fd, and returns the command's end. */
static int open_pipe(int *guest_fd, enum pipe_end guest_end)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    *guest_fd = ends[guest_end];
    fcntl(*guest_fd, F_SETFL, O_NONBLOCK);
    return ends[guest_end == READ_END ? WRITE_END : READ_END];
}

static int open_terminal(struct hutch__terminal_size size, int guest_ends[3])
{
    int master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    guest_ends[LAUNCH_STDOUT] = master;
    guest_ends[LAUNCH_STDIN] = duplicate(master);
    char path[32];
    struct termios modes;
    if (guest_ends[LAUNCH_STDIN] < 0 || unlockpt(master) < 0 ||
        ptsname_r(master, path, sizeof(path)) || tcgetattr(master, &modes) < 0)
        return -1;
    modes.c_iflag |= IUTF8;
    tcsetattr(master, TCSANOW, &modes);
    stdio_resize(master, size);
    return open(path, O_RDWR | O_NOCTTY | O_CLOEXEC);
}

void stdio_open(struct launch *launch, struct hutch__terminal_size size, int guest_ends[3])
{
    int *command_ends = launch->fds;
    guest_ends[LAUNCH_STDIN] = guest_ends[LAUNCH_STDOUT] = guest_ends[LAUNCH_STDERR] = -1;
    if (launch->flags & HUTCH_EXEC_WIRE_TERMINAL) {
        command_ends[LAUNCH_STDIN] = open_terminal(size, guest_ends);
        command_ends[LAUNCH_STDOUT] = duplicate(command_ends[LAUNCH_STDIN]);
    } else {
        command_ends[LAUNCH_STDIN] = launch->flags & HUTCH_EXEC_WIRE_STDIN
                                         ? open_pipe(&guest_ends[LAUNCH_STDIN], WRITE_END)
                                         : duplicate(STDIN_FILENO);
        command_ends[LAUNCH_STDOUT] = open_pipe(&guest_ends[LAUNCH_STDOUT], READ_END);
    }
    command_ends[LAUNCH_STDERR] = launch->flags & HUTCH_EXEC_WIRE_MERGE
                                      ? duplicate(command_ends[LAUNCH_STDOUT])
                                      : open_pipe(&guest_ends[LAUNCH_STDERR], READ_END);
}

void stdio_resize(int terminal, struct hutch__terminal_size size)
{
    ioctl(terminal, TIOCSWINSZ, &(struct winsize){ .ws_row = size.rows, .ws_col = size.columns });
}

size_t stdio_waiting_bytes(int fd, bool is_terminal)
{
    int count = 0;
    if (is_terminal)
        return TERMINAL_CAPACITY;
    return ioctl(fd, FIONREAD, &count) == 0 ? (size_t)count : 0;
}

/* Returns false once no writer is left. */
static bool discard_output(int fd)
{
    static char sink[64 << 10];
    ssize_t got = read(fd, sink, sizeof(sink));
    return got > 0 || (got < 0 && errno == EAGAIN);
}

static void drain_ready(struct watch *watch, uint32_t events)
{
    (void)events;
    if (discard_output(watch->fd))
        return;
    watch_close(watch);
    free(watch);
}

void stdio_close_output(struct watch *watch)
{
    watch_set(watch, 0);
    struct watch *draining =
        watch->fd >= 0 && discard_output(watch->fd) ? malloc(sizeof(*draining)) : NULL;
    if (draining) {
        *draining = (struct watch){ .fd = hutch__take_fd(&watch->fd), .ready = drain_ready };
        watch_set(draining, EPOLLIN);
    }
    watch_close(watch);
}
