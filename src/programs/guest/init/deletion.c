/* The guest's log lies in the container's directory, so a log with no name means that the state has
 * gone. An idle guest must not poll for that. It watches the directory of its own program instead,
 * which is mounted from HUTCH_HOME, and polls only once that program has been deleted.
 *
 * The watch is dnotify, because a user has only 128 inotify instances by default, and sandboxes
 * would use them all up. */
#include "programs/guest/init/deletion.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "programs/guest/core/life.h"
#include "programs/guest/core/loop.h"
#include "wire/attach.h"
#include "wire/setup.h"

enum { POLL_MS = 1000 };

static int directory = -1;
static uint64_t check_at = NEVER;

void deletion_watch(void)
{
    directory = open(HUTCH_GUEST_MOUNT, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* A kernel without dnotify leaves only polling. */
    if (directory < 0 || fcntl(directory, F_NOTIFY, DN_DELETE | DN_MULTISHOT) < 0)
        check_at = 0;
    deletion_suspect();
}

void deletion_suspect(void)
{
    if (directory >= 0 && faccessat(directory, "guest", F_OK, 0) < 0)
        check_at = 0;
}

uint64_t deletion_tick(void)
{
    if (check_at == NEVER || life_stopping())
        return NEVER;
    if (hutch__now_ms() < check_at)
        return check_at;
    struct stat status;
    if (fstat(HUTCH_INIT_FD_LOG, &status) == 0 && status.st_nlink == 0) {
        life_stop();
        return 0;
    }
    check_at = hutch__now_ms() + POLL_MS;
    return check_at;
}
