#include "engine/embedded/liveness.h"

#include <fcntl.h>

#include "base/net/unix_socket.h"
#include "engine/embedded/store/layout.h"

/* Tests whether the log is locked, which does not wake the guest as a connection would. A runtime
 * that is still starting the guest holds the lock too. Returns 0, or -1 with errno set. */
static int test_lock(const char *path, bool *is_locked)
{
    *is_locked = false;
    HUTCH_AUTO_CLOSE int log = open(path, O_RDONLY | O_CLOEXEC);
    if (log < 0)
        return errno == ENOENT ? 0 : -1;
    struct flock lock = { .l_type = F_WRLCK };
    if (fcntl(log, F_OFD_GETLK, &lock) < 0)
        return -1;
    *is_locked = lock.l_type != F_UNLCK;
    return 0;
}

int hutch__liveness_check(const struct hutch__call *call, const char *name, bool *running,
                          hutch_error **err)
{
    bool is_locked;
    if (test_lock(hutch__container_path(call, name, HUTCH_LOG_FILE).text, &is_locked) < 0)
        return hutch__fail_errno(err, "cannot tell whether container '%s' runs", name);
    *running =
        is_locked && access(hutch__container_path(call, name, HUTCH_LINK_SOCKET).text, F_OK) == 0;
    return 0;
}

bool hutch__liveness_log_is_locked(const struct hutch__call *call, const char *name,
                                   const char *file)
{
    bool is_locked;
    return test_lock(hutch__container_path(call, name, file).text, &is_locked) == 0 && is_locked;
}

int hutch__liveness_connect(const struct hutch__call *call, const char *name, int *out,
                            hutch_error **err)
{
    *out = hutch__socket_connect(hutch__container_path(call, name, "").text, HUTCH_LINK_SOCKET);
    if (*out >= 0)
        return 0;
    if (errno == ENOENT || errno == ECONNREFUSED)
        return hutch__fail(err, HUTCH_ELINK_LOST, "the container has stopped");
    return hutch__fail_errno(err, "cannot connect to container '%s'", name);
}
