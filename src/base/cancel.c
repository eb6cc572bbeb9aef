#include "base/cancel.h"

#include <poll.h>
#include <stdatomic.h>

#include "base/fd.h"

struct hutch_cancel {
    atomic_bool triggered;
    int pipe[2];
};

int hutch_cancel_new(hutch_cancel **out, hutch_error **err)
{
    HUTCH_AUTO_FREE hutch_cancel *cancel = calloc(1, sizeof(*cancel));
    if (!cancel)
        return hutch__fail_memory(err);
    if (hutch__wake_pipe(cancel->pipe) < 0)
        return hutch__fail_errno(err, "cannot make a cancel token");
    *out = HUTCH_TAKE(cancel);
    return 0;
}

void hutch_cancel_trigger(hutch_cancel *cancel)
{
    if (!cancel || atomic_exchange(&cancel->triggered, true))
        return;
    /* A signal handler may call this function, so it must leave errno unchanged. */
    int saved = errno;
    hutch__write_all(cancel->pipe[1], "", 1);
    errno = saved;
}

bool hutch_cancel_triggered(const hutch_cancel *cancel)
{
    return cancel && atomic_load(&cancel->triggered);
}

void hutch_cancel_free(hutch_cancel *cancel)
{
    if (!cancel)
        return;
    close(cancel->pipe[0]);
    close(cancel->pipe[1]);
    free(cancel);
}

int hutch__cancel_fd(const hutch_cancel *cancel)
{
    return cancel ? cancel->pipe[0] : -1;
}

int hutch__cancel_check(const hutch_cancel *cancel, hutch_error **err)
{
    return hutch_cancel_triggered(cancel) ? hutch__fail(err, HUTCH_ECANCELLED, "cancelled") : 0;
}

int hutch__cancel_sleep(const hutch_cancel *cancel, int ms, hutch_error **err)
{
    poll(&(struct pollfd){ .fd = hutch__cancel_fd(cancel), .events = POLLIN }, 1, ms);
    return hutch__cancel_check(cancel, err);
}
