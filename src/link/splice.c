#include "link/splice.h"

#include <errno.h>

#ifdef __linux__
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>

static bool is_sigpipe_pending(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE);
}

/* splice() has no flag like MSG_NOSIGNAL. So SIGPIPE is blocked during the call, and the one that
 * the call raises is taken before it is unblocked. */
ssize_t hutch__splice(int socket, int pipe_fd, size_t length)
{
    sigset_t sigpipe;
    sigset_t old_mask;
    sigemptyset(&sigpipe);
    sigaddset(&sigpipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe, &old_mask);
    bool was_pending = sigismember(&old_mask, SIGPIPE) && is_sigpipe_pending();
    ssize_t moved = splice(socket, NULL, pipe_fd, NULL, length, SPLICE_F_NONBLOCK);
    int splice_errno = errno;
    if (moved < 0 && splice_errno == EPIPE && !was_pending)
        sigtimedwait(&sigpipe, NULL, &(struct timespec){ 0 });
    pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
    errno = splice_errno;
    return moved;
}
#else
ssize_t hutch__splice(int socket, int pipe_fd, size_t length)
{
    (void)socket;
    (void)pipe_fd;
    (void)length;
    errno = ENOSYS;
    return -1;
}
#endif
